"""The one transition: what follows a state and an action.

Prediction takes its marginals, for many steps at once. Simulation and planning take its outcomes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import is_cached, lean_kernel
from clasm.base.literals import item_of, literal_of, value_of
from clasm.core.arithmetic import compare
from clasm.core.dice import ROUNDING, Cup, Focus, State, carve, cup_for, land, listen
from clasm.core.grounding import ground
from clasm.core.odds import (
    LANES,
    Voices,
    find_speakers,
    group_odds,
    rule_odds,
    settle,
    voices_for,
)
from clasm.core.rules import (
    Dynamics,
    Groups,
    Layout,
    Rules,
    Scopes,
    Ties,
    Upkeep,
    graded_setters,
)
from clasm.core.schema import Schema, Tie
from clasm.core.terms import Condition, Conditions
from clasm.core.tracking import RECOVERY, grade, open_belief
from clasm.core.vocabulary import Vocabulary
from clasm.data.sensors import OFF, ON, UNKNOWN

MINOR = 0.05  # a setter with less of its group's belief is not named as a reason


class Outcome(NamedTuple):
    """Its reward and its end are among the state's items."""

    state: State
    probability: float


class Reason(NamedTuple):
    """A change that an action may bring, the schemas that decide it, and those they override."""

    change: Condition
    probability: float
    schemas: list[Schema]
    overridden: list[Schema]


class Batch(NamedTuple):
    """Steps to predict."""

    before: np.ndarray  # steps x items
    beliefs: np.ndarray
    actions: np.ndarray
    values: np.ndarray  # steps x sensors: what each is taken to read; replaced by its likeliest


class Transition:
    def __init__(
        self,
        vocabulary: Vocabulary,
        schemas: Sequence[Schema],
        ties: Sequence[Tie] = (),
        scopes: Mapping[str, Sequence[Conditions]] | None = None,
        noise: Mapping[str, float] | None = None,
    ) -> None:
        self.noise = np.array([(noise or {}).get(s.name, 0.0) for s in vocabulary.sensors])
        # A composite action is known only once its goal has come about, so it predicts nothing.
        usable = [s for s in schemas if s.activations and s.action not in vocabulary.goals]
        self.vocabulary = vocabulary = vocabulary.enough_for(usable)
        self.rules = sorted(
            (schema for schema in ground(usable, vocabulary) if not vocabulary.is_upkeep(schema)),
            key=lambda schema: (vocabulary.action_index[schema.action], schema.confidence),
        )
        self.schemas = self.rules + [s for own in graded_setters(vocabulary) for s in own]
        # A scope that speaks of another world's members says nothing of this one.
        self.scopes = {
            action: some
            for action, some in (scopes or {}).items()
            if all(condition in vocabulary.literal for one in some for condition in one)
        }
        self.dynamics = Dynamics(
            Layout.of(vocabulary),
            Rules.of(vocabulary, self.rules, Scopes.of(vocabulary, self.scopes)),
            Ties.of(self.rules, ties),
            Groups.of(vocabulary),
            Upkeep.of(vocabulary),
        )
        self.amounts = np.flatnonzero([s.role == "amount" for s in vocabulary.numbers.values()])
        self._outcomes, layout = np.flatnonzero(vocabulary.is_outcome), self.dynamics.layout
        rests = (layout.bounds[:-1] + layout.rest)[~layout.binary & (layout.rest != UNKNOWN)]
        self._resting = np.isin(self._outcomes, rests)

    def start(self, items: np.ndarray, numbers: np.ndarray | None = None) -> State:
        """Synthetic items are as when an episode starts, as far as `items` allows."""
        groups, upkeep = self.dynamics.groups, self.dynamics.upkeep
        numbers = np.full(len(self.vocabulary.numbers), np.nan) if numbers is None else numbers
        items, belief, numbers = self.at_rest(State(items, np.zeros(len(groups.items)), numbers))
        unsaid = items[upkeep.items] == UNKNOWN
        items[upkeep.items[unsaid]] = upkeep.rests[unsaid]
        if len(belief):
            open_belief(groups, items, belief)
            belief[items[groups.items] == OFF] = 0
            for first, last in pairwise(groups.bounds):
                belief[first:last] = belief[first:last] / (belief[first:last].sum() or 1) + RECOVERY
            grade(groups.items, belief, items)
        return State(items, belief, numbers)

    def at_rest(self, state: State) -> State:
        """Without what tells of the last step alone."""
        items, arithmetic = state.items.copy(), self.dynamics.rules.arithmetic
        items[self._outcomes], numbers = self._resting, state.numbers
        if len(numbers):
            numbers = np.where(arithmetic.resets, 0.0, numbers)
            compare(arithmetic.thresholds, numbers, items)
        return State(items, state.belief, numbers)

    def has_ended(self, state: State) -> bool:
        return bool((state.items[self.dynamics.layout.ends] == ON).any())

    def marginals(self, batch: Batch) -> np.ndarray:
        """For each step, the probability that each primitive item is On next."""
        layout, rules, groups = self.dynamics.layout, self.dynamics.rules, self.dynamics.groups
        odds = np.empty((len(batch.actions), layout.bounds[-1]), np.float32)
        voices = voices_for(rules, groups, LANES, batch.before.shape[1])
        order = np.argsort(batch.actions, kind="stable")
        _marginals(layout, rules, groups, batch, order, voices, odds)
        return odds

    def sure_successor(self, state: State, action: int, sure: float) -> State:
        """A sensor changes, or stays, where that is sure enough. Otherwise it becomes Unknown."""
        cup, faces = self._cast(state, action, sure, 0.0)
        return self._landed(state, action, cup, faces)

    def outcomes(self, state: State, action: int, most: int = 1000) -> list[Outcome]:
        """The likeliest outcomes, in order."""
        cup, faces = self._cast(state, action)
        throws: list[tuple[float, tuple[float, ...]]] = [(1.0, ())]
        for sides in _sides(cup.faces[:faces]):
            longer = ((p * chance, (*draws, at)) for p, draws in throws for chance, at in sides)
            throws = sorted(longer, key=lambda throw: -throw[0])[:most]
        found = []
        for chance, draws in throws:
            cup.draws[: len(draws)] = draws
            found.append(Outcome(self._landed(state, action, cup, faces), chance))
        return found

    def sample(self, state: State, action: int, rng: np.random.Generator) -> Outcome:
        (cup, faces), probability = self._cast(state, action), 1.0
        for die, sides in enumerate(_sides(cup.faces[:faces])):
            chances = np.array([chance for chance, _ in sides])
            chance, cup.draws[die] = sides[rng.choice(len(sides), p=chances / chances.sum())]
            probability *= chance
        after = self._landed(state, action, cup, faces)
        for at, sensor in enumerate(self.vocabulary.numbers.values()):
            first = self.vocabulary.place(sensor.items[0])
            effect = sensor.effects[after.items[first : first + len(sensor.effects)].argmax()]
            value = after.numbers[at] + effect.spread * rng.normal()
            value = (
                np.clip(value, effect.low, effect.high)
                if effect.low is not None or effect.high is not None
                else value
            )
            after.numbers[at] = np.round(value) if sensor.scale and sensor.scale.whole else value
        if len(after.numbers):
            compare(self.dynamics.rules.arithmetic.thresholds, after.numbers, after.items)
        return Outcome(after, probability)

    def carrying(self, state: State, amounts: Sequence[float]) -> State:
        """The state with the numbers that the next action carries."""
        numbers = state.numbers.copy()
        numbers[self.amounts] = amounts
        return state._replace(numbers=numbers)

    def reasons(self, state: State, action: int) -> list[Reason]:
        """For each change that some activated schema speaks of, the likeliest first."""
        (cup, _), vocabulary = self._cast(state, action), self.vocabulary
        voices, rivals, setters = cup.voices, defaultdict(list), defaultdict(list)
        for rule in np.flatnonzero(voices.active)[::-1].tolist():
            for literal in vocabulary.literals(self.rules[rule].result):
                rivals[literal].append(rule)
        for setter in np.flatnonzero(voices.shares >= MINOR).tolist():
            for literal in vocabulary.literals(self.schemas[len(self.rules) + setter].result):
                setters[literal].append(len(self.rules) + setter)
        found, expected = [], self.sure_successor(state, action, 1.0)
        chances = dict(zip(self.dynamics.groups.items.tolist(), expected.belief, strict=True))
        chances |= dict(enumerate(cup.odds))
        for literal in sorted(rivals.keys() | setters.keys()):
            item, on, deciding = item_of(literal), value_of(literal), setters[literal]
            if item < len(cup.odds) and cup.spoken[cup.sensors[item]] < 0:
                deciding = [
                    r for r in rivals[literal] if literal_of(r, on) == voices.speakers[0, item]
                ]
            if deciding and cup.states[0, item] != on and item in chances:
                beaten = [rule for rule in rivals[literal] if rule not in deciding]
                listed = ([self.schemas[at].listed for at in some] for some in (deciding, beaten))
                chance = float(np.clip(chances[item] if on else 1 - chances[item], 0, 1))
                found.append(Reason(vocabulary.conditions[literal], round(chance, 6), *listed))
        return sorted(found, key=lambda reason: -reason.probability)

    def _cast(
        self, state: State, action: int, sure: float = 1.0, most: float = np.inf
    ) -> tuple[Cup, int]:
        focus = Focus(np.ones(len(state.items), bool), float(sure), False, most)
        cup = cup_for(self.dynamics, len(state.items))
        return cup, _cast(self.dynamics, state, int(action), focus, cup)

    def _landed(self, state: State, action: int, cup: Cup, faces: int) -> State:
        after = State(*(part.copy() for part in state))
        _land(self.dynamics, int(action), cup, faces, after)
        return after


def is_compiled() -> bool:
    """Whether the kernels behind `outcomes`, which take the longest, need no compiling."""
    return is_cached(_land)


def _sides(faces: np.ndarray) -> list[list[tuple[float, float]]]:
    """For each die, each way that it can fall: its probability, and a draw that gives it."""
    dice = []
    for die in np.unique(faces["die"]):
        own, sides = faces[faces["die"] == die], dict[bytes, tuple[float, float]]()
        for low, high in pairwise(np.unique([0, *own["low"], *own["high"], 1]).clip(0, 1).tolist()):
            shown = ((own["low"] <= low) & (low < own["high"])).tobytes()
            sides[shown] = sides.get(shown, (0, 0))[0] + high - low, low
        dice.append([side for side in sides.values() if side[0] > ROUNDING])
    return dice


@lean_kernel
def _cast(dynamics: Dynamics, state: State, action: int, focus: Focus, cup: Cup) -> int:
    listen(dynamics, state, action, cup)
    return carve(dynamics, action, focus, cup)[0]


@lean_kernel
def _land(dynamics: Dynamics, action: int, cup: Cup, faces: int, state: State) -> None:
    land(dynamics, action, cup, faces, state)


@lean_kernel
def _marginals(
    layout: Layout,
    rules: Rules,
    groups: Groups,
    batch: Batch,
    order: np.ndarray,
    voices: Voices,
    odds: np.ndarray,
) -> None:
    before, beliefs, actions, values = batch
    first = 0
    while first < len(order):
        action, last = int(actions[order[first]]), first + 1
        while last < min(first + LANES, len(order)) and actions[order[last]] == action:
            last += 1
        find_speakers(rules, before, order[first:last], action, voices)
        for lane in range(last - first):
            step = order[first + lane]
            own = odds[step]
            rule_odds(rules.reliabilities, voices.speakers[lane], own)
            if beliefs.shape[1]:
                group_odds(groups, before[step], beliefs[step], action, voices.shares, own)
            for sensor in range(values.shape[1]):
                values[step, sensor] = settle(layout, sensor, values[step, sensor], own)[0]
        first = last
