"""Gymnasium's Taxi, with its state decoded into four sensors."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

STANDS = ("red", "green", "yellow", "blue")


class Taxi(gymnasium.ObservationWrapper):
    """Observation: row, column, passenger, destination. Actions, reward and ends: Taxi-v4's."""

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012
    sensor_names = ("row", "column", "passenger", "destination")
    value_names = {"passenger": (*STANDS, "aboard"), "destination": STANDS}  # noqa: RUF012
    action_names = ("south", "north", "east", "west", "pickup", "dropoff")

    def __init__(self, **options: Any) -> None:
        super().__init__(gymnasium.make("Taxi-v4", disable_env_checker=True, **options))
        self.observation_space = spaces.MultiDiscrete([5, 5, 5, 4])
        self._decode = self.get_wrapper_attr("decode")

    def observation(self, observation: int) -> np.ndarray:
        return np.array(list(self._decode(observation)))
