"""Mazes with a sign

The first cell's sign says which way pays at the far end of a corridor. The error is the share of
wrong rewards there, in 200 fresh episodes after 400. Default settings, one thread and five seeds.
Times are processor seconds.
"""

import logging

import numpy as np

import clasm
from experiments.common import OTHER_WALK, QUICK, SEEDS, write_report
from experiments.rooms import fitted, summary

MAZES = [(50, {}), (50, {"numbered": True}), (10, {"constant": 200}), (10, {"random": 200})]


def maze(
    corridor: int, episodes: int, seed: int, *, numbered=False, constant=0, random=0
) -> clasm.Experience:
    """With `numbered`, the corridor's cells can be told apart. The others add useless sensors."""
    rng, ways = np.random.default_rng(seed), ["left", "right"]
    places = [f"hall {at}" if numbered else "hall" for at in range(corridor)]
    places = ["start", *places, "fork", "out"]
    cells = np.zeros((episodes, len(places), 2 + constant + random), object)
    cells[..., 0], cells[..., 1], cells[:, 0, 1] = places, "none", rng.choice(ways, episodes)
    cells[..., 2 + constant :] = rng.integers(2, size=(episodes, len(places), random))
    actions = rng.choice(ways, (episodes, len(places) - 1))
    ends = cells[:, :-1, 0] == "fork"
    before, after = (np.concatenate(side) for side in (cells[:, :-1], cells[:, 1:]))
    rewards = ends & (actions == cells[:, :1, 1])
    return clasm.Experience.from_arrays(
        before, actions.ravel(), after, rewards=1 * rewards.ravel(), terminated=ends.ravel()
    )


def wrong_rewards(model: clasm.Model, fresh: clasm.Experience) -> float:
    return float((model.predict(fresh)["reward"] != fresh.rewards)[fresh.terminated].mean())


def in_maze(corridor: int, options: dict, seed: int) -> tuple[float, int, float]:
    model, seconds = fitted(maze(corridor, 40 if QUICK else 400, seed, **options), seed)
    fresh = maze(corridor, 200, seed + OTHER_WALK, **options)
    return wrong_rewards(model, fresh), len(model.synthetic_items), seconds


def main() -> None:
    logging.disable()
    fitted(maze(3, 40, 0), 0)  # compile before timing
    table = []
    for corridor, options in MAZES:
        name = ", ".join([f"corridor of {corridor}", *(f"{k}={v}" for k, v in options.items())])
        table.append(summary(name, "CLASM", [in_maze(corridor, options, seed) for seed in SEEDS]))
    write_report(table)


if __name__ == "__main__":
    main()
