"""Results go to standard output. Remarks and progress go to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qexpress.report.tables import printable


def say(remark: str) -> None:
    print(printable(remark), file=sys.stderr)


def show(result: Any, text: Callable[[], str], as_json: bool) -> None:
    if as_json:
        show_json(result)
    else:
        print(text())


def show_json(result: Any) -> None:
    print(json.dumps(result, indent=1))


@contextmanager
def progress_bar() -> Iterator[Callable[[Any], None] | None]:
    """Yield a function that draws a `Progress`, or None if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[loss]}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Working", total=None, loss="")
        yield lambda now: bar.update(
            task,
            description=now.label,
            completed=now.iteration,
            total=now.max_iter,
            loss=f"loss {now.loss:.2e}",
        )
