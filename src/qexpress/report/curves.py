"""Loss against iteration."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qexpress.report.figures import figure
from qexpress.support.atomic import PathLike

_MAX_POINTS = 1500


def draw_history(
    axes: Any, history: Any, label: str, colour: str, floor: float | None = None
) -> None:
    """Training solid, validation dashed, and the floor dotted."""
    shown = np.unique(np.linspace(1, len(history), _MAX_POINTS).round().astype(int))
    for name, style in zip(history.dtype.names, ("-", "--"), strict=False):
        shown_label = label if style == "-" else None
        axes.plot(
            shown, history[name][shown - 1], style, color=colour, label=shown_label, linewidth=1.2
        )
    if floor:
        axes.axhline(floor, color=colour, linestyle=":", linewidth=1)


def plot_history(history: Any, title: str, floor: float | None, path: PathLike) -> None:
    with figure(path, (6.5, 4.2)) as (axes,):
        axes.set(yscale="log", xlabel="iteration", ylabel="mean squared error", title=title)
        draw_history(axes, history, "training", "C0", floor)
        if len(history.dtype.names) > 1:
            axes.plot([], [], "C0--", label="validation")
        if floor:
            axes.plot([], [], "C0:", label="proved floor")
        axes.legend()


def plot_panels(panels: Mapping[str, Mapping[str, tuple[Any, float]]], path: PathLike) -> None:
    """Four panels by title, each with a history and a floor for each architecture."""
    names = list(dict.fromkeys(name for curves in panels.values() for name in curves))
    with figure(path, (10, 7.2), rows=2, columns=2) as grid:
        for axes, (title, curves) in zip(grid, panels.items(), strict=True):
            axes.set(yscale="log", xlabel="epoch", ylabel="loss", title=title)
            for name, (history, floor) in curves.items():
                draw_history(axes, history, name, f"C{names.index(name)}", floor)
        handles = {line.get_label(): line for axes in grid for line in axes.lines}
        grid[0].figure.legend(
            [handles[name] for name in names], names, loc="outside lower center", ncols=len(names)
        )
        grid[0].figure.suptitle(
            "Training solid, validation dashed, the training set's proved floor dotted", size=11
        )
