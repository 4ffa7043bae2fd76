"""The `qexpress` command: arguments in, library calls, text out.

Commands reach the library through `qexpress`'s lazy names, so that `--help` loads none of it.
"""

import atexit
import gc
import sys
import warnings
from io import TextIOWrapper
from typing import cast

import typer

from qexpress.cli import data, deploy, sweep, train
from qexpress.cli.console import say
from qexpress.cli.options import with_groups
from qexpress.support.errors import QexpressError

app = typer.Typer(
    help="Learn properties of quantum states with quantum neural networks.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    train.reproduce,
    data.generate,
    data.diagnose,
    train.fit,
    deploy.predict,
    deploy.export,
    deploy.estimate,
    deploy.calibrate,
    sweep.sweep,
):
    app.command()(with_groups(command))


def main() -> None:
    # UTF-8, as in our files: a code page may lack a drawing's lines, or a label's letters.
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    # Start-up is mostly imports, whose objects the collector would scan again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app()
    except QexpressError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        say("Error: this machine ran out of memory. Use fewer states, replicas or qubits.")
        sys.exit(1)
