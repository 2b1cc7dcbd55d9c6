"""MiniGrid's DoorKey-5x5, fully observed, in one layout."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from clasm.base.errors import ClasmError

SIZE = 5
LAYOUT = 0  # the seed of every episode
CELLS = tuple(f"x{x}y{y}" for x in range(SIZE) for y in range(SIZE))


class DoorKey(gymnasium.ObservationWrapper):
    """Observation: cell, heading, key, door. Actions, reward and ends: MiniGrid's."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    sensor_names = ("cell", "heading", "key", "door")
    value_names = {  # noqa: RUF012
        "cell": CELLS,
        "heading": ("east", "south", "west", "north"),
        "key": (*CELLS, "held"),
        "door": ("open", "shut", "locked"),
    }
    action_names = ("left", "right", "forward", "pickup", "drop", "toggle", "done")

    def __init__(self, **options: Any) -> None:
        try:
            from minigrid.envs import DoorKeyEnv
        except ImportError as error:
            raise ClasmError(
                'doorkey needs the minigrid extra: pip install ".[minigrid]"'
            ) from error
        super().__init__(DoorKeyEnv(size=SIZE, **options))
        self.observation_space = spaces.MultiDiscrete([len(v) for v in self.value_names.values()])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        result = super().reset(seed=LAYOUT, options=options)
        gymnasium.Env.reset(self.env, seed=seed)
        return result

    def observation(self, observation: Any) -> np.ndarray:
        world: Any = self.env
        things = {thing.type: (at, thing) for at, thing in enumerate(world.grid.grid) if thing}
        key = (
            things["key"][0] % SIZE * SIZE + things["key"][0] // SIZE
            if "key" in things
            else len(CELLS)
        )
        x, y = world.agent_pos
        return np.array([x * SIZE + y, world.agent_dir, key, things["door"][1].encode()[2]])
