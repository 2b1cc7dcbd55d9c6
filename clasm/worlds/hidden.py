"""Worlds with a hidden state, given by their tables."""

from functools import cache
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from clasm.worlds.pomdp import Pomdp


class HiddenWorld(gymnasium.Env):
    """Observation: `obs`. Actions and reward: the tables'. An absorbing state ends it.

    The tables define no first observation, so it is drawn as if the first action had stayed put.
    """

    sensor_names = ("obs",)

    def __init__(self, tables: Pomdp) -> None:
        self.tables = tables
        self.action_names, self.state_names = tables.actions, tables.states
        self.value_names = {"obs": tables.observations}
        self.observation_space = spaces.Discrete(len(tables.observations))
        self.action_space = spaces.Discrete(len(tables.actions))
        shape = (*tables.transitions.shape, len(tables.observations))
        self._moves = tables.transitions.cumsum(axis=-1)
        self._sights = np.broadcast_to(tables.emissions.cumsum(axis=-1), shape)
        stays = np.diagonal(tables.transitions, axis1=1, axis2=2).min(axis=0) == 1
        # Where no state is ever left, the state is a fixed fact to find out, and no end.
        self._ends = (stays & ~stays.all()).tolist()
        self._reward = cache(tables.reward)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self._draw(self.tables.start.cumsum())
        return self._draw(self._sights[0, self.state, self.state]), {"state": self.state}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        was, self.state = self.state, self._draw(self._moves[action, self.state])
        seen = self._draw(self._sights[action, was, self.state])
        reward = self._reward(int(action), was, self.state, seen)
        return seen, reward, self._ends[self.state], False, {"state": self.state}

    def _draw(self, cumulative: np.ndarray) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], "right"))


def flip() -> HiddenWorld:
    """`l` and `r` go to the left and the right state, and give 1 if that was a change."""
    transitions = np.array([[[1, 0], [1, 0]], [[0, 1], [0, 1]], np.eye(2)])
    return _binary(
        ("left", "right"), ("l", "r", "u"), transitions, np.tile(1 - np.eye(2), (3, 1, 1))
    )


def float_reset(modified: bool = False) -> HiddenWorld:
    """`f` drifts along five states. `r` jumps to the last, and gives 1 if it was there already."""
    line, states = np.eye(5), np.arange(5)
    drift = (line[np.maximum(states - 1, 0)] + line[np.minimum(states + 1, 4)]) / 2
    if modified:
        drift[3:] = line[2:4]
    gives_one = np.zeros((2, 5, 5))
    gives_one[1, 4] = 1
    return _binary(tuple("01234"), ("f", "r"), np.array([drift, line[[4] * 5]]), gives_one)


def modified_float_reset() -> HiddenWorld:
    """The same, but `f` always goes left from the last two states."""
    return float_reset(modified=True)


def _binary(
    states: tuple[str, ...],
    actions: tuple[str, ...],
    transitions: np.ndarray,
    gives_one: np.ndarray,
) -> HiddenWorld:
    start, emissions = (
        np.full(len(states), 1 / len(states)),
        np.stack([1 - gives_one, gives_one], -1),
    )
    return HiddenWorld(Pomdp(states, actions, ("0", "1"), start, transitions, emissions))
