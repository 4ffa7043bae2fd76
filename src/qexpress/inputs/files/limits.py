"""The stated limits on what is read from disk."""

from pathlib import Path

from qexpress.support.errors import InputError, TooLargeError
from qexpress.support.memory import require_memory

MAX_FILE_BYTES = 4 * 10**9
MAX_JSON_BYTES = 10**9
MAX_QASM_BYTES = 16 * 10**6
MAX_UNPACKED_BYTES = 8 * 10**9
MAX_QUBITS = 24
MAX_CLASSICAL_BITS = 10**4

_SPLIT = "Split the data into smaller files."
_WORKING_COPIES = 3


def check_file(path: Path, limit: int) -> None:
    """Refuse what is not a regular file of 1 to `limit` bytes."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path} is empty. Save it again.")
    if size > limit:
        raise TooLargeError(
            f"{path} has {size / 1e6:,.0f} MB, and the limit for such a file is "
            f"{limit / 1e6:,.0f} MB. {_SPLIT}"
        )


def read_text(path: Path) -> str:
    """A whole file, for callers that must name it among the many of a folder."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(path, error) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def not_utf8(path: Path, error: UnicodeDecodeError) -> InputError:
    text = error.object[max(0, error.start - 12) : error.end].decode(errors="replace")
    return InputError(f"{path} has text that is not UTF-8, at {text!r}. Save it as UTF-8.")


def check_qubits(n_qubits: int, source: object) -> None:
    """Refuse states that are too wide to read."""
    if n_qubits > MAX_QUBITS:
        raise TooLargeError(f"{source} has {n_qubits:,} qubits, and the limit is {MAX_QUBITS}.")


class Budget:
    """A running count of the bytes that one source unpacks to."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._spent = 0

    def spend(self, n_bytes: int) -> None:
        """Count bytes before they are taken, and refuse them past the limit."""
        self._spent += n_bytes
        if self._spent > MAX_UNPACKED_BYTES:
            raise TooLargeError(
                f"{self._path} unpacks to at least {self._spent / 1e9:,.1f} GB, and the limit "
                f"is {MAX_UNPACKED_BYTES / 1e9:g} GB. {_SPLIT}"
            )
        require_memory(_WORKING_COPIES * self._spent, f"Reading {self._path}", _SPLIT)
