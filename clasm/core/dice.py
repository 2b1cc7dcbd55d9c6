"""The transition's joint outcomes.

What is left to chance in a step is a few independent dice. A die is the span from 0 to 1, and each
uncertain result has a stretch of it as long as its probability. Results that come together overlap,
and those that exclude each other do not.
"""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import part
from clasm.base.literals import item_of, value_of
from clasm.core.arithmetic import affected, compare
from clasm.core.odds import (
    Voices,
    find_speakers,
    group_odds,
    reading,
    rule_odds,
    setters_of,
    settle,
    voices_for,
)
from clasm.core.rules import Dynamics, Groups, Layout, Ties
from clasm.core.tracking import grade, recall, revise
from clasm.core.vocabulary import Ragged
from clasm.data.sensors import UNKNOWN

ROUNDING = 1e-5  # a probability below this is an error of arithmetic, or a belief's last doubt

FACE = np.dtype(
    [
        ("sensor", np.int64),
        ("value", np.int64),
        ("rule", np.int64),  # -1 if a group speaks
        ("die", np.int64),
        ("low", np.float64),
        ("high", np.float64),
    ]
)


class State(NamedTuple):
    items: np.ndarray  # On, Off or Unknown
    belief: np.ndarray  # the probability of each graded item
    numbers: np.ndarray = np.zeros(0)  # NaN for Unknown


class Focus(NamedTuple):
    """How closely to look. A sensor that gets no dice takes a sure value, or becomes Unknown."""

    items: np.ndarray  # flags: those that get dice
    sure: float
    exact: bool  # whether even sure changes get dice
    most: float  # outcomes of one step


class Cup(NamedTuple):
    """One step under way."""

    voices: Voices
    states: np.ndarray  # two rows: before the step, and after it but for the dice
    odds: np.ndarray
    faces: np.ndarray
    draws: np.ndarray  # for each die, a point on it
    ends: np.ndarray  # for each die, how far on from its draw the same faces show
    sensors: np.ndarray  # for each primitive item
    spoken: np.ndarray  # for each sensor: the group that speaks of it, or -1
    zeros: np.ndarray
    numbers: np.ndarray  # before the step
    amounts: np.ndarray  # for each number, what the action sets it to, or NaN


def cup_for(dynamics: Dynamics, items: int) -> Cup:
    bounds, groups = dynamics.layout.bounds, dynamics.groups
    sensors = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    room = bounds[-1] + len(groups.results.values)
    return Cup(
        voices_for(dynamics.rules, groups, 1, items),
        np.empty((2, items), np.int8),
        np.empty(bounds[-1], np.float32),
        np.empty(room, FACE),
        np.zeros(room, np.float64),
        np.zeros(room, np.float64),
        sensors,
        np.zeros(len(bounds) - 1, np.int64),
        np.zeros(items, np.int64),
        np.zeros(len(dynamics.rules.arithmetic.sensors)),
        np.full(len(dynamics.rules.arithmetic.sensors), np.nan),
    )


@part
def assign(layout: Layout, sensor: int, value: int, state: np.ndarray) -> None:
    first = layout.bounds[sensor]
    for item in range(first, layout.bounds[sensor + 1]):
        state[item] = value if layout.binary[sensor] or value == UNKNOWN else item - first == value


@part
def listen(dynamics: Dynamics, state: State, action: int, cup: Cup) -> None:
    """Begin a step: find who speaks, and the odds that they give."""
    layout, rules, groups = dynamics.layout, dynamics.rules, dynamics.groups
    (items, belief, numbers), was, voices = state, cup.states[0], cup.voices
    for item in range(len(items)):
        was[item] = items[item]
    for sensor in range(len(cup.spoken)):
        cup.spoken[sensor] = -1
        if layout.rest[sensor] != UNKNOWN:
            assign(layout, sensor, layout.rest[sensor], was)
    for at in range(len(numbers)):
        own = 0.0 if dynamics.rules.arithmetic.resets[at] else numbers[at]
        cup.numbers[at] = own if np.isnan(cup.amounts[at]) else cup.amounts[at]
    if len(numbers):
        compare(dynamics.rules.arithmetic.thresholds, cup.numbers, was)
    find_speakers(rules, cup.states, cup.zeros[:1], action, voices)
    rule_odds(rules.reliabilities, voices.speakers[0], cup.odds)
    if len(belief):
        group_odds(groups, was, belief, action, voices.shares, cup.odds)
    for group in range(len(groups.firsts)):
        speaks = False
        for setter in setters_of(groups, group, action):
            speaks |= voices.shares[setter] > 0
        for at in range(
            groups.predicted.starts[group], groups.predicted.starts[group + 1] * speaks
        ):
            cup.spoken[cup.sensors[groups.predicted.values[at]]] = group


@part
def carve(dynamics: Dynamics, action: int, focus: Focus, cup: Cup) -> tuple[int, int, float]:
    """After `listen`, make the dice. Returns the numbers of faces and of dice.

    Last, the probability of the values in focus that were taken as sure for want of room.
    """
    layout, speakers, odds = dynamics.layout, cup.voices.speakers[0], cup.odds
    was, now, faces, ways, kept = cup.states[0], cup.states[1], 0, 1.0, 1.0
    for item in range(len(was)):
        now[item] = was[item]
    for sensor in range(len(cup.spoken)):
        first, last, group = layout.bounds[sensor], layout.bounds[sensor + 1], cup.spoken[sensor]
        heard = group >= 0
        for item in range(first, last):
            heard |= speakers[item] >= 0
        if not heard:
            continue
        stay, begun = reading(layout, sensor, was), faces
        best, chance = settle(layout, sensor, stay, odds)
        if layout.binary[sensor] and chance == 0.5 and stay != UNKNOWN:
            best = 1 - stay  # at the lowest reliability that a plan may ask for, a change counts
        sure = chance >= focus.sure - ROUNDING
        open_ = focus.items[first] and chance < 1 - ROUNDING and (focus.exact or not sure)
        if open_ and ways < focus.most:
            if group >= 0:
                faces = _group_faces(dynamics.groups, layout, group, action, cup, faces)
            else:
                faces = _rule_faces(layout, sensor, stay, cup, faces)
            ways *= 1 + faces - begun
        elif not sure or best != stay:
            assign(layout, sensor, best if sure else UNKNOWN, now)
        if open_ and sure and faces == begun and group < 0:
            kept *= chance
    return faces, _arrange(dynamics.ties, cup.faces[:faces], cup.ends) if faces else 0, kept


@part
def _face(cup: Cup, at: int, sensor: int, value: int, rule: int, low: float, high: float) -> int:
    face = cup.faces[at]
    face.sensor, face.value, face.rule, face.die = sensor, value, rule, at
    face.low, face.high = low, high
    return at + 1


@part
def _rule_faces(layout: Layout, sensor: int, stay: int, cup: Cup, faces: int) -> int:
    first, speakers = layout.bounds[sensor], cup.voices.speakers[0]
    for item in range(first, layout.bounds[sensor + 1]):
        value, chance = item - first, float(cup.odds[item])
        if layout.binary[sensor]:
            value = value_of(speakers[item])
            chance, cup.states[1, item] = chance if value else 1 - chance, 1 - value
        if value != stay and chance > 0:
            faces = _face(cup, faces, sensor, value, item_of(speakers[item]), 0.0, chance)
    return faces


@part
def _group_faces(
    groups: Groups, layout: Layout, group: int, action: int, cup: Cup, faces: int
) -> int:
    """One die for all of a group's sensors. Setters with one sensed result lie side by side."""
    for at in range(faces):
        if cup.faces[at].rule < 0 and cup.spoken[cup.faces[at].sensor] == group:
            return faces
    (starts, results), die, low, latest = groups.results, faces, 0.0, faces
    for setter in setters_of(groups, group, action):
        if not cup.voices.shares[setter]:
            continue
        high, begun, same = low + cup.voices.shares[setter], faces, faces > die
        for at in range(starts[setter], starts[setter + 1]):
            sensor = cup.sensors[item_of(results[at])]
            value = item_of(results[at]) - layout.bounds[sensor]
            value = value_of(results[at]) if layout.binary[sensor] else value
            same &= cup.faces[latest + faces - begun].value == value
            faces = _face(cup, faces, sensor, value, -1, low, high)
            cup.faces[faces - 1].die = die
        faces, latest, low = (begun, latest, high) if same else (faces, begun, high)
        for at in range(latest, faces):
            cup.faces[at].high = high
    return faces


@part
def _among(partners: Ragged, rule: int, other: int) -> bool:
    found = False
    for at in range(partners.starts[rule], partners.starts[rule + 1]):
        found |= partners.values[at] == other
    return found


@part
def _arrange(ties: Ties, faces: np.ndarray, numbers: np.ndarray) -> int:
    """Put the rules' faces that bear on each other on one die. Returns the number of dice."""
    for at in range(len(faces)):
        face, with_, past = faces[at], 1.0, 0.0
        for earlier in range(at if face.rule >= 0 else 0):
            other = faces[earlier]
            if other.rule < 0:
                continue
            if other.sensor == face.sensor or _among(ties.apart, face.rule, other.rule):
                past = max(past, other.high)
            elif other.rule == face.rule or _among(ties.together, face.rule, other.rule):
                with_ = min(with_, other.low)
            else:
                continue
            joined, into = max(face.die, other.die), min(face.die, other.die)
            for moved in range(at + 1 if joined != into else 0):
                if faces[moved].die == joined:
                    faces[moved].die = into
        if face.rule >= 0:
            low = max(past, with_ if with_ < 1 else 0.0)
            face.low, face.high = low, low + face.high
    dice = 0
    for at in range(len(faces)):
        if faces[at].die == at:
            numbers[at], dice = dice, dice + 1
        faces[at].die = int(numbers[faces[at].die])
        if faces[at].high > 1 + ROUNDING:  # the ties do not fit, and the marginals come first
            _stack(faces, faces[at].sensor)
    return dice


@part
def _stack(faces: np.ndarray, sensor: int) -> None:
    low = 0.0
    for at in range(len(faces)):
        face = faces[at]
        if face.sensor == sensor:
            face.low, face.high = low, low + face.high - face.low
            low = face.high


@part
def measure(cup: Cup, faces: int, dice: int) -> float:
    """The probability of the faces that the draws show, counted from the draws on."""
    for die in range(dice):
        cup.ends[die] = 1.0
    for at in range(faces):
        face = cup.faces[at]
        for edge in (face.low, face.high):
            if cup.draws[face.die] < edge < cup.ends[face.die]:
                cup.ends[face.die] = edge
    chance = 1.0
    for die in range(dice):
        chance *= cup.ends[die] - cup.draws[die]
    return chance


@part
def land(dynamics: Dynamics, action: int, cup: Cup, faces: int, state: State) -> None:
    """End a step as the draws say. The belief goes from that before the step to that after."""
    (now, belief, numbers), arithmetic = state, dynamics.rules.arithmetic
    for item in range(len(now)):
        now[item] = cup.states[1, item]
    for at in range(faces):
        face = cup.faces[at]
        if face.low <= cup.draws[face.die] < face.high:
            assign(dynamics.layout, face.sensor, face.value, now)
    for at in range(len(numbers)):
        choice = reading(dynamics.layout, arithmetic.sensors[at], now)
        numbers[at] = affected(arithmetic, at, choice, cup.numbers)
    if len(numbers):
        compare(arithmetic.thresholds, numbers, now)
    if len(belief):
        revise(dynamics.groups, action, cup.voices.shares, now, belief)
        grade(dynamics.groups.items, belief, now)
    if len(dynamics.upkeep.items):
        recall(dynamics.upkeep, cup.zeros, cup.states[0], action, now)
        for item in range(len(dynamics.upkeep.items)):
            cup.zeros[item] = 0  # their ages are not known, so no value lapses early
