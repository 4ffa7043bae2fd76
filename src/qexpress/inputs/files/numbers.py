"""Complex numbers as NumPy, pandas, MATLAB, Julia, Mathematica, QuTiP and Fortran print them."""

import re
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qexpress.inputs.arrays import name_row
from qexpress.support.arrays import Complex
from qexpress.support.errors import InputError

_REAL = r"(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf(?:inity)?|nan)"
_UNIT = r"\*?(?:im|i|j)"
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<re>[+-]?{_REAL})(?:(?:\+(?=[+-]))?(?P<im>[+-]{_REAL}?){_UNIT})?",
        rf"(?P<im>[+-]?{_REAL}|[+-]){_UNIT}",
    )
]
_PAIR = re.compile(rf"\((?P<re>[+-]?{_REAL}),(?P<im>[+-]?{_REAL})\)")
# Only complex numbers are printed in brackets. To a spreadsheet, (0.8) is -0.8.
_BRACKETED_COMPLEX = re.compile(r"\(.*[ijm]\)")
_BRACKETED_REAL = re.compile(rb"\)(?<=[0-9. ]\))")
_OTHER_EXPONENT = re.compile(r"(?:\*\^|d)(?=[+-]?[0-9])")
_PRECISION_MARK = re.compile(r"`[0-9.]*")
_PERCENT = re.compile(r"%(?![\w.+*-])")
_GAP_IN_DIGITS = re.compile(r" (?<=[0-9.] ) *[0-9.]")
_MISSING = re.compile(r"|nan?|n/a|null|missing|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_PRINTED_ARRAY = re.compile(r"(?:array\()?(?:Complex\w*)?([\[{].*[\]}])\)?", re.DOTALL)


def parse_number(cell: str, decimal: str = ".") -> complex | None:
    """The value of one cell, or None if it is not a number with this decimal mark."""
    text = " ".join(cell.replace("\N{MINUS SIGN}", "-").split())
    if text == "I":
        return 1j
    if decimal == ",":
        if "." in text:
            return None
        text = text.replace(",", ".")
    if _GAP_IN_DIGITS.search(text):
        return None
    text = _OTHER_EXPONENT.sub("e", _PRECISION_MARK.sub("", text.replace(" ", "").lower()))
    text = _PERCENT.sub("e-2", text) if "%" in text else text
    bare = text[1:-1] if _BRACKETED_COMPLEX.fullmatch(text) else text
    match = _FORMS[0].fullmatch(bare) or _FORMS[1].fullmatch(bare) or _PAIR.fullmatch(text)
    if match is None:
        return None
    real, imaginary = match.groupdict().get("re") or "0", match["im"] or "0"
    return complex(float(real), float(imaginary + "1" if imaginary in "+-" else imaginary))


def parse_block(
    text: str, delimiter: str, decimal: str, skipped: Collection[int] = ()
) -> Complex | None:
    """The (rows, columns) values of many lines at once; None if any cell needs `parse_number`.

    The common spellings are rewritten as NumPy's, whose compiled reader then does the work.
    Columns in `skipped` hold text, and give 0.
    """
    if decimal == delimiter:
        return None
    # Bytes translate quickly whatever else the text holds. Swapping the two marks makes
    # NumPy refuse a point in a file of decimal commas, where it may group thousands.
    marks = (b",.", b".,") if decimal == "," else (b"", b"")
    data = text.encode().translate(bytes.maketrans(b"iIJ" + marks[0], b"jjj" + marks[1]))
    for telltale, old, new in ((b"^", b"*^", b"e"), (b"*", b"*j", b"j"), (b"m", b"jm", b"j")):
        if telltale in data:
            data = data.replace(old, new)
    if delimiter != " " and b" " in data:
        if _GAP_IN_DIGITS.search(data.decode("latin-1")):
            return None
        data = data.translate(None, b" ")
    if not data.strip() or _BRACKETED_REAL.search(data):
        return None
    text = data.decode("ascii", "replace")
    try:
        return np.loadtxt(
            (_PERCENT.sub("e-2", text) if "%" in text else text).split("\n"),
            complex,
            comments=None,
            delimiter=None if delimiter == " " else delimiter,
            converters=dict.fromkeys(skipped, lambda _: 0) or None,
            quotechar='"',
            ndmin=2,
        )
    except ValueError:
        return None


def parse_cells(cells: NDArray[Any], name: str) -> Complex:
    """The values of an array of strings, in its shape."""
    strings = ["" if cell is None else str(cell) for cell in cells.ravel().tolist()]
    values = parse_block("\n".join(strings), "\t", ".")
    if values is not None and values.shape == (cells.size, 1):
        return values.reshape(cells.shape)
    parsed = [parse_number(string) for string in strings]
    if None in parsed:
        position = parsed.index(None)
        row = position * len(cells) // cells.size
        raise InputError(f"{name_row(name, row)} {why_not_a_number(strings[position])}")
    return np.reshape(np.array(parsed, complex), cells.shape)


def split_printed_array(cell: str) -> list[str] | list[list[str]] | None:
    """The entries of a vector or a matrix that was printed into one cell; None for other cells."""
    match = _PRINTED_ARRAY.fullmatch(cell.strip())
    if match is None:
        return None
    rows = [_split_entries(row) for row in re.findall(r"[\[{]([^\[\]{}]*)[\]}]", match[1])]
    return rows[0] if len(rows) == 1 else rows


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds a program's mark for a missing value."""
    return _MISSING.fullmatch(cell.strip()) is not None


def why_not_a_number(cell: str, decimal: str = ".") -> str:
    """The end of a sentence that starts with the place of a cell."""
    received = f"must be a number; received {reprlib.repr(cell.strip())}."
    if "..." in cell or "\N{HORIZONTAL ELLIPSIS}" in cell:
        return (
            "was cut with '...' when it was printed, so amplitudes are missing. "
            "Save the array itself, for example with np.save."
        )
    if is_missing(cell):
        return f"{received} The value is missing: fill it in, or remove that row."
    if parse_number(cell, "." if decimal == "," else ",") is not None:
        return f"{received} The decimal mark here is {decimal!r}; use it, and group no thousands."
    if "/" in cell or "Sqrt" in cell:
        return f"{received} Write decimals; in Mathematica, export N[states]."
    return f"{received} Write it as in 0.5, 1e-3 or 0.5-0.25j."


def _split_entries(row: str) -> list[str]:
    if "," in row:
        return row.split(",")
    # NumPy pads inside a complex entry, as in [0.5 +0.j 0.25+0.5j], so only the j ends one.
    if "j" in row and "..." not in row:
        return re.split(r"(?<=j)\s+", row.strip())
    return row.split()
