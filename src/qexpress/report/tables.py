"""Tables as text, HTML and CSV. Whatever a cell holds stays text in all three."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from textwrap import fill
from typing import Any

TEXT_WIDTH = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def cell(value: Any, digits: int = 3) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    if isinstance(value, list):
        return ", ".join(cell(item, digits) for item in value)
    return printable(str(value))


def printable(text: str) -> str:
    """With control characters escaped, so that a label cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def text_table(header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 3) -> str:
    """Aligned columns that never wrap or cut a cell."""
    lines = [[cell(value, digits) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def html_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, values: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell(v))}</{tag}>" for v in values) + "</tr>"

    return "<table>" + line("th", header) + "".join(line("td", row) for row in rows) + "</table>"


def with_text(table: str, paragraphs: Iterable[str]) -> str:
    return "\n\n".join([table, *(fill(paragraph, TEXT_WIDTH) for paragraph in paragraphs)])


def with_html(table: str, paragraphs: Iterable[str]) -> str:
    return table + "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)


def fields_text(fields: Mapping[str, Any], *paragraphs: str) -> str:
    return with_text(text_table(["", ""], fields.items()).lstrip("\n"), paragraphs)


def fields_html(fields: Mapping[str, Any], *paragraphs: str) -> str:
    return with_html(html_table([], fields.items()), paragraphs)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Numbers keep every digit. Text that a spreadsheet would run gets a leading apostrophe."""
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return stream.getvalue()


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
