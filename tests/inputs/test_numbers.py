import cmath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qexpress.inputs.files.numbers import parse_block, parse_number

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
reals = st.floats(allow_nan=False, allow_infinity=False)
fragments = st.sampled_from(
    [*"0112357..++--  eEdijIJm*^(),`/_%", "im", "*I", "*^", " + ", " - ", "0.5", "inf", "nan"]
)


def spaced(z, unit):
    return f"{z.real!r} {'-' if z.imag < 0 else '+'} {abs(z.imag)!r}{unit}"


WRITERS = [
    repr,
    lambda z: f" ({z.real:.18e}{z.imag:+.18e}j)",
    lambda z: f"{z.real!r}+{z.imag!r}j",
    lambda z: f"{z.real:.17G}{z.imag:+.17G}i",
    lambda z: spaced(z, "im"),
    lambda z: spaced(z, "*I").replace("e", "*^"),
    lambda z: spaced(z, " I"),
]


@seeded
@given(reals, reals, st.sampled_from(WRITERS), st.sampled_from(".,"))
def test_every_style_gives_back_the_exact_value(real, imaginary, write, decimal):
    value = complex(real, imaginary)
    cell = write(value).replace(".", decimal)
    assert parse_number(cell, decimal) == value
    assert parse_block(f"{cell};{cell}", ";", decimal).tolist() == [[value, value]]


@settings(seeded, max_examples=1500)
@given(st.lists(fragments, max_size=7).map("".join), st.sampled_from(".,"))
def test_the_block_reader_python_and_the_cell_reader_never_disagree(cell, decimal):
    value, block = parse_number(cell, decimal), parse_block(cell, ";", decimal)
    if block is not None and cmath.isfinite(block.item()):
        assert block.item() == value
    try:
        expected = complex(cell)
    except ValueError:
        return
    if decimal == "." and value is not None and cmath.isfinite(expected):
        assert value == expected


@seeded
@given(st.text(max_size=12))
def test_no_text_crashes_the_parser(cell):
    assert isinstance(parse_number(cell), complex | None)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("I", 1j),
        ("-I", -1j),
        ("1 - I", 1 - 1j),
        ("0. + 1.*I", 1j),
        ("0.5`20.*^-1", 0.05),
        ("1.5D-01", 0.15),
        ("-36.00 %", -0.36),
        ("(0.6,-0.8)", 0.6 - 0.8j),
        ("\N{MINUS SIGN}0.5", -0.5),
    ],
)
def test_rarer_spellings(cell, value):
    assert parse_number(cell) == value


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "1 2",
        "2*3",
        "10^-5",
        "1-2",
        "5m",
        "5%3",
        "1_0",
        "1,234",
        "1/2",
        "(1",
        "1j+2j",
        "i",
        "1e",
        "(0.8)",
    ],
)
def test_near_misses_are_not_numbers(cell):
    assert parse_number(cell) is None
    assert parse_block(cell, ";", ".") is None
