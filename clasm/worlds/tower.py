"""A world for levels: each floor can be studied only by an agent that can climb those below."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from clasm.base.errors import ClasmError

EPISODE = 200  # steps


class Tower(gymnasium.Env):
    """Observation: floor. Actions: the keys, and up. Reward: none. It ends at the top.

    Each floor has a code of `length` keys, drawn from `seed` once and for all. Pressed in a row,
    they free an unseen latch. `up` then climbs a floor, and otherwise drops to the ground.
    """

    sensor_names = ("floor",)
    state_names = ("shut", "free")

    def __init__(self, floors: int = 6, keys: int = 4, length: int = 3, seed: int = 0) -> None:
        if min(floors, keys, length) < 1 or seed < 0:
            raise ClasmError("floors, keys and length must be at least 1, and seed at least 0.")
        self.codes = np.random.default_rng(seed).integers(keys, size=(floors, length)).tolist()
        self.action_names = (*(f"key{key + 1}" for key in range(keys)), "up")
        self.observation_space = spaces.Discrete(floors + 1)
        self.action_space = spaces.Discrete(keys + 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.steps = 0
        self._enter(0)
        return 0, {"state": 0}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self.steps += 1
        if self.action_names[action] == "up":
            self._enter(self.floor + 1 if self.free else 0)
        else:
            self.pressed.append(int(action))
            code = self.codes[self.floor]
            self.free |= self.pressed[-len(code) :] == code
        top = self.floor == len(self.codes)
        return self.floor, 0.0, top, self.steps >= EPISODE and not top, {"state": int(self.free)}

    def _enter(self, floor: int) -> None:
        self.floor, self.free, self.pressed = floor, False, list[int]()
