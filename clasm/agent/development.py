"""Levels in a live world: each gathers its own steps, with the composite actions of those below."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from clasm.agent.practice import Pupil
from clasm.agent.running import run
from clasm.base.errors import ClasmError, check_limit
from clasm.core.schema import RELIABLE
from clasm.data.experience import Experience
from clasm.data.sensors import ON
from clasm.learners.base import Progress, quietly
from clasm.learners.clasm import CLASM
from clasm.model.model import Model
from clasm.run.scores import Outing
from clasm.worlds import make_world

# Without a set number of levels, a level first gathers this share of the steps, and then half as
# many again for as long as it has gained nothing. So easy levels leave steps to the hard ones.
FIRST_SHARE = 1 / 16
FEWEST, SHORT_SHARE = 4000, 1 / 3  # a short run's share is larger, since fewer steps fill no map
SURVEYED = 20_000  # states: the nearest ones, in which a level's reach is looked for


def develop(
    world: str | gymnasium.Env,
    learner: CLASM | None = None,
    steps: int = 10_000,
    *,
    explore: str = "curious",
    start: Model | None = None,
    masked: bool = False,
    progress: Progress = quietly,
) -> Iterator[Model]:
    """Yield the model after each level, until `steps` have been taken in all.

    start: a model that was yielded earlier, or loaded, to go on from. Its steps count too.
    explore: "random", "drescher" or "curious".
    """
    if isinstance(world, str):
        with closing(make_world(world)) as env:
            options: dict[str, Any] = {"explore": explore, "start": start, "masked": masked}
            yield from develop(env, learner, steps, progress=progress, **options)
        return
    learner = learner or CLASM()
    taken = _checked(learner, steps, start)
    model = start and start.trained(steps=taken)  # `up_to` may have left later steps out
    pupil = Pupil(world, replace(learner, levels=1), explore, learner.seed)
    if start:
        pupil.recorder.restore(start.walk, taken)
    seed: int | None = learner.seed  # once only, since a world may draw its layout from its seed
    # A run in a live world may go on, so its last level too makes items for a further one.
    open_ended = replace(learner, levels=learner.levels and learner.levels + 1)
    while taken < steps:
        level, began, done = (
            model.levels + 1 if model else 1,
            taken,
            pupil.explorer.composites_taken,
        )
        reached = {name for outing in model.outings for name in outing.reach} if model else set()
        if model:
            pupil.take_up(model)
        for batch in _batches(learner, level, steps, taken):
            progress(f"steps for level {level}", taken, steps)
            run(pupil, world, batch, seed, masked=masked)
            taken, seed = taken + batch, None
            grown = next(open_ended.stages(pupil.experience, progress, model))
            reach = _reach(grown)
            if {*reach} - reached or any(item.level == level for item in grown.synthetic_items):
                break
        outing = Outing(taken - began, pupil.explorer.composites_taken - done, reach)
        outings = (*model.outings, outing) if model else (outing,)
        walk = pupil.recorder.saved()
        model = replace(grown, outings=outings, walk=walk, settings=learner.settings())
        model = model.trained(explore=explore)
        yield model


def practised(
    env: gymnasium.Env, model: Model, steps: int, seed: int, masked: bool = False
) -> Experience:
    """Fresh steps, which go where a model's composite actions lead, as a random walk may not."""
    pupil = Pupil(env, CLASM(), "random", seed)
    pupil.take_up(replace(model, vocabulary=model.vocabulary.as_of(1)))
    run(pupil, env, steps, seed, masked=masked)
    return pupil.experience


def _checked(learner: CLASM, steps: int, start: Model | None) -> int:
    """The steps that have been taken already."""
    if not isinstance(learner, CLASM):
        raise ClasmError("Only CLASM has levels. Pass an instance, such as CLASM().")
    check_limit("steps", steps)
    if start and len(start.outings) != start.levels:
        raise ClasmError("That model did not gather its own steps, so they cannot be gone on from.")
    if start:
        learner.check_start(start)
    taken = sum(outing.steps for outing in start.outings) if start else 0
    if steps < taken + max(1, (learner.level_count or 0) - (start.levels if start else 0)):
        raise ClasmError(
            f"{steps:,} steps in all leave too few: {taken:,} have been taken already."
        )
    return taken


def _batches(learner: CLASM, level: int, steps: int, taken: int) -> Iterator[int]:
    if learner.level_count:
        yield (steps - taken) // (learner.level_count - level + 1)
        return
    began, first = taken, max(1, int(max(FIRST_SHARE * steps, min(SHORT_SHARE * steps, FEWEST))))
    while taken < steps:
        batch = max(first, (taken - began) // 2)
        batch = batch if taken + 1.5 * batch < steps else steps - taken  # no crumb is left over
        yield batch
        taken += batch


def _reach(model: Model) -> list[str]:
    items = model.vocabulary.primitive_items
    start = model.state(np.array(model.training.first_state, np.int8))
    sensed = np.arange(len(start.items)) < len(items)
    met = np.zeros(len(items), bool)
    for state, _ in model.planner.within_reach(start, sensed, SURVEYED, RELIABLE):
        met |= state[sensed] == ON
    met &= (start.items[sensed] != ON) & ~model.vocabulary.is_outcome[: len(items)]
    return [str(item) for item, own in zip(items, met, strict=True) if own]
