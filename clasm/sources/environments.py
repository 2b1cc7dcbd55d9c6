"""Recording experience from a Gymnasium environment."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from clasm.base.errors import ClasmError, check_limit
from clasm.data.amounts import amounts_of
from clasm.data.columns import transposed
from clasm.data.experience import TRUE_STATE, Experience, outcomes_from
from clasm.data.positions import Positions
from clasm.data.sensors import Column
from clasm.sources.spaces import allowed_actions, carries_amounts, list_actions, observation_parts
from clasm.worlds import make_world
from clasm.worlds.names import known_names


class Brought(NamedTuple):
    """What a step gave beside its observation."""

    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


AT_REST = Brought()
MASK = "action_mask"
GATHERED = ("hidden", "actions", "amounts", "rows", "outcomes")  # beside the readings


class Senses:
    """An environment's sensors and actions.

    An environment may name them in `sensor_names`, `value_names` and `action_names`. One with
    `state_names` reports its hidden state in `info["state"]`, which only figures use.
    """

    def __init__(self, env: gymnasium.Env, spec: Any = None) -> None:
        if isinstance(env, gymnasium.vector.VectorEnv):
            raise ClasmError("This is a vector environment. Pass one that gymnasium.make gives.")
        known = known_names(env, spec)

        def declared(name: str, default: Any) -> Any:
            own = env.has_wrapper_attr(name)
            return env.get_wrapper_attr(name) if own else known.get(name, default)

        def fitting(name: str, default: list[str]) -> list[str]:
            names = list(declared(name, default))  # a wrapper may have changed the space
            return names if len(names) == len(default) else default

        actions = list_actions(env.action_space)
        self.action_space, self.actions = env.action_space, list(actions.values())
        self.action_names = fitting("action_names", list(actions))
        self.parts = observation_parts(env.observation_space)
        if not self.parts:
            raise ClasmError(f"The observation has nothing to learn from: {env.observation_space}.")
        places = [name for part in self.parts for name in part.names()]
        self.names = fitting("sensor_names", places)
        self.value_names: dict[str, Sequence[str]] = declared("value_names", {})
        self.positions = Positions(
            dict(zip(places, self.names, strict=True)),
            dict(zip(self.action_names, actions, strict=True)),
            self.value_names,
        )
        self.state_names = np.array(declared("state_names", ()), object)
        flags = [flag for part in self.parts for flag in part.categorical]
        self.categorical = {name for name, flag in zip(self.names, flags, strict=True) if flag}

    def read(self, observation: Any) -> list[np.ndarray]:
        return [part.pick(observation) for part in self.parts]

    def allowed(self, info: dict[str, Any]) -> np.ndarray:
        """Whether `info["action_mask"]` allows each action."""
        if MASK not in info:
            raise ClasmError('The world gives no info["action_mask"].')
        allowed = allowed_actions(self.action_space, info[MASK])
        if len(allowed) != len(self.actions) or not allowed.any():
            count = f"{allowed.sum()} of {len(allowed)}"
            raise ClasmError(f"The mask allows {count} actions; the world has {len(self.actions)}.")
        return allowed

    def columns(self, readings: Sequence[Sequence[np.ndarray]]) -> list[Column]:
        tables = [np.array(part).reshape(len(readings), -1) for part in zip(*readings, strict=True)]
        cells = (cell for table in tables for cell in transposed(table))
        columns = map(Column.of_numbers, self.names, cells, strict=True)
        return [self.named(column) for column in columns]

    def named(self, column: Column) -> Column:
        names = np.array(self.value_names.get(column.name, ()), object)
        if not len(names) or not np.isin(column.labels, np.arange(len(names))).all():
            return column  # a wrapper may have changed the values
        return Column(column.name, names[column.labels.astype(int)], column.codes)


class Recorder:
    """Gathers the steps taken in an environment."""

    def __init__(self, env: gymnasium.Env) -> None:
        self.senses = Senses(env)
        self.readings: list[list[np.ndarray]] = []
        self.hidden: list[int] = []
        self.actions: list[int] = []
        self.amounts: list[np.ndarray] = []  # in a Box
        self.rows: list[int] = []  # the reading after each step
        self.outcomes: list[Brought] = []

    def start(self, observation: Any, info: dict[str, Any]) -> None:
        """Take an episode's first observation."""
        self.readings.append(self.senses.read(observation))
        self.hidden.append(info.get("state", -1))

    def step(
        self,
        action: int,
        observation: Any,
        info: dict[str, Any],
        brought: Brought,
        amounts: Any = None,
    ) -> None:
        """`amounts` is what was sent to a Box, if that is not the listed action."""
        if carries_amounts(self.senses.action_space):
            self.amounts.append(
                np.ravel(self.senses.actions[action] if amounts is None else amounts)
            )
        self.outcomes.append(brought)
        self.actions.append(action)
        self.rows.append(len(self.readings))
        self.start(observation, info)

    def saved(self) -> dict[str, np.ndarray]:
        """All that it has gathered, as arrays."""
        parts = {f"part{at}": own for at, own in enumerate(zip(*self.readings, strict=True))}
        lists = parts | {name: getattr(self, name) for name in GATHERED}
        return {name: np.array(own) for name, own in lists.items()}

    def restore(self, saved: Mapping[str, np.ndarray], steps: int) -> None:
        """Go on from the first `steps` of those that `saved` gave."""
        seen = saved["rows"][steps - 1] + 1
        parts = (own[:seen] for name, own in saved.items() if name not in GATHERED)
        self.readings, self.hidden = (
            list(map(list, zip(*parts, strict=True))),
            saved["hidden"][:seen].tolist(),
        )
        self.actions, self.rows = (saved[name][:steps].tolist() for name in ("actions", "rows"))
        self.amounts = list(saved["amounts"][:steps])
        self.outcomes = [Brought(*own) for own in saved["outcomes"][:steps].tolist()]

    def experience(self) -> Experience:
        if not self.actions:
            raise ClasmError("No step has been taken yet.")
        senses, after = self.senses, np.array(self.rows)
        taken = Column("action", np.array(senses.action_names, object), np.array(self.actions))
        knows = len(senses.state_names)
        truth = [Column(TRUE_STATE, senses.state_names, np.array(self.hidden))] if knows else []
        reward, end, limit = np.array(self.outcomes, float).T
        steps = Experience.from_columns(
            senses.columns(self.readings),
            np.stack([after - 1, after]),
            taken,
            np.diff(after, prepend=-1) > 1,
            senses.categorical,
            truth,
            outcomes=outcomes_from(len(after), senses.names, reward=reward, end=end, limit=limit),
            amounts=amounts_of(np.array(self.amounts)) if self.amounts else (),
        )
        return replace(steps, positions=senses.positions)


def record(
    world: str | gymnasium.Env, steps: int = 10_000, *, seed: int = 0, masked: bool = False
) -> Experience:
    """Take uniformly random actions in a world, resetting it whenever an episode ends.

    masked: take only actions that `info["action_mask"]` allows.
    """
    if isinstance(world, str):
        with closing(make_world(world)) as env:
            return record(env, steps, seed=seed, masked=masked)
    if steps < 1 or seed < 0:
        raise ClasmError("steps must be at least 1, and seed at least 0.")
    check_limit("steps", steps)
    recorder = Recorder(world)
    check_limit("steps times items", steps * len(recorder.senses.names), "Use fewer steps.")
    box: Any = world.action_space
    choices, drawn = recorder.senses.actions, carries_amounts(box)
    # The world seeds itself with `seed`; the actions must not echo its draws.
    rng = np.random.default_rng([seed, 1])
    observation, info = world.reset(seed=seed)
    recorder.start(observation, info)
    for step, action in enumerate(rng.integers(len(choices), size=steps).tolist(), start=1):
        if masked:
            action = int(rng.choice(np.flatnonzero(recorder.senses.allowed(info))))
        sent = rng.uniform(box.low, box.high).astype(box.dtype) if drawn else choices[action]
        observation, reward, terminated, truncated, info = world.step(sent)
        recorder.step(
            action, observation, info, Brought(float(reward), terminated, truncated), sent
        )
        if (terminated or truncated) and step < steps:
            observation, info = world.reset()
            recorder.start(observation, info)
    return recorder.experience()
