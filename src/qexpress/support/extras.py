"""Import an optional package, or say how to install it."""

import importlib
from typing import Any

from qexpress.support.errors import UnavailableError


def import_extra(module: str, extra: str) -> Any:
    """Return `module`, which the package's `extra` installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnavailableError(
            f"This needs {module}, which is not installed. "
            f"In a clone of qexpress, run: pip install '.[{extra}]'"
        ) from error
