"""A made-up world of any width, for timing."""

import gymnasium
import numpy as np

SWITCHES = 8


class Panel(gymnasium.Env):
    """Each action toggles a switch, and sets its lamps to a conjunction of three switches.

    Every twentieth lamp has a loose wire, and fails to light one time in five.
    """

    def __init__(self, items: int) -> None:
        self.observation_space = gymnasium.spaces.MultiBinary(items)
        self.action_space = gymnasium.spaces.Discrete(SWITCHES)
        rng, lamps = np.random.default_rng(items), np.arange(SWITCHES, items)
        owners = rng.integers(SWITCHES, size=len(lamps))
        wiring = np.vstack([lamps, rng.integers(SWITCHES, size=(3, len(lamps)))])
        self.wiring = [tuple(wiring[:, owners == action]) for action in range(SWITCHES)]
        self.loose = [lamps[::20][owners[::20] == action] for action in range(SWITCHES)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.on = np.zeros(self.observation_space.n, np.int8)
        return self.on, {}

    def step(self, action):
        (lamps, a, b, c), loose = self.wiring[action], self.loose[action]
        self.on[lamps] = self.on[a] & self.on[b] & ~self.on[c]
        self.on[loose] &= self.np_random.random(len(loose)) > 0.2
        self.on[action] ^= 1
        return self.on, 0.0, False, False, {}
