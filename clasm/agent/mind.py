"""A model at work in an environment: sensing, and keeping its synthetic items up to date."""

from typing import NamedTuple

import numpy as np

from clasm.agent.encoder import Encoder
from clasm.base.errors import ClasmError, some
from clasm.core.arithmetic import compare
from clasm.core.dice import State
from clasm.core.tracking import Tracker
from clasm.core.transition import Reason
from clasm.data.effect_labels import find_effect_items, label_effects
from clasm.data.experience import Experience
from clasm.data.sensors import UNKNOWN
from clasm.model.model import Model
from clasm.sources.environments import Brought, Senses
from clasm.sources.spaces import carries_amounts


class Steps(NamedTuple):
    """As a model sees them, with a row for each."""

    before: State
    actions: np.ndarray  # the world's
    after: State
    rewards: np.ndarray
    ended: np.ndarray
    cut: np.ndarray  # whether the belief after it is lost, as a new episode broke in


class Mind:
    """The model knows *moves*: its actions, or the settings of an action that is numbers."""

    def __init__(self, model: Model, senses: Senses) -> None:
        self.model, self.senses = model, senses
        fitted = model.for_world(_names_for(model, senses), senses.action_names)
        self.planner, self.transition = fitted.planner, fitted.transition
        self.vocabulary = vocabulary = self.transition.vocabulary
        self.encoder = Encoder(senses, vocabulary.sensors)
        self.action_of = self._actions_of_moves()
        self.move_of = np.full(len(senses.actions), -1)  # -1 for an action that the model never saw
        self.move_of[self.action_of] = np.arange(len(self.action_of))
        self.tracker = Tracker(vocabulary)
        # Only the tracker sees which effects applied. A state has the numbers themselves.
        self._effect_items = np.flatnonzero(find_effect_items(vocabulary.sensors))
        self.begin(None)

    @property
    def state(self) -> np.ndarray:
        return self.now.items

    def begin(self, reading: list[np.ndarray] | None) -> None:
        items, numbers, self.mark = np.full(len(self.vocabulary.items), UNKNOWN, np.int8), None, 0
        if reading is not None:
            cells = self.encoder.cells(reading)
            items[: len(self.vocabulary.primitive_items)] = self.encoder.items(cells)
            numbers, self.mark = self.encoder.numbers(cells), self.encoder.mark(cells)
        self.now, self._opening = self.transition.start(items, numbers), True
        self.arrived = self.now  # the same, with the reward and the end that the last step brought

    def advance(self, action: int, reading: list[np.ndarray], brought: Brought) -> None:
        cells = self.encoder.cells(reading, brought)
        items, numbers = self.encoder.items(cells), self.encoder.numbers(cells)
        if len(numbers):
            compare(self.transition.dynamics.rules.arithmetic.thresholds, numbers, items)
        if len(items) < len(self.state):
            names = self.vocabulary.sensors, self.vocabulary.primitive_actions
            before, starts = self.state[None, : len(items)], np.array([self._opening])
            self._label_effects(action, numbers, items)
            taken = np.array([self._split(action)[0]], np.int32)
            items = self.tracker.follow(Experience(*names, before, taken, items[None], starts))[1][
                0
            ]
            items[self._effect_items] = UNKNOWN
        self.arrived = State(items, self.tracker.belief.copy(), numbers)
        self.now, self._opening = self.transition.at_rest(self.arrived), False
        self.mark = self.encoder.mark(cells)

    def recall(self, experience: Experience, actions: list[int]) -> Steps:
        """The agent's own steps. The present state becomes the one that they lead to."""
        vocabulary, self.tracker = self.vocabulary, Tracker(self.vocabulary)
        steps = experience.aligned(vocabulary.sensors, vocabulary.primitive_actions)
        items, last = self.tracker.follow(steps), self.tracker.belief.copy()
        beliefs = self.tracker.beliefs.astype(float), np.vstack([self.tracker.beliefs[1:], last])
        numbers = np.empty((2, len(steps), len(vocabulary.numbers)))
        for at, name in enumerate(vocabulary.numbers):
            numbers[:, :, at] = steps.numbers(name)
        if len(self._effect_items):
            items = items[0], np.array(items[1])
            items[1][:, self._effect_items] = UNKNOWN
        before, after = map(State, items, beliefs, numbers, strict=True)
        sensed = len(vocabulary.primitive_items)
        latest = np.append(self.state[:sensed], after.items[-1, sensed:])
        self.now, self._opening = State(latest, last, self.now.numbers), False
        self.arrived = State(after.items[-1].copy(), last, numbers[1, -1])
        cut = np.append(steps.starts[1:], False) & ~experience.terminated & bool(len(last))
        return Steps(
            before, np.array(actions), after, experience.rewards, experience.terminated, cut
        )

    def expected(self, state: State, action: int) -> State:
        """What is likelier than not to follow one of the world's actions."""
        return self.transition.sure_successor(*self._question(state, action), 0.5)

    def reasons(self, state: State, action: int) -> list[Reason]:
        return self.transition.reasons(*self._question(state, action))

    def _label_effects(self, action: int, numbers: np.ndarray, items: np.ndarray) -> None:
        """Set the effects among `items` that explain the step to `numbers` by `action`."""
        if not len(numbers):
            return
        before = self._question(self.now, action)[0].numbers
        pairs = np.stack([before, numbers], axis=1)[:, :, None]
        readings = dict(zip(self.vocabulary.numbers, pairs, strict=True))
        for sensor in self.vocabulary.numbers.values():
            if sensor.is_predicted:
                first = self.vocabulary.place(sensor.items[0])
                labels = label_effects(sensor, readings.__getitem__, is_logged=False)
                items[first : first + len(labels)] = labels[:, 0]

    def _question(self, state: State, action: int) -> tuple[State, int]:
        own, setting = self._split(action)
        amounts = self.planner.index.settings[setting, self.transition.amounts]
        return self.transition.carrying(state, amounts), own

    def _split(self, action: int) -> tuple[int, int]:
        return divmod(int(self.move_of[action]), len(self.planner.index.settings))

    def _actions_of_moves(self) -> list[int]:
        senses, known = self.senses, self.vocabulary.primitive_actions
        if len(amounts := self.transition.amounts):
            if not carries_amounts(senses.action_space) or senses.actions[0].size != len(amounts):
                raise ClasmError(
                    f"The model's actions are {len(amounts)} number(s); the world's are not."
                )
            offered = np.reshape(senses.actions, (len(senses.actions), -1))
            settings = self.planner.index.settings[:, None, amounts]
            return np.abs(settings - offered).sum(axis=-1).argmin(axis=1).tolist()
        names = senses.positions.actions_for(known, senses.action_names)
        places = {name: at for at, name in enumerate(names)}
        if missing := [action for action in known if action not in places]:
            raise ClasmError(f"The world lacks these actions of the model: {some(missing)}.")
        return [places[action] for action in known]


def _names_for(model: Model, senses: Senses) -> list[str]:
    """The world's sensors, under the model's names where it knows them by their positions."""
    own = {senses.positions.sensor(sensor.name): sensor.name for sensor in model.vocabulary.sensors}
    return [own.get(name, name) for name in senses.names]
