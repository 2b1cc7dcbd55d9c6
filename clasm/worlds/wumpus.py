"""The textbook Wumpus world: a 4x4 cave with pits, a wumpus and gold."""

from itertools import product
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

Cell = tuple[int, int]

SIZE = 4
CELLS = [(x, y) for x, y in product(range(1, SIZE + 1), repeat=2)]
ENTRANCE = CELLS[0]
AHEAD = ((1, 0), (0, 1), (-1, 0), (0, -1))
PIT_CHANCE = 0.2
MOST_STEPS = 200


class Cave(NamedTuple):
    pits: frozenset[Cell]
    wumpus: Cell
    gold: Cell

    def felt(self, cell: Cell) -> tuple[bool, bool]:
        """Breeze and stench."""
        near = {cell, *((cell[0] + x, cell[1] + y) for x, y in AHEAD)}
        return bool(near & self.pits - {cell}), self.wumpus in near


TEXTBOOK = Cave(frozenset({(3, 1), (3, 3), (4, 4)}), (1, 3), (2, 3))


class Wumpus(gymnasium.Env):
    """Observation: five percepts, cell, heading, has_gold and dead. Actions: six.

    Reward: 1000 for climbing out with the gold, -1000 for dying, -10 for the arrow, -1 a step.
    An episode ends on dying or climbing out, or after 200 steps. `anew` draws a cave for each.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    size = SIZE
    sensor_names = (
        "stench",
        "breeze",
        "glitter",
        "bump",
        "scream",
        "cell",
        "heading",
        "has_gold",
        "dead",
    )
    value_names = {  # noqa: RUF012
        "cell": (*(f"x{x}y{y}" for x, y in CELLS), "out"),
        "heading": ("east", "north", "west", "south"),
    }
    action_names = ("forward", "left", "right", "grab", "shoot", "climb")

    def __init__(self, anew: bool = False, render_mode: str | None = None) -> None:
        self.anew, self.render_mode = anew, render_mode
        self.observation_space = spaces.MultiDiscrete([2] * 5 + [len(CELLS) + 1, 4, 2, 2])
        self.action_space = spaces.Discrete(len(self.action_names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.cave = TEXTBOOK
        if self.anew:
            pits = frozenset(cell for cell in CELLS[1:] if self.np_random.random() < PIT_CHANCE)
            self.cave = Cave(pits, *(CELLS[at] for at in self.np_random.integers(1, len(CELLS), 2)))
        self.cell, self.heading, self.steps = ENTRANCE, 0, 0
        self.has_gold = self.dead = self.out = False
        self.alive = self.armed = True
        return self._sense(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        name, (across, up) = self.action_names[action], AHEAD[self.heading]
        line = [(self.cell[0] + n * across, self.cell[1] + n * up) for n in range(1, SIZE)]
        bump, shot = name == "forward" and line[0] not in CELLS, name == "shoot" and self.armed
        scream = shot and self.alive and self.cave.wumpus in line
        if name == "forward" and not bump:
            self.cell = line[0]
        self.heading = (self.heading + (name == "left") - (name == "right")) % 4
        self.has_gold |= name == "grab" and self.cell == self.cave.gold
        self.armed, self.alive = self.armed and not shot, self.alive and not scream
        self.dead = self.cell in self.cave.pits or (self.alive and self.cell == self.cave.wumpus)
        self.out = name == "climb" and self.cell == ENTRANCE
        self.steps += 1
        reward = 1000.0 * ((self.out and self.has_gold) - self.dead) - 10 * shot - 1
        return (
            self._sense(bump, scream),
            reward,
            self.dead or self.out,
            self.steps >= MOST_STEPS,
            {},
        )

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from clasm.worlds.pictures import draw_wumpus

        return draw_wumpus(self)

    def _sense(self, bump: bool = False, scream: bool = False) -> np.ndarray:
        breeze, stench = self.cave.felt(self.cell)
        glitter = self.cell == self.cave.gold and not self.has_gold
        cell = len(CELLS) if self.out else CELLS.index(self.cell)
        percepts = stench, breeze, glitter, bump, scream
        return np.array([*percepts, cell, self.heading, self.has_gold, self.dead])


def random_caves(**options: Any) -> Wumpus:
    return Wumpus(anew=True, **options)


random_caves.metadata = Wumpus.metadata  # type: ignore[attr-defined]
