"""Learning as it goes

Steps until an agent, exploration included, is 90% of the way from a random agent's return to the
best: the start of the first such episode that opens ten (fifty on FrozenLake) with such a mean.
Medians of ten seeds; a seed that does not get there counts as the limit. clasm is
`Agent(env, learner=CLASM(), reward=True)`. Q-learning and R-max are tuned for each world on three
other seeds, over the grids in the script. Episodes are cut at 200 steps. On MountainCar the figure
is the step at which the flag is first reached.
"""

import logging
import sys
from functools import partial
from itertools import product

import gymnasium
import numpy as np

import clasm
from clasm.agent.running import run
from experiments.common import OTHER_WALK, QUICK, in_parallel, seeds, write_report
from experiments.tabular import Counts, QLearning

# The best mean return, the greatest reward, the episodes in a run, and the limit of steps.
WORLDS = {
    "taxi": (7.9, 20, 10, 12_000),
    "wumpus": (988, 1000, 10, 8000),
    "doorkey": (0.96, 1, 10, 8000),
    "gym:CliffWalking-v1": (-13, 0, 10, 1500),
    "gym:FrozenLake-v1": (0.74, 1, 50, 10_000),
}
PATIENCE, TUNING_SEEDS = 200, (101, 102, 103)


def ours(env: gymnasium.Env, seed: int) -> clasm.Agent:
    return clasm.Agent(env, learner=clasm.CLASM(seed=seed, threads=1), reward=True, seed=seed)


def steps_needed(world: str, make, bar: float, seed: int, limit: int) -> int:
    logging.disable()
    env, starts, returns, window = clasm.make_world(world), [0], [], WORLDS[world][2]
    agent = make(env, seed)
    while starts[max(0, len(returns) - window + 1)] < limit and starts[-1] < 2 * limit:
        outcome = run(agent, env, PATIENCE, seed * OTHER_WALK + len(returns), PATIENCE, episodes=1)
        starts.append(starts[-1] + outcome.steps)
        returns += outcome.returns
        if len(returns) >= window and min(returns[-window], np.mean(returns[-window:])) >= bar:
            return starts[-window - 1]
    return limit


def tuned(world: str, makers: list[partial], bar: float, limit: int) -> partial:
    """A setting is dropped as soon as it has used more steps than the best so far."""
    best, least = makers[0], limit * len(TUNING_SEEDS)
    for make in [] if QUICK else makers:
        total = 0
        for seed in TUNING_SEEDS:
            total += steps_needed(world, make, bar, seed, min(limit, max(0, least - total)))
        best, least = (make, total) if total < least else (best, least)
    return best


def compared(world: str) -> dict:
    optimal, greatest, _, limit = WORLDS[world]
    env, limit = clasm.make_world(world), 100 if QUICK else limit
    aimless = QLearning(env, 0, rate=0, start=0, whim=0, discount=0)  # every choice is a tie
    chance = np.mean(run(aimless, env, 2 * limit + PATIENCE, patience=PATIENCE).returns)
    bar, chancy = chance + 0.9 * (optimal - chance), "Lake" in world
    grids = {
        "Q-learning": [
            partial(QLearning, rate=rate, start=start, whim=whim, discount=0.99 if chancy else 0.95)
            for rate, start, whim in product(
                (0.1, 0.3) if chancy else (1.0,), {greatest, 0}, (0, 100)
            )
        ],
        "R-max": [
            partial(Counts, known=known, hope=greatest)
            for known in ((5, 10, 20) if chancy else (1, 2))
        ],
    }
    makers = {"clasm": ours} | {name: tuned(world, own, bar, limit) for name, own in grids.items()}
    row: dict = {"world": world, "90% return": bar}
    for name, make in makers.items():
        found = [steps_needed(world, make, bar, seed, limit) for seed in seeds(10)]
        row[name] = float(np.median(found))
        row[f"{name}: seeds there"] = sum(steps < limit for steps in found)
    row["share of the better"] = row["clasm"] / max(1, min(row["Q-learning"], row["R-max"]))
    print(row, file=sys.stderr)
    return row


def first_flag(seed: int) -> int:
    logging.disable()
    env, steps, limit = clasm.make_world("gym:MountainCar-v0"), 0, 200 if QUICK else 20_000
    agent = ours(env, seed)
    while steps < limit and not (steps and agent.experience.terminated.any()):
        steps += run(agent, env, PATIENCE, seed * OTHER_WALK + steps, episodes=1).steps
    return steps


def main() -> None:
    rows = in_parallel(compared, [(world,) for world in WORLDS])
    flags = in_parallel(first_flag, [(seed,) for seed in seeds(10)])
    write_report(
        rows, [{"world": "MountainCar", "median": np.median(flags), "worst seed": max(flags)}]
    )


if __name__ == "__main__":
    main()
