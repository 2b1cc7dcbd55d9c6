"""Keeping finished levels on disk, so that an interrupted run can go on."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from clasm.base.errors import ClasmError
from clasm.base.files import staged
from clasm.learners.base import Learner
from clasm.model.model import Model, load
from clasm.run.storage import OURS, save

log = logging.getLogger("clasm")


def unfinished(run: Path) -> Path:
    """Where a run's finished levels wait. It is a run folder too."""
    return run.resolve().with_name(f"{run.resolve().name}.unfinished")


def claim_folder(stem: Path, resume: bool) -> Path:
    """A run folder named like `stem` that no other run has, or the one that was interrupted."""
    for number in count(1):
        run = stem.with_name(f"{stem.name}-{number}") if number > 1 else stem
        if _holds_run(unfinished(run)):
            if resume and not _holds_run(run):
                return run
            continue
        try:
            run.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                run.mkdir()  # of two runs at once, only one can do this
                return run
        except OSError as error:
            raise ClasmError(f"Cannot write {run}: {error.strerror}.") from error
    raise AssertionError


def discard(folder: Path) -> None:
    """Remove the levels that waited in a folder. What the user put there stays."""
    for path in sorted(folder.rglob("*"), reverse=True):
        if OURS.fullmatch(path.relative_to(folder).as_posix()):
            path.unlink()
    for empty in (folder / "figures", folder):
        with suppress(OSError):
            empty.rmdir()


@dataclass(frozen=True)
class Job:
    """All that decides a run's schemas."""

    learner: Learner
    digest: str  # of its steps, or of how they are to be gathered
    stages: Callable[[Model | None], Iterator[Model]]  # the levels after those that it had finished

    def made(self, model: Model) -> bool:
        settings = {name: v for name, v in self.learner.settings().items() if name != "threads"}
        return model.settings | settings == model.settings and model.training.digest == self.digest


def fit_resumably(job: Job, folder: Path, overwrite: bool) -> Model | None:
    """Fit, saving each level in `folder`, and going on from any that this same job left there.

    None if there was no level to add.
    """
    try:
        latest = load(folder) if _holds_run(folder) else None
        if latest and not job.made(latest):
            raise ClasmError(
                f"{folder} holds an unfinished run with other steps or settings. Repeat its "
                "command to finish it."
            )
    except ClasmError as error:
        if not overwrite:
            raise ClasmError(f"{error} Pass --overwrite to start afresh.") from error
        latest = None
    if latest:
        log.warning("Going on after level %d.", latest.levels)
    for model in job.stages(latest):
        if latest is None and folder.is_dir():
            with staged(folder / "run.json") as draft:  # so that `save` takes it for a run's
                draft.write_text('{"clasm": null}')
        latest = model.trained(digest=job.digest)
        save(latest, folder, overwrite=True)
    return latest


def is_finished(run: Path, job: Job) -> bool:
    return not _holds_run(unfinished(run)) and _holds_run(run) and job.made(load(run))


def _holds_run(folder: Path) -> bool:
    return (folder / "run.json").exists()
