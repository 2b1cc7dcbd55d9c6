"""The neural schema mechanism at scale

Ten microworld logs of 60,000 steps; the moves are judged on 20,000 steps of a new walk. The cost of
a cycle is taken over 500 steps, as the network of the first log grows. A drive makes desirability
flow, over twelve sweeps. Links are context and result links.
"""

import logging
import time

import numpy as np

import clasm
from clasm.core.vocabulary import Vocabulary
from clasm.report.landmarks import landmarks
from clasm.report.style import panels, save_figure
from experiments.common import (
    FIGURES,
    OTHER_WALK,
    curves,
    in_parallel,
    interval,
    seeds,
    sized,
    timed,
    write_report,
)

MOST_NODES = sized(10_000)


def moves(seed: int) -> int:
    logging.disable()
    model = clasm.NeuralSchemas().fit(clasm.record("microworld", sized(60_000), seed=seed)).model_
    found = landmarks(model, clasm.record("microworld", sized(20_000), seed=seed + OTHER_WALK))
    return found["hand moves"][0] + found["glance moves"][0]


def costs(name: str, drives: dict[str, float]) -> list[dict]:
    # A low bar for spinoffs lets the network grow past its usual size.
    learner = clasm.NeuralSchemas(drives=drives, evidence=5)
    walk, rows = clasm.record("microworld", 60_000), []
    mechanism = learner.mechanism(Vocabulary(walk.sensors, walk.action_names))
    for first in range(0, len(walk), 500):
        mechanism.learn(walk[first : first + 500])
        nodes = len(mechanism.nodes.activation)
        if not len(mechanism.network.slots):
            continue
        if not rows or nodes > 1.3 * rows[-1]["nodes"] or nodes > MOST_NODES:
            spare = ((0, 0), (0, mechanism.width - len(walk.items)))
            steps = np.pad(walk.after[:500], spare, constant_values=-1), walk.actions[:500].tolist()
            cycles = map(mechanism.perceive, *steps, strict=True)
            cost = timed(list, cycles, clock=time.process_time)[1] / 500 * 1e6
            links = mechanism.network.links()
            rows.append(
                {
                    "learner": name,
                    "nodes": nodes,
                    "links": links,
                    "µs a cycle": cost,
                    "ns a link": 1000 * cost / links,
                }
            )
        if nodes > MOST_NODES:
            break
    return rows


def main() -> None:
    logging.disable()
    rows = costs("no drives", {}) + costs("one drive", {"taste1": 1})
    figure, (ax,) = panels(1, 1, 5, 3.5)
    curves(ax, rows, "nodes", "µs a cycle")
    ax.set(xscale="log", yscale="log")
    ax.legend(frameon=False)
    save_figure(figure, FIGURES / "neural_scale.png")
    found = in_parallel(moves, [(seed,) for seed in seeds(10)])
    write_report(
        f"Moves found, of 48: {interval(found)}, at least {min(found)}.",
        rows,
        "![](neural_scale.png)",
    )


if __name__ == "__main__":
    main()
