"""Made-up logs of the kinds that users bring: experts, legal moves, drift, layouts and noise."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import gymnasium
import numpy as np

import clasm
from clasm import Experience
from clasm.data.sensors import item_slices

Policy = Callable[[gymnasium.Env, np.random.Generator], int]
SWITCHES = 8


def walk(rows: np.ndarray, actions: np.ndarray, names: list[str]) -> Experience:
    return Experience.from_arrays(rows[:-1], actions, rows[1:], names=names)


def drifting(walks: int, steps: int, seed: int, episode: int | None = None) -> Experience:
    """Eight switches, each flipped by its action, beside numbers that wander by themselves."""
    rng, parts = np.random.default_rng(seed), []
    for _ in range(steps // (episode or steps)):
        actions = rng.integers(SWITCHES, size=episode or steps)
        flips = np.vstack([rng.integers(2, size=SWITCHES), np.eye(SWITCHES)[actions]])
        numbers = rng.normal(size=(len(flips), walks)).cumsum(axis=0)
        parts.append((np.hstack([flips.cumsum(axis=0) % 2, numbers]), actions))
    names = [*(f"switch{n}" for n in range(SWITCHES)), *(f"walk{n}" for n in range(walks))]
    return Experience.from_arrays(
        np.vstack([rows[:-1] for rows, _ in parts]),
        np.concatenate([actions for _, actions in parts]),
        np.vstack([rows[1:] for rows, _ in parts]),
        names=names,
    )


def layouts(episodes: int, seed: int, length: int = 100) -> Experience:
    """DoorKey-8x8, fully observed, in a new layout each episode. Names say nothing of places."""
    from minigrid.envs import DoorKeyEnv
    from minigrid.wrappers import FullyObsWrapper

    world, rng, steps = FullyObsWrapper(DoorKeyEnv(size=8)), np.random.default_rng(seed), []
    order = np.random.default_rng(0).permutation(8 * 8 * 3)
    for episode in range(episodes):
        was = world.reset(seed=int(rng.integers(2**31)))[0]["image"].ravel()[order]
        for action in rng.integers(7, size=length):
            seen, _, ended, *_ = world.step(action)
            steps.append((was, action, was := seen["image"].ravel()[order], episode))
            if ended:
                break
    before, actions, after, numbers = map(np.array, zip(*steps, strict=True))
    return Experience.from_arrays(before, actions, after, episodes=numbers)


def weather(steps: int, seed: int, habit: bool = True, lasting: float = 0.0) -> Experience:
    """Clouds bring rain. Out of habit, the umbrella is taken under clouds and only then."""
    rng, rows = np.random.default_rng(seed), np.zeros((steps + 1, 2), int)
    for step in range(steps):
        cloudy = rows[step, 0]
        rows[step + 1] = cloudy if rng.random() < lasting else rng.random() < 0.4, cloudy
    umbrella = rows[:-1, 0] if habit else rng.integers(2, size=steps)
    return walk(rows, np.where(umbrella, "umbrella", "hat"), ["cloudy", "rain"])


def at_random(world: gymnasium.Env, rng: np.random.Generator) -> int:
    return int(rng.integers(len(world.get_wrapper_attr("action_names"))))


def legal(world: gymnasium.Env, rng: np.random.Generator) -> int:
    """Any action that changes something."""
    inner = world.unwrapped
    if hasattr(inner, "operators"):
        allowed = [operator.needs <= inner.facts for operator in inner.operators.values()]
    else:
        allowed = inner.action_mask(inner.s)
    return int(rng.choice(np.flatnonzero(allowed)))


def expert(world: gymnasium.Env, rng: np.random.Generator) -> int:
    """The first step of a shortest way: to the fare's end, or to a tower and back to the table."""
    inner = world.unwrapped
    if not hasattr(inner, "operators"):
        return _taxi_ways()[inner.s]
    if inner.facts == getattr(inner, "aim", inner.facts):
        start = inner.facts
        for _ in range(30):
            inner.step(legal(world, rng))
        inner.aim, inner.facts = inner.facts, start
    ways, queue = {inner.facts: None}, deque([inner.facts])
    while inner.aim not in ways:
        facts = queue.popleft()
        for action, operator in enumerate(inner.operators.values()):
            then = facts - operator.deletes | operator.adds
            if operator.needs <= facts and then not in ways:
                ways[then] = action if ways[facts] is None else ways[facts]
                queue.append(then)
    return legal(world, rng) if ways[inner.aim] is None else ways[inner.aim]


@cache
def _taxi_ways() -> list[int]:
    table, values = clasm.make_world("taxi").unwrapped.P, np.zeros(500)
    _, then, reward, ended = np.array([[m[0] for m in table[s].values()] for s in table]).T
    for _ in range(50):
        worth = reward + (1 - ended) * values[then.astype(int)]
        values = worth.max(axis=0)
    return worth.argmax(axis=0).tolist()


def played(name: str, policy: Policy, steps: int, seed: int) -> Experience:
    """A built-in world's sensors, while a policy acts in it."""
    world, rng, rows = clasm.make_world(name), np.random.default_rng(seed), []
    was = world.reset(seed=seed)[0]
    for _ in range(steps):
        action = policy(world, rng)
        now, _, ended, stopped, _ = world.step(action)
        rows.append((was, world.get_wrapper_attr("action_names")[action], now))
        was = world.reset()[0] if ended or stopped else now
    names = world.get_wrapper_attr("sensor_names")
    return Experience.from_arrays(*map(np.array, zip(*rows, strict=True)), names=names)


def misread(steps: Experience, share: float, seed: int) -> Experience:
    """This share of each sensor's readings is some other of its values."""
    rng, before, after = np.random.default_rng(seed), steps.before.copy(), steps.after.copy()
    goes_on = np.flatnonzero(~steps.starts[1:])
    for sensor, place in zip(steps.senses, item_slices(steps.senses), strict=True):
        for side in (before, after):
            count, wrong = len(sensor.values), rng.random(len(steps)) < share
            shift = wrong * rng.integers(1, max(2, count), len(steps))
            values = np.eye(count)[(sensor.decode(side[:, place]) + shift) % count]
            side[:, place] = values[:, -len(sensor.items) :]
        before[goes_on + 1, place] = after[goes_on, place]
    return replace(steps, before=before, after=after, declared_starts=steps.starts)
