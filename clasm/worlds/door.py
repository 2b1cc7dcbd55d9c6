"""The paper's running example: a door whose lock cannot be seen."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

LOCK_CHANCE = 1 / 100
RELOCK_CHANCE = 1 / 25  # so that a random walk finds the door locked about half the time


class Door(gymnasium.Env):
    """Observation: at_door, open. Actions: approach, leave, try. Reward: none. It never ends.

    A door that was tried, from close by and while unlocked, is open for one step.
    """

    sensor_names: tuple[str, ...] = ("at_door", "open")
    action_names: tuple[str, ...] = ("approach", "leave", "try")
    state_names = ("locked", "unlocked")

    def __init__(self) -> None:
        self.observation_space = spaces.MultiBinary(len(self.sensor_names))
        self.action_space = spaces.Discrete(len(self.action_names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.near, self.unlocked = False, bool(self.np_random.integers(2))
        return np.zeros(len(self.sensor_names), np.int8), {"state": int(self.unlocked)}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        name = self.action_names[action]
        opened = name == "try" and self.near and self.unlocked
        self.near = name == "approach" or (self.near and name != "leave")
        self._turn_lock(name)
        sensed = np.array(self._sensed(opened), np.int8)
        return sensed, 0.0, False, False, {"state": int(self.unlocked)}

    def _turn_lock(self, name: str) -> None:
        self.unlocked ^= bool(self.np_random.random() < LOCK_CHANCE)

    def _sensed(self, opened: bool) -> list[bool]:
        return [self.near, opened]


class LockedDoor(Door):
    """The door, with a key. Observation: also has_key. Actions: also take and turn.

    `take` picks the key up, away from the door. `turn` uses it up at the door, and unlocks that.
    The lock falls shut by itself, and nothing else opens it.
    """

    sensor_names = (*Door.sensor_names, "has_key")
    action_names = (*Door.action_names, "take", "turn")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        sensed, _ = super().reset(seed=seed)
        self.has_key = self.unlocked = False
        return sensed, {"state": 0}

    def _turn_lock(self, name: str) -> None:
        turned = name == "turn" and self.near and self.has_key
        self.has_key = (self.has_key or (name == "take" and not self.near)) and not turned
        self.unlocked = turned or (self.unlocked and self.np_random.random() >= RELOCK_CHANCE)

    def _sensed(self, opened: bool) -> list[bool]:
        return [self.near, opened, self.has_key]
