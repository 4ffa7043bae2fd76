"""Array types. Docstrings state the shapes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the dtype in most arithmetic, so these names document rather than enforce it.
Complex: TypeAlias = NDArray[Any]
Real: TypeAlias = NDArray[Any]
Index: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | None

COMPLEX_BYTES = 16
