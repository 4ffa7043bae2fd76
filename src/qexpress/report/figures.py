"""Matplotlib figures, made without pyplot and so without global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qexpress.support.atomic import PathLike, atomic_write, check_figure_path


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
