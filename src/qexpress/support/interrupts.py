"""Hold Ctrl-C back until the work is at a point where it can stop and lose nothing.

Numba calls Python to hand a kernel's results over, and can crash if that call is interrupted.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupt:
    """A handler that notes a first Ctrl-C, and obeys a second one at once."""

    is_pending = False

    def __call__(self, *_: object) -> None:
        self.check()
        self.is_pending = True

    def check(self) -> None:
        """Raise `KeyboardInterrupt` if one is waiting."""
        if self.is_pending:
            self.is_pending = False
            raise KeyboardInterrupt


@contextmanager
def deferred_interrupt() -> Iterator[Interrupt]:
    """Ctrl-C waits for `check`, or for the outermost block's end. Other handlers stay in place."""
    handler = signal.getsignal(signal.SIGINT)
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or handler is not signal.default_int_handler:
        yield handler if is_main and isinstance(handler, Interrupt) else Interrupt()
        return
    signal.signal(signal.SIGINT, interrupt := Interrupt())
    try:
        yield interrupt
    finally:
        signal.signal(signal.SIGINT, handler)
    interrupt.check()
