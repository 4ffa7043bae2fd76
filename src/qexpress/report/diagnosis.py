"""A diagnosis, from `Diagnosis.to_dict()`, as a table and as a plot."""

from typing import Any

from qexpress.report.figures import figure
from qexpress.report.tables import cell, html_table, text_table, with_html, with_text
from qexpress.support.atomic import PathLike
from qexpress.support.tolerances import VERDICT_LOSS

_LEGEND = (
    "A floor 'a to b' is proved to be at least a, and attained at b. "
    "The paper's rule holds where the span is at most half of 2**wires."
)


def _floor_cell(floor: dict[str, Any]) -> str:
    if floor["expressible"]:
        return "0"
    lower, upper = cell(floor["lower"]), cell(floor["upper"])
    bracket = upper if lower == upper else f"{lower} to {upper}"
    return bracket if floor["expressible"] is False else f"{bracket} (open)"


def _obstruction_cell(floor: dict[str, Any]) -> str | None:
    cause: str | None = floor["obstruction"]
    return cause if cause is None or floor["obstruction_is_proved"] else f"{cause} (estimated)"


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    cells = {"Architecture": row["architecture"], "Wires": row["wires"]}
    if not row["examined"]:
        return cells | {"Bare floor": "not examined"}
    cells |= {"Span": row["span"], "Rule": "holds" if row["rule_holds"] else "fails"}
    for output, floor in row["floors"].items():
        cells[f"{output.capitalize()} floor"] = _floor_cell(floor)
        if floor["held_out"] is not None:
            cells["Held-out" if output == "bare" else "Affine held-out"] = floor["held_out"]
    if row["helstrom"]:
        cells["Helstrom"] = f"{row['helstrom']['bound']:.1%}"
        cells["Its held-out"] = f"{row['helstrom']['held_out']:.1%}"
    return cells | {
        "Obstruction": _obstruction_cell(row["floors"]["bare"]),
        "Remedy": row["remedy"] or None,
    }


def _table(diagnosis: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
    rows = [_cells(row) for row in diagnosis["rows"]]
    widest = max(rows, key=len)
    header = list(widest)
    return header, [[row.get(name) for name in header] for row in rows]


def _paragraphs(diagnosis: dict[str, Any]) -> list[str]:
    return [_LEGEND, *diagnosis["notes"], diagnosis["recommendation"]]


def diagnosis_text(diagnosis: dict[str, Any]) -> str:
    return with_text(text_table(*_table(diagnosis)), _paragraphs(diagnosis))


def diagnosis_html(diagnosis: dict[str, Any]) -> str:
    return with_html(html_table(*_table(diagnosis)), _paragraphs(diagnosis))


def plot_diagnosis(diagnosis: dict[str, Any], path: PathLike) -> None:
    """Each floor as a bar from proved to attained. What counts as zero sits on the bottom line."""
    rows, zero = diagnosis["rows"], VERDICT_LOSS * (diagnosis["variance"] or 1.0)
    with figure(path, (7.5, 4.4)) as (axes,):
        for output, colour, offset in (("bare", "C0", -0.12), ("affine", "C1", 0.12)):
            floors = {
                i + offset: row["floors"][output]
                for i, row in enumerate(rows)
                if output in row["floors"]
            }
            levels = {
                name: [max(floor[name] or 0.0, zero) for floor in floors.values()]
                for name in ("lower", "upper", "held_out")
            }
            places, label = list(floors), f"{output} floor" if floors else None
            axes.vlines(places, levels["lower"], levels["upper"], colour, linewidth=3, alpha=0.5)
            axes.plot(places, levels["upper"], f"{colour}o", label=label)
            if any(floor["held_out"] is not None for floor in floors.values()):
                label = f"{output}, held out"
                axes.plot(places, levels["held_out"], f"{colour}x", markersize=9, label=label)
        axes.axhline(zero, color="grey", linewidth=0.8, label="zero, to the tolerance")
        names = [
            row["architecture"] + ("" if row["examined"] else "\nnot examined") for row in rows
        ]
        axes.set_xticks(range(len(rows)), names)
        axes.set(yscale="log", ylabel="mean squared error", xlim=(-0.5, len(rows) - 0.5))
        axes.set_title(f"Recommended: {diagnosis['recommended'] or 'none examined'}")
        axes.legend()
