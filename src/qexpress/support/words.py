"""Phrases that messages and reports share."""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "no ancilla", "1 replica" or "2 replicas"."""
    return f"{count or 'no'} {plural or noun + 's' if count > 1 else noun}"
