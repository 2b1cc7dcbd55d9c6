"""A player among random walls, on a grid of any size."""

from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

MOVES = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}
WALL_CHANCE = 0.25
LAYOUT_STEPS = 20


class Walls(gymnasium.Env):
    """Observation: `wall[x,y]` and `player[x,y]`. Actions: four moves. Reward: none.

    A wall or the grid's edge blocks a move. A layout lasts for one episode of 20 steps.
    """

    action_names = tuple(MOVES)

    def __init__(self, size: int = 8) -> None:
        cells = product(("wall", "player"), range(size), range(size))
        self.size, self.sensor_names = size, tuple(f"{kind}[{x},{y}]" for kind, x, y in cells)
        self.observation_space = spaces.MultiBinary(2 * size * size)
        self.action_space = spaces.Discrete(len(MOVES))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.walls = self.np_random.random((self.size, self.size)) < WALL_CHANCE
        self.player, self.steps = tuple(self.np_random.integers(self.size, size=2)), 0
        self.walls[self.player] = False
        return self._sense(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        ahead = tuple(np.add(self.player, MOVES[self.action_names[action]]).clip(0, self.size - 1))
        self.player, self.steps = self.player if self.walls[ahead] else ahead, self.steps + 1
        return self._sense(), 0.0, False, self.steps == LAYOUT_STEPS, {}

    def _sense(self) -> np.ndarray:
        player = np.zeros_like(self.walls)
        player[self.player] = True
        return np.append(self.walls, player).astype(np.int8)
