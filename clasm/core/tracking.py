"""Giving synthetic items their values, step by step, from the past alone."""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import inlined, lean_kernel, part
from clasm.base.literals import item_of, value_of
from clasm.core.odds import holds, setters_of, verdict, weigh_setters
from clasm.core.rules import ANY, Groups, Triggers, Upkeep
from clasm.core.schema import RELIABLE
from clasm.core.vocabulary import Vocabulary
from clasm.data.experience import Experience
from clasm.data.sensors import OFF, ON, UNKNOWN

RECOVERY = 1e-7  # kept for every alternative, so that a belief can recover from the unforeseen


class Stretch(NamedTuple):
    """Consecutive steps, with every item."""

    before: np.ndarray
    actions: np.ndarray
    after: np.ndarray
    starts: np.ndarray


class Tracker:
    """Follows the synthetic items through one stretch of steps after another."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.values, self.ages = np.zeros(0, np.int8), np.zeros(0, np.int64)
        self.groups = Groups.of(vocabulary)
        self.belief = np.zeros(len(self.groups.items))  # all zeros until the first step
        self.adopt(vocabulary)

    def adopt(self, vocabulary: Vocabulary) -> None:
        """Go on with a vocabulary that has the same items as before, and perhaps more."""
        self.upkeep, self.count = Upkeep.of(vocabulary), len(vocabulary.synthetic_items)
        more = (0, len(self.upkeep.items) - len(self.values))
        self.values = np.append(self.values, self.upkeep.rests[len(self.values) :])
        self.ages = np.pad(self.ages, more)

    def follow(self, steps: Experience) -> tuple[np.ndarray, np.ndarray]:
        """The value of every item before and after each step. `beliefs` holds those before."""
        self.beliefs = np.empty((len(steps), len(self.belief)), np.float32)
        if not self.count:
            return steps.before, steps.after
        unknown = np.full((len(steps), self.count), UNKNOWN, np.int8)
        before, after = np.hstack([steps.before, unknown]), np.hstack([steps.after, unknown])
        stretch = Stretch(before, steps.actions, after, steps.starts)
        if len(self.belief):
            _follow(
                self.groups, self.belief, stretch, self.beliefs, np.zeros(len(self.groups.sources))
            )
        if len(self.values):
            _roll(self.upkeep, self.values, self.ages, stretch)
        return before, after

    def trials(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The outcome of each host's trial in each step, or UNKNOWN if it had none."""
        outcomes = np.empty((len(actions), len(self.values)), np.int8)
        _trials(self.upkeep.hosts, before, actions, after, outcomes)
        return outcomes


def states(vocabulary: Vocabulary, experience: Experience) -> tuple[np.ndarray, np.ndarray]:
    """The value of every item before and after each step."""
    return Tracker(vocabulary).follow(experience)


@lean_kernel
def open_belief(groups: Groups, state: np.ndarray, belief: np.ndarray) -> None:
    """The belief that an episode starts with, if this is sensed."""
    for group in range(len(groups.firsts)):
        opening = 0
        while not holds(state, groups.openings, groups.first_openings[group] + opening):
            opening += 1
        for at in range(groups.bounds[group], groups.bounds[group + 1]):
            belief[at] = groups.priors[opening, at] + RECOVERY


@part
def revise(
    groups: Groups, action: int, shares: np.ndarray, now: np.ndarray, belief: np.ndarray
) -> None:
    """Bayes' rule: each setter that `now` bears out carries its share to its target."""
    for group in range(len(groups.firsts)):
        borne_out = 0.0
        for setter in setters_of(groups, group, action):
            if shares[setter] and verdict(now, groups.results, setter) != OFF:
                if not borne_out:
                    for at in range(groups.bounds[group], groups.bounds[group + 1]):
                        belief[at] = 0
                belief[groups.targets[setter]] += shares[setter]
                borne_out += shares[setter]
        for at in range(groups.bounds[group], groups.bounds[group + 1] if borne_out else 0):
            belief[at] = belief[at] / borne_out + RECOVERY


@inlined
def grade(items: np.ndarray, belief: np.ndarray, state: np.ndarray) -> None:
    """A graded item reads as On or Off where that is reliable. Without a belief it is left."""
    for at in range(len(items)):
        if belief[at]:
            sure = max(belief[at], 1 - belief[at]) > RELIABLE
            state[items[at]] = belief[at] > 0.5 if sure else UNKNOWN


@part
def recall(upkeep: Upkeep, ages: np.ndarray, was: np.ndarray, action: int, now: np.ndarray) -> None:
    """Give each crisp item its value in `now`. Hosts and signs speak only of older items."""
    items, hosts, remembers, durations, setters, first_setters, signs, first_signs, rests = upkeep
    for item in range(len(items)):
        value = UNKNOWN
        for setter in range(first_setters[item], first_setters[item + 1]):
            if _activated(setters, setter, was, action, now):
                value = value_of(setters.results.values[setter])
        for sign in range(first_signs[item], first_signs[item + 1]):
            if holds(now, signs, sign):
                value = ON
        if remembers[item] and _activated(hosts, item, was, action, now):
            trial = verdict(now, hosts.results, item)
            value = value if trial == UNKNOWN else trial
        ages[item] = ages[item] + 1 if value == UNKNOWN else 0
        value = rests[item] if value == UNKNOWN else value
        now[items[item]] = was[items[item]] if 0 < ages[item] <= durations[item] else value


@inlined
def _activated(
    schemas: Triggers, index: int, was: np.ndarray, action: int, now: np.ndarray
) -> bool:
    goal = schemas.goals[index]
    if goal < 0:
        taken = schemas.actions[index] == action or schemas.actions[index] == ANY
    else:
        taken = was[item_of(goal)] == 1 - value_of(goal) and now[item_of(goal)] == value_of(goal)
    return taken and holds(was, schemas.contexts, index)


@lean_kernel
def _trials(
    hosts: Triggers, before: np.ndarray, actions: np.ndarray, after: np.ndarray, out: np.ndarray
) -> None:
    for step in range(len(actions)):
        for host in range(out.shape[1]):
            tried = _activated(hosts, host, before[step], actions[step], after[step])
            out[step, host] = verdict(after[step], hosts.results, host) if tried else UNKNOWN


@lean_kernel
def _follow(
    groups: Groups, belief: np.ndarray, steps: Stretch, beliefs: np.ndarray, shares: np.ndarray
) -> None:
    for step in range(len(steps.actions)):
        was, action, now = steps.before[step], int(steps.actions[step]), steps.after[step]
        if steps.starts[step] or belief[0] == 0:
            open_belief(groups, was, belief)
        for at in range(len(belief)):
            beliefs[step, at] = belief[at]
        grade(groups.items, belief, was)
        for group in range(len(groups.firsts)):
            weigh_setters(groups, group, was, belief, action, shares)
        revise(groups, action, shares, now, belief)
        grade(groups.items, belief, now)


@lean_kernel
def _roll(upkeep: Upkeep, values: np.ndarray, ages: np.ndarray, steps: Stretch) -> None:
    for step in range(len(steps.actions)):
        was, now = steps.before[step], steps.after[step]
        for item in range(len(values)):
            was[upkeep.items[item]] = upkeep.rests[item] if steps.starts[step] else values[item]
        recall(upkeep, ages, was, int(steps.actions[step]), now)
        for item in range(len(values)):
            values[item] = now[upkeep.items[item]]
