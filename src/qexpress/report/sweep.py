"""A sweep's loss against depth, above each architecture's proved floor."""

from typing import Any

from qexpress.report.figures import figure
from qexpress.report.tables import cell
from qexpress.support.atomic import PathLike

_MARKERS = "os^Dv"


def plot_sweep(rows: list[dict[str, Any]], zero: float, path: PathLike) -> None:
    """What is below `zero` sits on the bottom line, so that rounding error takes no room."""
    # A floor holds for one output, so an architecture whose runs chose both gets two curves.
    curves: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        if row["loss"] is not None:
            curves.setdefault(f"{row['architecture']}, {row['output']}", []).append(row)
    depths = sorted({row["depth"] for row in rows})
    with figure(path, (8.5, 4.8)) as (axes,):
        axes.set_xscale("log")
        axes.set_xticks(depths, map(str, depths))
        axes.set_xticks([], minor=True)
        axes.set(xlabel="depth", ylabel="training loss", yscale="log")
        axes.set_title("The best seed solid, other seeds faint, the proved floor dotted", size=11)
        for index, (name, runs) in enumerate(curves.items()):
            _draw_curve(axes, name, runs, zero, f"C{index}", _MARKERS[index % len(_MARKERS)])
        if curves:
            if axes.get_ylim()[0] < zero:
                axes.axhline(zero, color="grey", lw=0.8, zorder=0, label="zero, to the tolerance")
            axes.figure.legend(loc="outside right upper")


def _draw_curve(
    axes: Any, name: str, runs: list[dict[str, Any]], zero: float, colour: str, marker: str
) -> None:
    points = [(run["depth"], max(run["loss"], zero)) for run in runs]
    best = dict(sorted(points, reverse=True))
    floor = runs[0]["floor"]
    if floor is not None:
        name += f": floor {cell(floor) if floor > zero else 0}"
        axes.axhline(max(floor, zero), color=colour, linestyle=":")
    axes.plot(*zip(*points, strict=True), marker, color=colour, alpha=0.3, markersize=4)
    axes.plot(
        list(best), list(best.values()), color=colour, marker=marker, fillstyle="none", label=name
    )
