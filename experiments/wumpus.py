"""The neural schema mechanism in the Wumpus world

30,000 steps, with ten seeds in the fixed cave and five in random ones. A cell is the mean over the
seeds of the last 3,000 steps, with its 95% interval. The drives are +1 for having the gold, +1 for
being out with it, and -1 for being dead.
The CLASM agent has those same values, explores curiously, and learns one level. Q-learning is
tabular over whole observations and gets the drives as rewards (optimistic start, rate 0.2, discount
0.95, 5% random actions).
"""

import logging
from collections import defaultdict

import numpy as np
from matplotlib.image import imsave

import clasm
from clasm.agent.actor import Actor
from clasm.agent.running import run
from clasm.report.network import draw_network, draw_spotlight
from clasm.report.style import panels, save_figure
from clasm.worlds.wumpus import CELLS
from experiments.common import FIGURES, curves, in_parallel, interval, seeds, sized, write_report

DRIVES = {"has_gold": 1, "has_gold,cell=out": 1, "dead": -1}
STEPS = sized(30_000)
ABLATIONS = {
    "no broadcast": "broadcast",
    "no attention": "attention",
    "no delegation": "delegation",
}


class QLearning(Actor):
    def __init__(self, env, seed: int) -> None:
        super().__init__(env, seed)
        self.values = defaultdict(lambda: np.ones(env.action_space.n))

    def _begin(self, reading: list[np.ndarray]) -> None:
        self.here, self.had_gold = self.values[reading[0].tobytes()], False

    def _choose(self) -> int:
        noise = self._rng.random(len(self.here))
        return int((noise if self._rng.random() < 0.05 else self.here + 1e-6 * noise).argmax())

    def _learn(self, action: int, reading: list[np.ndarray], reward: float) -> None:
        was, self.here = self.here, self.values[reading[0].tobytes()]
        *_, cell, _, has_gold, dead = reading[0].tolist()
        out = cell == len(CELLS)
        gained, self.had_gold = has_gold - self.had_gold + has_gold * out - dead, has_gold
        was[action] += 0.2 * (gained + (0 if out or dead else 0.95 * self.here.max()) - was[action])


def episodes(steps: clasm.Experience) -> dict[str, float]:
    def on(states: np.ndarray, item: str) -> np.ndarray:
        return states[:, steps.items.index(item)] == 1 if item in steps.items else states[:, 0] > 1

    ends = steps.after[:-1][steps.starts[1:]]
    warned, forward = on(steps.before, "breeze") | on(steps.before, "stench"), steps.actions == 0
    shares = {
        "% out with gold": on(ends, "has_gold") & on(ends, "cell=out"),
        "% dead": on(ends, "dead"),
        "% forward when warned": forward[warned],
        "% forward otherwise": forward[~warned],
    }
    return {name: 100 * flags.sum() / max(1, len(flags)) for name, flags in shares.items()}


def make_agent(name: str, env, seed: int) -> Actor:
    if name == "Q-learning":
        return QLearning(env, seed)
    if name == "CLASM":
        return clasm.Agent(env, learner=clasm.CLASM(levels=1, threads=1), values=DRIVES, seed=seed)
    without = {ABLATIONS[name]: False} if name in ABLATIONS else {}
    return clasm.NeuralAgent(env, clasm.NeuralSchemas(drives=DRIVES, seed=seed, **without))


def live(world: str, name: str, seed: int) -> list[dict]:
    logging.disable()
    delegated = {}
    if name == "random":
        experience = clasm.record(world, STEPS, seed=seed)
    else:
        env = clasm.make_world(world)
        agent = make_agent(name, env, seed)
        run(agent, env, STEPS, seed)
        experience = agent.experience
        if name == "neural":
            delegated = {
                item: agent.delegated_values()[item] for item in ("breeze", "stench", "glitter")
            }
    tenths = range(STEPS // 10, STEPS + 1, STEPS // 10)
    return [
        {
            "world": world,
            "learner": name,
            "steps": end,
            **episodes(experience[end - STEPS // 10 : end]),
            **delegated,
        }
        for end in tenths
    ]


def pictures() -> None:
    env = clasm.make_world("wumpus", render_mode="rgb_array")
    agent = make_agent("neural", env, 0)
    run(agent, env, 2 * STEPS // 3)
    save_figure(draw_network(agent.mechanism), FIGURES / "wumpus-network.png")
    save_figure(
        draw_spotlight(agent.mechanism, agent.experience[-60:]), FIGURES / "wumpus-spotlight.png"
    )
    env.reset()
    imsave(FIGURES / "wumpus-state.png", env.render())


def main() -> None:
    pictures()
    both = ("neural", *ABLATIONS, "random")
    names = {"wumpus": (*both, "Q-learning", "CLASM"), "wumpus-random": both}
    counts = {"wumpus": 10, "wumpus-random": 5}
    jobs = [(w, name, seed) for w in names for name in names[w] for seed in seeds(counts[w])]
    rows = [row for found in in_parallel(live, jobs) for row in found]
    figure, many = panels(1, 3, 4.2, 3.3)
    drawn = (
        ("wumpus", "% out with gold"),
        ("wumpus-random", "% out with gold"),
        ("wumpus-random", "% dead"),
    )
    for ax, (world, measure) in zip(many, drawn, strict=True):
        curves(ax, [row for row in rows if row["world"] == world], "steps", measure, trim=25)
        ax.set_title(world)
    figure.legend(*many[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    save_figure(figure, FIGURES / "wumpus.png")
    table = []
    for world, name in dict.fromkeys(job[:2] for job in jobs):
        last = [r for r in rows if (r["world"], r["learner"], r["steps"]) == (world, name, STEPS)]
        measures = {key: interval([row[key] for row in last]) for key in list(last[0])[3:]}
        worst = min(row["% out with gold"] for row in last)
        table.append({"world": world, "learner": name, "% with gold, worst seed": worst} | measures)
    note = "The last three columns are delegated desirabilities. Below: medians, with quartiles."
    write_report(table, note, "![](wumpus.png)")


if __name__ == "__main__":
    main()
