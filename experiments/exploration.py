"""Three ways of exploring the playroom

Error is the share of steps with a mistake outside the noisy screen, over 3,000 steps from uniformly
random states, so that rare events count as much as common ones. One-level CLASM is fitted to each
prefix of the agent's steps. "Plain walk" takes no composite actions; the other three do. Medians of
five seeds; the bands run from the best seed to the worst.
"""

import logging

import numpy as np

import clasm
from clasm.agent.running import explored
from clasm.report.style import panels, save_figure
from clasm.worlds.playroom import Playroom
from experiments.common import FIGURES, SEEDS, curves, grouped, sized, write_report

STEPS = tuple(map(sized, (250, 500, 1000, 2000, 4000, 8000, 16_000)))


def everywhere(steps: int = 3000) -> clasm.Experience:
    world, before, after = Playroom(), [], []
    world.reset(seed=0)
    world.observation_space.seed(0)
    actions = np.random.default_rng(0).integers(5, size=steps)
    for action in actions:
        before.append(world.observation_space.sample())
        world.sensed = before[-1].copy()
        after.append(world.step(action)[0])
    taken = np.array(world.action_names)[actions]
    return clasm.Experience.from_arrays(before, taken, after, names=world.sensor_names)


def error(seen: clasm.Experience, test: clasm.Experience) -> float:
    predicted = clasm.CLASM(levels=1).fit(seen).model_.predict(test).drop(columns="screen")
    truth = [test.column(name).codes[1] for name in predicted]
    return float((predicted.to_numpy() != np.transpose(truth)).any(axis=1).mean())


def main() -> None:
    logging.disable()
    test, rows = everywhere(), []
    for seed in SEEDS:
        walks = {"plain walk": clasm.record("playroom", STEPS[-1], seed=seed)}
        for how in ("random", "drescher", "curious"):
            walks[how] = explored("playroom", clasm.CLASM(seed=seed), how, STEPS[-1], seed)
        for steps in STEPS:
            rows += [
                {"steps": steps, "way": way, "error": error(w[:steps], test)}
                for way, w in walks.items()
            ]
    figure, (ax,) = panels(1, 1, 5.5, 3.6)
    curves(ax, rows, "steps", "error", by="way")
    ax.set_xscale("log")
    ax.legend(frameon=False)
    save_figure(figure, FIGURES / "exploration.png")
    table: dict[int, dict] = {}
    for row in grouped(rows, "steps", "way"):
        table.setdefault(row["steps"], {"steps": row["steps"]})[row["way"]] = row["error"]
    write_report(list(table.values()), "![](exploration.png)")


if __name__ == "__main__":
    main()
