"""A world for testing curiosity: rare events far away, and noise close by."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

ROOMS = 7
CHANNELS = 6


class Playroom(gymnasium.Env):
    """Observation: room, screen, and a toy in each room but the first. Reward: none. It never ends.

    `forward` and `back` move along the rooms, and `home` returns to the first, so a random walk
    seldom gets far. `play` toggles the room's toy. `zap` puts a random channel on the screen.
    """

    sensor_names = ("room", "screen", *(f"toy{room}" for room in range(1, ROOMS)))
    action_names = ("forward", "back", "home", "play", "zap")

    def __init__(self) -> None:
        self.observation_space = spaces.MultiDiscrete([ROOMS, CHANNELS, *[2] * (ROOMS - 1)])
        self.action_space = spaces.Discrete(len(self.action_names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.sensed = np.zeros(len(self.sensor_names), np.int64)
        return self.sensed.copy(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        name, room = self.action_names[action], self.sensed[0]
        moves = {"forward": min(room + 1, ROOMS - 1), "back": max(room - 1, 0), "home": 0}
        self.sensed[0] = moves.get(name, room)
        if name == "play" and room:
            self.sensed[1 + room] ^= 1
        if name == "zap":
            self.sensed[1] = self.np_random.integers(CHANNELS)
        return self.sensed.copy(), 0.0, False, False, {}
