"""The `clasm` command: parse, call, print. Commands import what they need when they run."""

import atexit
import gc
import logging
import os
import sys

import typer

from clasm.base import VERSION
from clasm.base.errors import ClasmError, NoPlan
from clasm.cli import acting, learning, showing, sweeping, using
from clasm.cli.options import say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    learning.learn,
    showing.show,
    using.predict,
    using.score,
    using.plot,
    showing.rename,
    using.compare,
    acting.plan,
    acting.simulate,
    acting.act,
    acting.export,
    learning.record,
    sweeping.sweep,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def about(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Learn short, readable rules of cause and effect from an agent's experience."""
    if version:
        print(VERSION)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main() -> None:
    # Collecting garbage while numba and pandas load, and again at exit, slows short commands.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    logging.getLogger("clasm").addHandler(_Messages())
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            app(prog_name="clasm")
        finally:
            sys.stdout.flush()  # so that a full disk shows here, and not as Python exits
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            say(f"Error: Cannot use {error.filename or 'the output'}: {error.strerror or error}.")
        sys.exit(2)
    except NoPlan as answer:
        say(str(answer))
        sys.exit(1)
    except MemoryError:
        say("Error: The memory ran out. Use fewer steps, or fewer threads.")
        sys.exit(2)
    except ClasmError as error:
        say(f"Error: {error}")
        sys.exit(2)
