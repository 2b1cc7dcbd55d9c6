"""What the activated schemas say of each item: the transition's marginals."""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import inlined, kernel, lowest_bit, part
from clasm.base.literals import item_of, literal_count, literal_of, value_of
from clasm.core.rules import Groups, Layout, Rules
from clasm.core.vocabulary import Ragged
from clasm.data.sensors import OFF, ON, UNKNOWN

SILENT = -1.0  # the odds of an item that no activated schema speaks of
LANES = 64  # states that `find_speakers` takes at once: one for each bit of a word


class Voices(NamedTuple):
    """Which schemas speak in some states."""

    holding: np.ndarray  # for each literal, the lanes in which it holds
    active: np.ndarray  # for each rule, the lanes in which it is activated
    speakers: np.ndarray  # lane x item: the literal of the deciding rule's index and value, or -1
    shares: np.ndarray  # for each graded setter, its share of what its group expects


def voices_for(rules: Rules, groups: Groups, lanes: int, items: int) -> Voices:
    return Voices(
        np.zeros(literal_count(items), np.uint64),
        np.zeros(len(rules.reliabilities), np.uint64),
        np.zeros((lanes, items), np.int32),
        np.zeros(len(groups.sources), np.float64),
    )


@inlined
def holds(state: np.ndarray, conjunctions: Ragged, index: int) -> bool:
    for at in range(conjunctions.starts[index], conjunctions.starts[index + 1]):
        literal = conjunctions.values[at]
        if state[item_of(literal)] != value_of(literal):
            return False
    return True


@inlined
def verdict(state: np.ndarray, conjunctions: Ragged, index: int) -> int:
    """ON if a conjunction holds, OFF if it fails, and UNKNOWN if the state does not say."""
    found = ON
    for at in range(conjunctions.starts[index], conjunctions.starts[index + 1]):
        literal = conjunctions.values[at]
        if state[item_of(literal)] == UNKNOWN:
            found = UNKNOWN
        elif state[item_of(literal)] != value_of(literal):
            return OFF
    return found


@kernel
def which_hold(conjunctions: Ragged, state: np.ndarray) -> np.ndarray:
    flags = np.empty(len(conjunctions.starts) - 1, np.bool_)
    for index in range(len(flags)):
        flags[index] = holds(state, conjunctions, index)
    return flags


@part
def find_speakers(
    rules: Rules, states: np.ndarray, rows: np.ndarray, action: int, voices: Voices
) -> None:
    """In some rows of `states`, note the rule that decides each item that would change."""
    firsts, (context_starts, conditions), (result_starts, results), _, overriders, _, _ = rules
    holding, active, speakers, _ = voices
    for literal in range(len(holding)):
        holding[literal] = 0
    for lane in range(len(rows)):
        state, bit = states[rows[lane]], np.uint64(lane)
        for item in range(len(state)):
            holding[np.uint64(literal_of(item, OFF))] |= np.uint64(state[item] == OFF) << bit
            holding[np.uint64(literal_of(item, ON))] |= np.uint64(state[item] == ON) << bit
            speakers[lane, item] = -1
    own = range(firsts[max(0, action)], firsts[action + 1])  # none for an action never seen
    for rule in own:
        lanes = ~np.uint64(0) >> np.uint64(LANES - len(rows))
        for at in range(context_starts[rule], context_starts[rule + 1]):
            lanes &= holding[conditions[at]]
            if not lanes:
                break
        active[rule] = lanes
    for rule in own:
        for at in range(result_starts[rule], result_starts[rule + 1] if active[rule] else 0):
            lanes = active[rule] & ~holding[results[at]]
            for rival in range(overriders.starts[at], overriders.starts[at + 1]):
                lanes &= ~active[overriders.values[rival]]
            while lanes:
                speaker = literal_of(rule, value_of(results[at]))
                speakers[lowest_bit(lanes), item_of(results[at])] = speaker
                lanes &= lanes - np.uint64(1)


@inlined
def setters_of(groups: Groups, group: int, action: int) -> range:
    return range(groups.firsts[group, max(0, action)], groups.firsts[group, action + 1])


@inlined
def weigh_setters(
    groups: Groups, group: int, was: np.ndarray, belief: np.ndarray, action: int, shares: np.ndarray
) -> bool:
    """Share a group's belief out among its activated setters. False if there are none."""
    total = 0.0
    for setter in setters_of(groups, group, action):
        weight = belief[groups.sources[setter]] * groups.reliabilities[setter]
        shares[setter] = weight if holds(was, groups.contexts, setter) else 0.0
        total += shares[setter]
    for setter in setters_of(groups, group, action):
        shares[setter] /= total or 1.0
    return total > 0


@inlined
def rule_odds(reliabilities: np.ndarray, speakers: np.ndarray, odds: np.ndarray) -> None:
    """The probability that each primitive item is On next, or SILENT."""
    for item in range(len(odds)):
        odds[item] = SILENT
        if speakers[item] >= 0:
            reliability = reliabilities[item_of(speakers[item])]
            odds[item] = reliability if value_of(speakers[item]) else 1 - reliability


@part
def group_odds(
    groups: Groups,
    was: np.ndarray,
    belief: np.ndarray,
    action: int,
    shares: np.ndarray,
    odds: np.ndarray,
) -> None:
    """Where a group speaks, it overrides the rules: they are blind to what it knows."""
    predicted, results = groups.predicted, groups.results
    for group in range(len(groups.firsts)):
        if weigh_setters(groups, group, was, belief, action, shares):
            for at in range(predicted.starts[group], predicted.starts[group + 1]):
                odds[predicted.values[at]] = 0
            for setter in setters_of(groups, group, action):
                for at in range(results.starts[setter], results.starts[setter + 1]):
                    literal = results.values[at]
                    odds[item_of(literal)] += shares[setter] * value_of(literal)


@inlined
def reading(layout: Layout, sensor: int, state: np.ndarray) -> int:
    """The index of a sensor's value, or UNKNOWN."""
    first = layout.bounds[sensor]
    if layout.binary[sensor]:
        return state[first]
    found = UNKNOWN
    for item in range(first, layout.bounds[sensor + 1]):
        if state[item] == ON:
            found = item - first
    return found


@inlined
def settle(layout: Layout, sensor: int, stay: int, odds: np.ndarray) -> tuple[int, float]:
    """Give staying the probability that is left over. Returns the likeliest value and its odds."""
    first, last = layout.bounds[sensor], layout.bounds[sensor + 1]
    if layout.binary[sensor]:
        if odds[first] == SILENT:
            odds[first] = stay
            return stay, 1.0
        chance = float(odds[first])
        return stay if chance == 0.5 else int(chance > 0.5), max(chance, 1 - chance)
    moving = 0.0
    for item in range(first, last):
        odds[item] = 0 if item == first + stay else max(odds[item], 0)
        moving += odds[item]
    best, most = stay, np.float32(max(0.0, 1 - moving))
    if stay != UNKNOWN:
        odds[first + stay] = most
    for item in range(first, last):
        if odds[item] > most:
            best, most = item - first, odds[item]
        odds[item] /= max(1.0, moving)
    return best, float(most) / max(1.0, moving)
