"""Matplotlib figures, made without pyplot and so without global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qexpress.support.arguments import check_choice
from qexpress.support.atomic import PathLike, atomic_write

SUFFIXES = (".png", ".pdf", ".svg")


def check_figure_path(path: PathLike) -> str:
    """The format that the path's suffix asks for."""
    return check_choice(f"The suffix of {path}", Path(path).suffix.lower(), SUFFIXES)[1:]


@contextmanager
def figure(
    path: PathLike, size: tuple[float, float], rows: int = 1, columns: int = 1
) -> Iterator[Any]:
    """Yield a flat list of axes, then write the figure."""
    from matplotlib.figure import Figure

    file_format = check_figure_path(path)
    canvas = Figure(figsize=size, layout="constrained")
    yield list(canvas.subplots(rows, columns, squeeze=False).flat)
    with atomic_write(path) as stream:
        canvas.savefig(stream, format=file_format, dpi=130)
