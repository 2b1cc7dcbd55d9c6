"""Putting a model to work for its report."""

from collections import defaultdict

import numpy as np

from clasm.core.conditions import read_state
from clasm.core.dice import State
from clasm.core.schema import Schema
from clasm.core.transition import Transition
from clasm.data.experience import Experience
from clasm.model.cases import apart, cases
from clasm.model.readings import numbers_in, step_number, told
from clasm.model.scoring import SHOWN_ITEMS, traces
from clasm.model.whatif import what_if
from clasm.run.examples import Apart, Examples, Timeline
from clasm.run.record import Record
from clasm.views.ranking import ranked

STARTS = 3
TIMELINE_STEPS = 120
MOST_TRIED = 300_000  # conditions, of the ground schemas whose cases are sought


def examples(model: Record, transition: Transition, steps: Experience | None) -> Examples:
    """Without steps there are no cases, and the only start is the first state of training."""
    vocabulary, ground = model.vocabulary, list(model.ground().schemas)
    if steps is not None:
        steps = steps.aligned(vocabulary.sensors, vocabulary.primitive_actions)
    listed = ranked(model)
    tried = _best(listed, ground)
    return Examples(
        listed,
        ground,
        _overrides(transition),
        what_if(transition, _starts(model, transition, steps)),
        _timeline(model, transition, steps),
        apart(tried, vocabulary, steps) if steps else Apart([], np.zeros((0, 0), bool)),
        len(steps or ()),
        cases(tried, vocabulary, steps) if steps else {},
    )


def _best(listed: list[Schema], ground: list[Schema]) -> list[Schema]:
    instances, chosen, size = defaultdict(list), [], 0
    for schema in ground:
        instances[id(schema.listed)].append(schema)
    for schema in listed:
        if size < MOST_TRIED:
            chosen += instances[id(schema)]
            size += sum(len(one.context) + len(one.result) for one in instances[id(schema)])
    return chosen


def _overrides(transition: Transition) -> list[tuple[Schema, Schema]]:
    rules, listed = transition.dynamics.rules, [schema.listed for schema in transition.rules]
    owners = np.repeat(np.arange(len(listed)), np.diff(rules.results.starts))
    losers = np.repeat(owners, np.diff(rules.overriders.starts)).tolist()
    pairs = {
        (id(listed[winner]), id(listed[loser])): (listed[winner], listed[loser])
        for winner, loser in zip(rules.overriders.values.tolist(), losers, strict=True)
    }
    return [(winner, loser) for winner, loser in pairs.values() if winner is not loser]


def _starts(model: Record, transition: Transition, steps: Experience | None) -> dict[int, State]:
    """Those of episodes, where nothing hidden is known yet; failing that, steps far apart."""
    vocabulary = transition.vocabulary
    if not steps:
        first = np.array(model.training.first_state) if model.training.first_state else ()
        return {1: transition.start(read_state(first, vocabulary))}
    rows = np.flatnonzero(steps.starts)
    rows = rows if len(rows) >= STARTS else np.arange(len(steps))
    numbers = numbers_in(vocabulary, steps)[0]
    return {
        step_number(steps, row): transition.start(
            read_state(steps.before[row], vocabulary), numbers[row]
        )
        for row in rows[:: -(-len(rows) // STARTS)]
    }


def _timeline(model: Record, transition: Transition, steps: Experience | None) -> Timeline:
    vocabulary, insight = transition.vocabulary, model.insight
    if not steps or not vocabulary.synthetic_items:
        return Timeline(*((insight.values, insight.truth) if insight else ({}, [])), [], [])
    names = [item.name for item in vocabulary.synthetic_items]
    useful = [name for name in insight.values if name in names] if insight else names
    shown = steps[:TIMELINE_STEPS]
    values, truth = traces(vocabulary, shown, useful[:SHOWN_ITEMS])
    starts = np.flatnonzero(shown.starts).tolist()
    return Timeline(values, truth, told(vocabulary, shown, range(len(shown))), starts)
