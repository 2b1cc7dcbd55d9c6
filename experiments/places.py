"""Schemas over places, beside the same learner with `no_families=["all"]` ("ground")

Default settings and one thread; medians of five seeds, with the worst seed where it says so. Errors
are for each fresh step, on another walk and other layouts unless it says "same walk". Fit times are
CPU seconds. DoorKey's episodes have at most 100 steps. The MinAtar games have their sticky actions
off, and two seeds; they need `pip install minatar`.
"""

import logging
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import gymnasium
import numpy as np
from minigrid.wrappers import FullyObsWrapper

import clasm
from clasm.worlds.walls import Walls
from experiments.common import OTHER_WALK, SEEDS, grouped, seeds, sized, timed, write_report
from experiments.microworld import overrated

LEARNERS = {"general": {}, "ground": {"no_families": ["all"]}}
GAMES = ("asterix", "breakout", "freeway", "seaquest", "space_invaders")


def fits(steps: clasm.Experience, seed: int) -> Iterator[tuple[clasm.Model, dict]]:
    for name, options in LEARNERS.items():
        learner = clasm.CLASM(seed=seed, threads=1, **options)
        model, seconds = timed(learner.fit, steps, clock=time.process_time)
        row = {"learner": name, "schemas": len(model.model_.schemas), "fit (s)": seconds}
        yield model.model_, row


def microworld(steps: int, seed: int) -> Iterator[dict]:
    walk = clasm.record("microworld", steps + sized(20_000), seed=seed)
    other = clasm.record("microworld", sized(20_000), seed=seed + OTHER_WALK)
    for model, row in fits(walk[:steps], seed):
        yield {"steps": steps, **row} | {
            "wrong items, same walk": model.score(walk[steps:]).wrong_items,
            "wrong items": model.score(other).wrong_items,
            "overrated %": overrated(model, other),
        }


def walls(steps: int) -> dict:
    models = [clasm.CLASM(seed=s).fit(clasm.record("walls", steps, seed=s)).model_ for s in SEEDS]
    row: dict = {"steps": steps, "most schemas": max(len(model.schemas) for model in models)}
    for size in (8, 32):
        fresh = clasm.record(Walls(size), sized(1000), seed=OTHER_WALK)
        wrong = [model.score(fresh).wrong_steps for model in models]
        row[f"exact seeds, {size}x{size}"] = wrong.count(0)
        row[f"worst wrong steps, {size}x{size}"] = max(wrong)
    return row


def whole_doorkey(size: int, seed: int) -> clasm.Experience:
    world = gymnasium.make(f"MiniGrid-DoorKey-{size}x{size}-v0", max_steps=100)
    return clasm.record(FullyObsWrapper(world), sized(1000), seed=seed)


def wrong_cells(model: clasm.Model, fresh: clasm.Experience) -> tuple[float, float]:
    """A cell is wrong if any of its channels is. The second figure is for no change."""
    predicted, wrong = model.predict(fresh), {}
    for name in (name for name in predicted if name.startswith("image")):
        column = fresh.column(name)
        before, after = np.array(column.texts())[column.codes]
        cell = name.rpartition("_")[0]
        guesses = np.stack([predicted[name].to_numpy().astype(str), before])
        wrong[cell] = wrong.get(cell, False) | (guesses != after)
    return tuple(np.sum(list(wrong.values()), axis=0).mean(axis=1))


def doorkey(seed: int) -> Iterator[dict]:
    model = clasm.CLASM(seed=seed).fit(whole_doorkey(8, seed)).model_
    for size in (8, 16):
        wrong, unchanged = wrong_cells(model, whole_doorkey(size, seed + OTHER_WALK))
        yield {"scored on": f"{size}x{size}", "schemas": len(model.schemas)} | {
            "wrong cells": wrong,
            "no change": unchanged,
        }


def game(name: str, steps: int, seed: int) -> clasm.Experience:
    from minatar import Environment

    world, rng = Environment(name, sticky_action_prob=0), np.random.default_rng(seed)
    world.seed(seed)
    world.reset()
    actions, before, after = rng.choice(world.minimal_action_set(), steps), [], []
    for action in actions:
        before.append(world.state().astype(int))
        _, ended = world.act(action)
        after.append(world.state().astype(int))
        if ended:
            world.reset()
    return clasm.Experience.from_arrays(before, actions, after)


def compared(name: str, record: partial, steps: int, seed: int) -> Iterator[dict]:
    fresh = record(sized(2000), seed=seed + OTHER_WALK)
    for model, row in fits(record(sized(steps), seed=seed), seed):
        score = model.score(fresh)
        yield {"world": name, "steps": steps, **row} | {
            "wrong items": score.wrong_items,
            "no change": score.no_change_wrong_items,
        }


def growth(size: int) -> dict:
    steps = clasm.record(Walls(size), sized(2000))
    seconds = min(next(fits(steps, 0))[1]["fit (s)"] for _ in range(2))
    return {"cells": size**2, "fit (s)": seconds, "ms a cell": 1000 * seconds / size**2}


def main() -> None:
    logging.disable()
    clasm.CLASM().fit(clasm.record("microworld", 500))  # compile before timing
    sizes = (sized(1000), sized(3000), sized(100_000))
    micro = [row for steps in sizes for seed in SEEDS for row in microworld(steps, seed)]
    egocentric = partial(clasm.record, "gym:MiniGrid-DoorKey-6x6-v0")
    others = [r for s in SEEDS for r in compared("egocentric DoorKey-6x6", egocentric, 10_000, s)]
    for name in GAMES if find_spec("minatar") else ():
        others += [r for s in seeds(2) for r in compared(name, partial(game, name), 5000, s)]
    write_report(
        "The microworld:",
        grouped(micro, "steps", "learner"),
        "The walls world, learned at 8x8:",
        [walls(steps) for steps in (50, 100, 200)],
        "Fully observed DoorKey, learned from 1,000 steps at 8x8:",
        grouped([row for seed in SEEDS for row in doorkey(seed)], "scored on"),
        "Views that move, and games:",
        grouped(others, "world", "steps", "learner"),
        "The cost of 2,000 steps of the walls world:",
        [growth(size) for size in (8, 16, 32)],
    )


if __name__ == "__main__":
    main()
