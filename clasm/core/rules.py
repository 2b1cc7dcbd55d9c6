"""Schemas and synthetic items, compiled to the arrays that the transition's kernels read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from clasm.core.schema import Schema, Tie
from clasm.core.terms import Condition, Conditions
from clasm.core.vocabulary import Ragged, Vocabulary
from clasm.data.sensors import item_slices

FOREVER = 2**62  # steps
ANY = -2  # among the actions of triggers
FACTORS = 2  # the most numbers in one product
EFFECT = np.dtype(
    [("first", "i8"), ("last", "i8"), ("sets", "?"), ("low", "f8"), ("high", "f8")], True
)
SUMMAND = np.dtype([("size", "f8"), ("factors", "i8", (FACTORS,))], True)
THRESHOLD = np.dtype([("item", "i8"), ("number", "i8"), ("equals", "?"), ("edge", "f8")], True)


class Layout(NamedTuple):
    """For each sensor."""

    bounds: np.ndarray  # where its items begin
    binary: np.ndarray
    usual: np.ndarray
    rest: np.ndarray  # an outcome's value before each step, or UNKNOWN
    ends: np.ndarray  # the items that end an episode

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Layout:
        sensors = vocabulary.sensors
        bounds = np.array([0, *(place.stop for place in item_slices(sensors))])
        return cls(
            bounds,
            np.array([sensor.kind == "binary" for sensor in sensors]),
            np.array([sensor.usual for sensor in sensors]),
            np.array([sensor.rest for sensor in sensors]),
            bounds[:-1][[sensor.role == "end" for sensor in sensors]],
        )


class Scopes(NamedTuple):
    """For each action, the alternatives under which alone it was taken. None means anywhere."""

    firsts: np.ndarray
    alternatives: Ragged

    @classmethod
    def of(cls, vocabulary: Vocabulary, scopes: Mapping[str, Sequence[Conditions]]) -> Scopes:
        own = [scopes.get(action, ()) for action in vocabulary.primitive_actions]
        return cls(_bounds(own), vocabulary.ragged(one for some in own for one in some))


class Arithmetic(NamedTuple):
    """The numbers of a state, their effects, and the thresholds on them."""

    sensors: np.ndarray  # for each number
    resets: np.ndarray  # whether it is 0 before each step, as a reward is
    firsts: np.ndarray  # where its effects begin
    effects: np.ndarray  # EFFECT records
    summands: np.ndarray  # SUMMAND records
    thresholds: np.ndarray  # THRESHOLD records

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Arithmetic:
        numbers, sensors = list(vocabulary.numbers.values()), vocabulary.sensors
        place = {sensor.name: at for at, sensor in enumerate(numbers)}
        effects = [effect for sensor in numbers for effect in sensor.effects]
        bounds = _bounds(effect.summands for effect in effects)
        rows = [
            (
                *bounds[at : at + 2],
                e.sets,
                -np.inf if e.low is None else e.low,
                np.inf if e.high is None else e.high,
            )
            for at, e in enumerate(effects)
        ]
        summands = [
            (size, [*(place[name] for name in factors), *[-1] * (FACTORS - len(factors))])
            for effect in effects
            for size, factors in effect.summands
        ]
        thresholds = [
            (
                vocabulary.place(s.name),
                place[s.compares.number],
                s.compares.relation == "=",
                s.compares.edge,
            )
            for s in sensors
            if s.compares
        ]
        return cls(
            np.array(
                [at for at, sensor in enumerate(sensors) if sensor.kind == "number"], np.int64
            ),
            np.array([sensor.role == "reward" for sensor in numbers], bool),
            _bounds(sensor.effects for sensor in numbers),
            np.array(rows, EFFECT),
            np.array(summands, SUMMAND),
            np.array(thresholds, THRESHOLD),
        )


class Rules(NamedTuple):
    """The ground schemas of each primitive action, from the least to the most trusted."""

    firsts: np.ndarray  # where each action's schemas begin
    contexts: Ragged
    results: Ragged
    reliabilities: np.ndarray
    overriders: Ragged  # for each of results.values: the more specific schemas with that result
    scopes: Scopes
    arithmetic: Arithmetic

    @classmethod
    def of(cls, vocabulary: Vocabulary, ranked: Sequence[Schema], scopes: Scopes) -> Rules:
        contexts, rivals = [frozenset(schema.context) for schema in ranked], defaultdict(list)
        for index, schema in enumerate(ranked):
            for result in schema.result:
                rivals[schema.action, result].append(index)

        def overriding(index: int, result: Condition) -> list[int]:
            # A schema speaks only while its result does not hold, so saying so decides only a tie.
            guard = {result.opposite()}

            def rank(at: int) -> tuple[int, bool, int]:
                return len(contexts[at] - guard), not ranked[at].general, len(contexts[at])

            unsaid, others = contexts[index] - guard, rivals[ranked[index].action, result]
            return [
                r for r in others if r != index and unsaid <= contexts[r] and rank(r) > rank(index)
            ]

        overriders = [overriding(at, c) for at, schema in enumerate(ranked) for c in schema.result]
        return cls(
            _firsts(vocabulary, ranked),
            vocabulary.ragged(schema.context for schema in ranked),
            vocabulary.ragged(schema.result for schema in ranked),
            np.array([schema.reliability for schema in ranked], np.float32),
            Ragged.of(overriders),
            scopes,
            Arithmetic.of(vocabulary),
        )


class Ties(NamedTuple):
    """For each of the rules, those whose results come with its own, and those that never do."""

    together: Ragged
    apart: Ragged

    @classmethod
    def of(cls, ranked: Sequence[Schema], ties: Sequence[Tie]) -> Ties:
        places, partners = defaultdict(list), defaultdict(list)
        for index, schema in enumerate(ranked if ties else ()):
            places[schema.listed].append(index)
        for first, second, together in ties:
            for one, other in product(places[first], places[second]):
                partners[one, together].append(other)
                partners[other, together].append(one)
        every = range(len(ranked))
        return cls(
            *(Ragged.of([partners.get((i, way), ()) for i in every]) for way in (True, False))
        )


class Groups(NamedTuple):
    """The graded items, whose probabilities make up a belief, and their setters."""

    bounds: np.ndarray  # where each group begins in a belief
    items: np.ndarray  # for each place in a belief
    predicted: Ragged  # for each group, the primitive items whose odds it gives
    first_openings: np.ndarray  # for each group
    openings: Ragged  # what may be sensed when an episode starts; a group's last is empty
    priors: np.ndarray  # a group's opening x place in a belief
    firsts: np.ndarray  # group x action: where its setters begin
    sources: np.ndarray  # for each setter, a place in a belief
    targets: np.ndarray
    contexts: Ragged  # only what is sensed
    results: Ragged
    reliabilities: np.ndarray

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Groups:
        groups, by_group = list(vocabulary.graded.values()), graded_setters(vocabulary)
        members, setters = [i for g in groups for i in g], [s for own in by_group for s in own]
        place = {item.name: at for at, item in enumerate(members)}
        priors = np.zeros((max((len(item.priors) for item in members), default=0), len(members)))
        for at, item in enumerate(members):
            priors[: len(item.priors), at] = [chance for _, chance in item.priors]
        firsts = np.array([_firsts(vocabulary, own) for own in by_group], np.int64)
        firsts = firsts.reshape(len(groups), len(vocabulary.primitive_actions) + 1)
        # Conditions are in the order of their items, so the graded one comes last.
        return cls(
            _bounds(groups),
            np.array([vocabulary.place(item.name) for item in members], np.int64),
            Ragged.of([vocabulary.predicted_by(group) for group in groups]),
            _bounds(group[0].priors for group in groups),
            vocabulary.ragged(sensed for group in groups for sensed, _ in group[0].priors),
            priors,
            firsts + _bounds(by_group)[:-1, None],
            np.array([place[schema.context[-1].item] for schema in setters], np.int64),
            np.array([place[schema.result[-1].item] for schema in setters], np.int64),
            vocabulary.ragged(schema.context[:-1] for schema in setters),
            vocabulary.ragged(schema.result[:-1] for schema in setters),
            np.array([schema.reliability for schema in setters], np.float64),
        )


class Triggers(NamedTuple):
    """Hosts or setters. `goals` is -1 where the action is primitive."""

    actions: np.ndarray
    goals: np.ndarray
    contexts: Ragged
    results: Ragged

    @classmethod
    def of(cls, vocabulary: Vocabulary, schemas: Sequence[Schema]) -> Triggers:
        goals = [vocabulary.goals.get(schema.action) for schema in schemas]
        return cls(
            np.array([vocabulary.action_index.get(s.action, ANY) for s in schemas], np.int64),
            np.array([vocabulary.literal[goal] if goal else -1 for goal in goals], np.int64),
            vocabulary.ragged(schema.context for schema in schemas),
            vocabulary.ragged(schema.result for schema in schemas),
        )


class Upkeep(NamedTuple):
    """The evidence for each synthetic item that is not graded."""

    items: np.ndarray
    hosts: Triggers
    remembers: np.ndarray
    durations: np.ndarray
    setters: Triggers
    first_setters: np.ndarray
    signs: Ragged
    first_signs: np.ndarray
    rests: np.ndarray

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Upkeep:
        evidence = [item.evidence for item in vocabulary.crisp]
        return cls(
            np.array([vocabulary.place(item.name) for item in vocabulary.crisp], np.int64),
            Triggers.of(vocabulary, [item.host for item in vocabulary.crisp]),
            np.array([e.trials for e in evidence], bool),
            np.array([FOREVER if e.duration is None else e.duration for e in evidence], np.int64),
            Triggers.of(vocabulary, [setter for e in evidence for setter in e.setters]),
            _bounds(e.setters for e in evidence),
            vocabulary.ragged(sign for e in evidence for sign in e.signs),
            _bounds(e.signs for e in evidence),
            np.array([e.rest for e in evidence], np.int8),
        )


class Dynamics(NamedTuple):
    """All that the transition reads."""

    layout: Layout
    rules: Rules
    ties: Ties
    groups: Groups
    upkeep: Upkeep


def graded_setters(vocabulary: Vocabulary) -> list[list[Schema]]:
    """Each group's, by action and then by what they say will be sensed."""
    return [
        sorted(
            (setter for item in group for setter in item.setters),
            key=lambda setter: (vocabulary.action_index[setter.action], setter.result[:-1]),
        )
        for group in vocabulary.graded.values()
    ]


def _firsts(vocabulary: Vocabulary, schemas: Sequence[Schema]) -> np.ndarray:
    actions = [vocabulary.action_index[schema.action] for schema in schemas]
    return np.searchsorted(actions, np.arange(len(vocabulary.primitive_actions) + 1))


def _bounds(parts: Iterable[Sequence]) -> np.ndarray:
    return np.cumsum([0, *map(len, parts)])
