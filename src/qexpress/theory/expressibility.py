"""What a bracket on a floor says: True for expressible, False for not, and None for open."""

VERDICT_WORDS = {True: "expressible", False: "not expressible", None: "open"}


def is_expressible(lower: float, upper: float, zero: float) -> bool | None:
    return True if upper <= zero else False if lower > zero else None
