"""Counting schemas' trials in any experience."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from clasm.base.bits import Steps, size
from clasm.core.grounding import instances
from clasm.core.schema import ANY_ACTION, Schema
from clasm.core.tracking import states
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience


class Trials(NamedTuple):
    """A schema's successes and activations, as bit sets over the steps of its action."""

    place: int  # of the schema, among those given
    rows: np.ndarray
    steps: Steps
    successes: np.ndarray
    activations: np.ndarray


def steps_of(
    action: str, vocabulary: Vocabulary, before: np.ndarray, actions: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """The steps in which an action was taken. For a composite one: when its goal came about."""
    if action == ANY_ACTION and action not in vocabulary.action_index:
        return np.arange(len(actions))
    if action not in vocabulary.goals:
        return np.flatnonzero(actions == vocabulary.action_index[action])
    item, on = vocabulary.place(vocabulary.goals[action].item), vocabulary.goals[action].on
    return np.flatnonzero((before[:, item] == 1 - on) & (after[:, item] == on))


def trials(
    schemas: Sequence[Schema], vocabulary: Vocabulary, experience: Experience
) -> Iterator[Trials]:
    experience = experience.aligned(vocabulary.sensors, vocabulary.primitive_actions)
    before, after = states(vocabulary.enough_for(schemas), experience)
    by_action = sorted(enumerate(schemas), key=lambda pair: pair[1].action)
    for action, group in groupby(by_action, key=lambda pair: pair[1].action):
        rows = steps_of(action, vocabulary, before, experience.actions, after)
        steps = Steps.of(before[rows], after[rows])
        for place, schema in group:
            literals = vocabulary.literals(schema.context), vocabulary.literals(schema.result)
            yield Trials(place, rows, steps, *steps.trials(*literals))


def recount(
    schemas: Sequence[Schema], vocabulary: Vocabulary, experience: Experience
) -> list[Schema]:
    """The schemas, with the successes and activations that they have in `experience`.

    Those of a schema with variables are the sums over its instances.
    """
    spelled = [list(instances(s, vocabulary)) if s.has_variables else [s] for s in schemas]
    owners = [owner for owner, own in enumerate(spelled) for _ in own]
    counts = np.zeros((len(schemas), 2), np.int64)
    for trial in trials([one for own in spelled for one in own], vocabulary, experience):
        counts[owners[trial.place]] += size(trial.successes), size(trial.activations)
    pairs = zip(schemas, counts.tolist(), strict=True)
    return [replace(schema, successes=won, activations=tried) for schema, (won, tried) in pairs]
