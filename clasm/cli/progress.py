"""Progress on standard error: bars in a terminal, and a line for each stage elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clasm.cli.options import say


def _announce(stage: str, done: int, total: int) -> None:
    if not done:
        say(f"Learning {stage}")


def _count(stage: str, done: int, total: int) -> None:
    say(f"{done:,} of {total:,} {stage}")


@contextmanager
def progress_display(counting: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield _count if counting else _announce
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task("starting")
        yield lambda stage, done, total: bars.update(
            task, description=stage, completed=done, total=total
        )
