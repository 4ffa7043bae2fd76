"""A diagnosis, from `Diagnosis.to_dict()`, as a table and as a plot."""

from math import nan
from typing import Any

from qexpress.report.figures import figure
from qexpress.report.tables import cell, html_table, text_table, with_html, with_text
from qexpress.support.atomic import PathLike
from qexpress.support.tolerances import VERDICT_LOSS

_LEGEND = (
    "A floor 'a to b' is proved to be at least a, and attained at b. "
    "The paper's rule holds where the span is at most half of 2**wires."
)
_STRUCTURE_LEGEND = (
    "The floor of a structure holds for that structure alone, at that size. With fewer samples "
    "than unknowns it is zero, so go by the held-out error."
)
_SHOT_LEGEND = (
    "The last table bounds the expected squared error of every measurement whose shots are "
    "averaged. Each shot consumes one copy of the state for each replica."
)


def _bracket(floor: dict[str, Any]) -> str:
    lower, upper = cell(floor["lower"]), cell(floor["upper"])
    return upper if lower == upper else f"{lower} to {upper}"


def _floor_cell(floor: dict[str, Any]) -> str:
    if floor["expressible"]:
        return "0"
    return _bracket(floor) if floor["expressible"] is False else f"{_bracket(floor)} (open)"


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
        # A table's held-out error is the affine one with an ancilla, so it needs no column.
        if floor["held_out"] is not None and output != "table":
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


def _shot_table(diagnosis: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
    floors = diagnosis["shot_floors"]
    shots = floors[0]["shots"]
    header = ["Replicas", f"Floor at {shots:,} shots", "Copies", f"Floor at {shots:,} copies"]
    return header, [
        [
            floor["replicas"],
            _bracket(floor),
            f"{floor['copies']:,}",
            floor["at_copies"] and _bracket(floor["at_copies"]),
        ]
        for floor in floors
    ]


def _structure_table(diagnosis: dict[str, Any]) -> tuple[list[str], list[list[Any]]]:
    return ["Structure", "Floor", "Held-out"], [
        [row["structure"], row["floor"] and _floor_cell(row["floor"]), row["held_out"]]
        for row in diagnosis["structures"]
    ]


_PARTS = {
    "rows": (_table, _LEGEND),
    "structures": (_structure_table, _STRUCTURE_LEGEND),
    "shot_floors": (_shot_table, _SHOT_LEGEND),
}


def _paragraphs(diagnosis: dict[str, Any]) -> list[str]:
    legends = [legend for part, (_, legend) in _PARTS.items() if diagnosis[part]]
    return [*legends, *diagnosis["notes"], diagnosis["recommendation"]]


def _tables(diagnosis: dict[str, Any]) -> list[tuple[list[str], list[list[Any]]]]:
    return [table(diagnosis) for part, (table, _) in _PARTS.items() if diagnosis[part]]


def diagnosis_text(diagnosis: dict[str, Any]) -> str:
    tables = "\n\n".join(text_table(*table) for table in _tables(diagnosis))
    return with_text(tables, _paragraphs(diagnosis))


def diagnosis_html(diagnosis: dict[str, Any]) -> str:
    tables = "".join(html_table(*table) for table in _tables(diagnosis))
    return with_html(tables, _paragraphs(diagnosis))


def plot_diagnosis(diagnosis: dict[str, Any], path: PathLike) -> None:
    floors = diagnosis["shot_floors"]
    with figure(path, (12 if floors else 7.5, 4.4), columns=2 if floors else 1) as panels:
        _draw_floors(panels[0], diagnosis)
        if floors:
            _draw_shot_floors(panels[1], floors)


def _draw_shot_floors(axes: Any, floors: list[dict[str, Any]]) -> None:
    """A dot marks the shots that were asked for."""
    for floor in floors:
        replicas, curve = floor["replicas"], floor["curve"]
        label = f"{replicas} replica{'s' * (replicas > 1)}"
        (line,) = axes.plot([replicas * s for s in curve["shots"]], curve["lower"], label=label)
        axes.plot(floor["copies"], floor["lower"], "o", color=line.get_color())
    axes.set(xscale="log", xlabel="copies of the state: shots times replicas")
    axes.set(ylabel="expected squared error", title="Least error of any measurement (proved)")
    if any(floor["lower"] for floor in floors):
        axes.set_yscale("log", nonpositive="mask")
    axes.legend()


def _as_row(structure: dict[str, Any]) -> dict[str, Any]:
    floor = structure["floor"] or {"lower": nan, "upper": nan}
    floors = {"table": floor | {"held_out": structure["held_out"]}}
    return {
        "architecture": structure["structure"].split(",")[0],
        "examined": True,
        "floors": floors,
    }


def _draw_floors(axes: Any, diagnosis: dict[str, Any]) -> None:
    """Each floor as a bar from proved to attained. What counts as zero sits on the bottom line."""
    zero = VERDICT_LOSS * (diagnosis["variance"] or 1.0)
    rows = [*diagnosis["rows"], *map(_as_row, diagnosis["structures"])]
    for output, colour, offset in (("bare", "C0", -0.2), ("affine", "C1", 0), ("table", "C2", 0.2)):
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
    names = [row["architecture"] + ("" if row["examined"] else "\nnot examined") for row in rows]
    axes.set_xticks(range(len(rows)), names)
    axes.set(yscale="log", ylabel="mean squared error", xlim=(-0.5, max(len(rows), 1) - 0.5))
    axes.set_title(f"Recommended: {diagnosis['recommended'] or 'none examined'}")
    axes.legend()
