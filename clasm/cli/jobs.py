"""What `learn` does with recorded steps, and with a world in which each level gathers its own."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clasm.base.errors import ClasmError
from clasm.data.experience import Experience
from clasm.learners import make_learner, setting_names
from clasm.learners.base import Learner, Progress, quietly
from clasm.learners.checkpoints import Job
from clasm.learners.holdout import with_held_back, with_scores
from clasm.model.model import Model, load
from clasm.sources import WORLD_STEPS, fresh_seed
from clasm.sources.environments import record
from clasm.worlds import make_world

FEWEST_FRESH, MOST_FRESH = 1000, 10_000  # steps on which a world's levels are scored


@dataclass(frozen=True)
class Recorded:
    learner: Learner
    experience: Experience
    fresh: Experience | None
    start: Model | None

    def __str__(self) -> str:
        steps = self.experience
        return (
            f"{len(steps):,} steps, {len(steps.items):,} items, {len(steps.action_names):,} actions"
        )

    def job(self, progress: Progress = quietly) -> Job:
        digest = self.experience.digest()
        start = self.start
        if start and start.training.digest != digest:
            start = start.trained(steps=0)  # other steps are new, even if they are as many
        return Job(
            self.learner,
            digest,
            lambda latest: self.learner.stages(self.experience, progress, latest or start),
        )

    def scored(self, model: Model, progress: Progress) -> Model:
        return with_held_back(model, self.learner, self.experience, self.fresh, progress)


@dataclass(frozen=True)
class Live:
    learner: Any
    world: str
    explore: str
    steps: int
    masked: bool
    start: Model | None

    def __str__(self) -> str:
        return f"{self.steps:,} steps in all"

    def job(self, progress: Progress = quietly) -> Job:
        from clasm.agent.development import develop

        def stages(latest: Model | None) -> Iterator[Model]:
            if not latest or latest.training.steps < self.steps:
                how: dict[str, Any] = {"explore": self.explore, "masked": self.masked}
                start = latest or self.start
                yield from develop(
                    self.world, self.learner, self.steps, start=start, progress=progress, **how
                )

        below = self.start and self.start.training.digest
        said = repr((self.world, self.explore, self.steps, self.masked, below))
        return Job(self.learner, hashlib.sha256(said.encode()).hexdigest(), stages)

    def scored(self, model: Model, progress: Progress) -> Model:
        from clasm.agent.development import practised

        seed = fresh_seed(self.learner.seed)
        with closing(make_world(self.world)) as env:
            fresh = practised(env, model, _fresh_steps(self.steps), seed, self.masked)
        return with_scores(model, model, fresh)


Work = Recorded | Live


def in_world(
    world: str,
    learner: Learner,
    explore: str | None,
    steps: int | None,
    masked: bool,
    start: Model | None,
) -> Work:
    taken = start.training.steps if start else 0
    if explore and hasattr(learner, "levels"):
        return Live(learner, world, explore, steps or taken + WORLD_STEPS, masked, start)
    steps, seed = steps or taken or WORLD_STEPS, learner.seed
    if explore or getattr(learner, "drives", None):
        from clasm.agent.running import explored

        experience = explored(world, learner, explore, steps, seed, masked)
    else:
        experience = record(world, steps, seed=seed, masked=masked)
    fresh = record(world, _fresh_steps(len(experience)), seed=fresh_seed(seed), masked=masked)
    return Recorded(learner, experience, fresh, start)


def continuing(
    run: Path, name: str, seed: int | None, given: dict[str, Any]
) -> tuple[Model, Learner]:
    """A saved run, and a learner with its settings wherever no other is given."""
    start = load(run)
    if {name, start.settings.get("learner")} != {"clasm"}:
        raise ClasmError("--from is for CLASM, since the other learners have no levels.")
    kept = {own: start.settings.get(own) for own in setting_names(name) - {"levels"}}
    settings = kept | {own: value for own, value in given.items() if value is not None}
    learner: Any = make_learner(name, start.settings["seed"] if seed is None else seed, **settings)
    learner.check_start(start)
    return start, learner


def _fresh_steps(steps: int) -> int:
    return min(MOST_FRESH, max(FEWEST_FRESH, steps))
