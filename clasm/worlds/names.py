"""The names that Gymnasium's and MiniGrid's manuals give to actions, sensors and values."""

from itertools import product
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

# Sensors, then actions, for each class of environment.
GYMNASIUM = {
    "BlackjackEnv": ("player_sum dealer_card usable_ace", "stick hit"),
    "CliffWalkingEnv": ("state", "up right down left"),
    "FrozenLakeEnv": ("state", "left down right up"),
    "TaxiEnv": ("state", "south north east west pickup dropoff"),
    "AcrobotEnv": (
        "cos_theta1 sin_theta1 cos_theta2 sin_theta2 theta1_velocity theta2_velocity",
        "negative_torque no_torque positive_torque",
    ),
    "CartPoleEnv": ("cart_position cart_velocity pole_angle pole_angular_velocity", "left right"),
    "MountainCarEnv": ("position velocity", "left coast right"),
}
NOT_CODES = ("RGB", "Symbolic", "DirectionObs")  # MiniGrid's wrappers that keep a key or a shape


def known_names(env: gymnasium.Env, spec: EnvSpec | None = None) -> dict[str, Any]:
    """`sensor_names`, `action_names` and `value_names`, unless a wrapper changes their meaning.

    `spec` stands in for the environment that a dataset was recorded in.
    """
    layers = [env]
    while isinstance(layers[-1], gymnasium.Wrapper):
        layers.append(layers[-1].env)
    homes = [f"{kind.__module__}:{kind.__name__}" for kind in type(layers[-1]).__mro__]
    names = _names([str(spec.entry_point)] if spec else homes, env)
    if any(isinstance(layer, gymnasium.ActionWrapper) for layer in layers):
        names.pop("action_names", None)
    if env.observation_space != layers[-1].observation_space:
        names.pop("sensor_names", None)
    if any(type(layer).__name__.startswith(NOT_CODES) for layer in layers):
        names.pop("value_names", None)
    return names


def _names(homes: list[str], env: gymnasium.Env) -> dict[str, Any]:
    for module, _, name in (home.partition(":") for home in homes):
        if module.startswith("gymnasium.") and name in GYMNASIUM:
            return dict(
                zip(("sensor_names", "action_names"), map(str.split, GYMNASIUM[name]), strict=True)
            )
        if module.startswith("minigrid."):
            return _minigrid(env.observation_space, env.action_space)
    return {}


def _minigrid(observations: spaces.Space, actions: spaces.Space) -> dict[str, Any]:
    try:
        from minigrid.core.actions import Actions
        from minigrid.core.constants import IDX_TO_COLOR, IDX_TO_OBJECT
    except ImportError:  # a dataset can be read without its environment
        return {}
    values: dict[str, tuple[str, ...]] = {"direction": ("east", "south", "west", "north")}
    stem, image = "state", observations
    if isinstance(observations, spaces.Dict):
        stem, image = "image", observations.spaces.get("image", observations)
    shape = getattr(image, "shape", None) or ()
    if shape[2:] == (3,):
        channels = enumerate(
            [n for _, n in sorted(t.items())] for t in (IDX_TO_OBJECT, IDX_TO_COLOR)
        )
        for (channel, names), x, y in product(channels, *map(range, shape[:2])):
            values[f"{stem}_{x}_{y}_{channel}"] = tuple(names)
    named = [action.name for action in Actions][: getattr(actions, "n", 0)]
    return {"action_names": named, "value_names": values}
