"""Acting after a random walk

Default CLASM learns from a random walk, and `Agent(reward=True)` then acts on fresh episodes
without a learner. "Counts" is value iteration on as many random steps, in which an untried move is
shunned; for CartPole each sensor has six equally full ranges. Cells are means over ten seeds, with
95% intervals. An episode without a limit of its own is cut at 200 steps.

Name a folder of .POMDP files to add tiger (reward a step), and heavenhell_1 and tmaze5 (the share
of arms that were right): `python -m experiments.control FOLDER`.
"""

import logging
import sys
from pathlib import Path

import numpy as np

import clasm
from clasm.agent.running import run
from experiments.common import OTHER_WALK, QUICK, in_parallel, interval, seeds, sized, write_report
from experiments.tabular import Counts

# The steps of the walk, the episodes to score on, and the target.
WORLDS = {
    "gym:CliffWalking-v1": (30_000, 5, -13),
    "gym:FrozenLake-v1": (30_000, 300, 0.7),
    "gym:Blackjack-v1": (100_000, 5000, -0.07),
    "gym:Taxi-v4": (200_000, 150, 7),
    "gym:CartPole-v1": (30_000, 6, 475),
}
HIDDEN = {"tiger.pomdp": 0.8, "heavenhell_1.pomdp": 0.95, "tmaze5.POMDP": 0.95}
SHUNNED, PATIENCE = -1000, 200


def scored(agent, env, episodes: int, seed: int) -> float:
    patience = env.spec.max_episode_steps or PATIENCE
    outcome = run(agent, env, sys.maxsize, seed + OTHER_WALK, patience, episodes=episodes)
    return float(np.mean(outcome.returns))


def after_a_walk(world: str, seed: int) -> tuple[float, float]:
    logging.disable()
    (steps, episodes, _), env = WORLDS[world], clasm.make_world(world)
    steps, episodes = sized(steps), 2 if QUICK else episodes
    walk, edges = clasm.record(env, steps, seed=seed), None
    model = clasm.CLASM(seed=seed, threads=1).fit(walk).model_
    if model.vocabulary.numbers:
        readings = [walk.numbers(sensor.name)[0] for sensor in walk.senses]
        edges = np.quantile(readings, np.arange(1, 6) / 6, axis=1)
    table = Counts(env, seed, 1, SHUNNED, edges)
    table.walking = True
    run(table, env, steps, seed)
    table.walking, table.frozen = False, True
    agents = clasm.Agent(env, model, reward=True, seed=seed), table
    return tuple(scored(agent, env, episodes, seed) for agent in agents)


def with_hidden_state(file: Path, seed: int) -> float:
    logging.disable()
    env = clasm.make_world(str(file))
    model = clasm.CLASM(seed=seed, threads=1).fit(clasm.record(env, 30_000, seed=seed)).model_
    agent = clasm.Agent(env, model, reward=True, seed=seed)
    run(agent, env, 10_000 if "tiger" in file.name else 1000, seed + OTHER_WALK)
    rewards = agent.experience.rewards
    return (
        rewards.mean()
        if "tiger" in file.name
        else (rewards > 0).sum() / max(1, rewards.astype(bool).sum())
    )


def main() -> None:
    rows = []
    for world, (steps, _, target) in WORLDS.items():
        ours, theirs = zip(*in_parallel(after_a_walk, [(world, s) for s in seeds(10)]), strict=True)
        row = {"world": world, "steps": sized(steps), "target": target, "clasm": interval(ours)}
        rows.append(row | {"worst seed": min(ours), "counts": interval(theirs)})
        print(rows[-1], file=sys.stderr)
    for name, target in HIDDEN.items() if sys.argv[1:] else ():
        ours = in_parallel(with_hidden_state, [(Path(sys.argv[1], name), s) for s in seeds(10)])
        row = {"world": name, "steps": 30_000, "target": target, "clasm": interval(ours)}
        rows.append(row | {"worst seed": min(ours)})
    write_report(rows)


if __name__ == "__main__":
    main()
