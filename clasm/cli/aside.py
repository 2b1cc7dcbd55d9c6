"""Work that `learn` hands to a second process, since it would hold the GIL."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from clasm.core.vocabulary import Vocabulary
from clasm.data.sensors import Sensor
from clasm.model.model import Model, load

THEIRS, OURS = slice(0, None, 2), slice(1, None, 2)  # of a run's figures


@contextmanager
def compiling(threads: int | None) -> Iterator[None]:
    """On a first run, compile meanwhile what the report will need."""
    from clasm.core.transition import is_compiled

    with _aside(threads, ["compile"] * (not is_compiled())):
        yield


def draw(model: Model, run: Path, threads: int | None) -> None:
    """The figures of a model that was saved as `run`."""
    with _aside(threads, ["draw", str(run)]) as has_succeeded:
        _draw(model, run, OURS)
        if not has_succeeded():
            _draw(model, run, THEIRS)


@contextmanager
def _aside(threads: int | None, words: list[str]) -> Iterator[Callable[[], bool]]:
    """The process is silent. Whatever it fails at is done again here, where errors are told."""
    if not words or (threads or os.process_cpu_count() or 1) < 2:
        yield lambda: False
        return
    line, nowhere = [sys.executable, "-P", "-m", __name__, *words], subprocess.DEVNULL
    with subprocess.Popen(line, stdin=nowhere, stdout=nowhere, stderr=nowhere) as process:
        try:
            yield lambda: process.wait() == 0
        except BaseException:
            process.terminate()
            raise


def _draw(model: Model, run: Path, part: slice) -> None:
    from clasm.report.figures import save_figures

    save_figures(model, run / "figures", part=part)


def _compile() -> None:
    from clasm.core.transition import Transition

    transition = Transition(Vocabulary((Sensor("lamp"),), ("wait",)), ())
    transition.outcomes(transition.start(np.zeros(1, np.int8)), 0)


if __name__ == "__main__":
    if sys.argv[1] == "compile":
        _compile()
    else:
        _draw(load(sys.argv[2]), Path(sys.argv[2]), THEIRS)
