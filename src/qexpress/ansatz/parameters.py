"""Parameters in the form that the user's framework takes, and as one flat vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import numpy as np

from qexpress.support.arrays import Real
from qexpress.support.errors import InputError

Parameters: TypeAlias = Real | tuple[Real, ...] | dict[str, Real]


@dataclass(frozen=True)
class ParameterForm:
    """One array, a tuple of arrays, or a dictionary of them.

    Attributes:
        container: "array", "tuple" or "dict".
        names: The keys of a dictionary, or the name of each entry of a flat array if it has one.
    """

    shapes: tuple[tuple[int, ...], ...]
    container: str = "array"
    names: tuple[str, ...] = ()

    @classmethod
    def named(cls, names: list[str]) -> "ParameterForm":
        return cls(((len(names),),), names=tuple(names))

    @classmethod
    def like(cls, values: Any) -> "ParameterForm":
        if isinstance(values, Mapping):
            shapes = tuple(_numbers(part).shape for part in values.values())
            return cls(shapes, "dict", tuple(map(str, values)))
        if isinstance(values, list | tuple):
            shapes = tuple(_numbers(part).shape for part in values)
            if len(set(shapes)) > 1 or isinstance(values, tuple):
                return cls(shapes, "tuple")
        return cls((_numbers(values).shape,))

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes))

    def flattened(self, values: Any) -> Real:
        """A new vector, from values in this form, by their names, or already flat."""
        if isinstance(values, Mapping):
            by_name = {str(key): value for key, value in values.items()}
            if set(by_name) != set(self.names):
                raise InputError(
                    f"parameters must have the names {list(self.names)}; received {list(by_name)}."
                )
            values = [by_name[name] for name in self.names]
        has_parts = self.container != "array" and isinstance(values, list | tuple)
        parts = [_numbers(part) for part in values] if has_parts else [_numbers(values)]
        shapes = tuple(part.shape for part in parts)
        if shapes not in (self.shapes, ((self.size,),)):
            wanted, given = (", ".join(map(str, each)) for each in (self.shapes, shapes))
            raise InputError(f"parameters must have shape {wanted}; received {given}.")
        flat = np.concatenate(parts, axis=None)
        if not np.isfinite(flat).all():
            raise InputError("parameters must be finite.")
        return flat

    def shaped(self, flat: Real) -> Parameters:
        if self.container == "array":
            return flat.reshape(self.shapes[0])
        pieces = np.split(flat, np.cumsum([prod(shape) for shape in self.shapes])[:-1])
        parts = tuple(p.reshape(shape) for p, shape in zip(pieces, self.shapes, strict=True))
        return parts if self.container == "tuple" else dict(zip(self.names, parts, strict=True))


def _numbers(values: Any) -> Real:
    try:
        # A PyTorch tensor that records gradients gives up its numbers only once detached.
        array = np.asarray(values.detach() if hasattr(values, "detach") else values)
        return array.astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"parameters must be arrays of real numbers: {error}") from error
