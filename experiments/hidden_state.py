"""Hidden state: small worlds, .POMDP files and deterministic machines

Error is the share of next observations predicted wrongly in 30,000 steps of a new walk, after
30,000 training steps with default settings; medians of five seeds. "Floor" is the exact belief
filter. "Last 1" knows the last observation and the action. The best k of 1 to 5 for "last k", the
best rank of 2 to 24 for the spectral PSR, plain EM's 4 to 32 states, and IOAlergia's epsilon and
trace length are picked on the last fifth of the training steps. A noisy machine misreports 5% of
its outputs. Rewards are left out. Give the script a folder of .POMDP files to include them.
"""

import logging
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import clasm
from clasm.report import plots
from clasm.report.style import hide, panels, save_figure
from clasm.views.meanings import every_meaning
from clasm.worlds.hidden import HiddenWorld
from clasm.worlds.pomdp import Pomdp
from experiments import memory_baselines as baselines
from experiments.common import (
    FIGURES,
    OTHER_WALK,
    SEEDS,
    curves,
    grouped,
    in_parallel,
    seeds,
    sized,
    timed,
    write_report,
)
from experiments.machines import corner_maze, misread, named_machines, random_machine
from experiments.memory_baselines import Walk

STEPS = sized(30_000)
FEWER_STEPS = tuple(map(sized, (300, 1_000, 3_000, 10_000)))
MACHINES = len(seeds(60))
NOISY = ("counter with a probe", "three switches", "switch and ring")[: len(SEEDS)]
CURVES = ("flip", "float-reset", "4x3", "cheese", "shuttle_95", "hallway.original")


def judged(odds: np.ndarray, fresh: Walk) -> tuple[float, float]:
    """Error and log-loss."""
    chances = odds[np.arange(len(odds)), fresh.seen[1:]]
    return (odds.argmax(1) != fresh.seen[1:]).mean(), -np.log(np.maximum(chances, 1e-6)).mean()


def tuned(method, settings: tuple, seen: Walk, fresh: Walk) -> np.ndarray:
    cut = len(seen.actions) * 4 // 5
    early = Walk(seen.seen[: cut + 1], seen.actions[:cut], seen.outcomes)
    late = Walk(seen.seen[cut:], seen.actions[cut:], seen.outcomes)
    best = min(settings, key=lambda setting: judged(method(early, late, setting), late))
    return method(seen, fresh, best)


def measure(name: str, tables: Pomdp, steps: int, seed: int) -> list[dict]:
    logging.disable()
    world = HiddenWorld(replace(tables, rewards=()))  # the baselines see and predict no reward
    seen = clasm.record(world, steps, seed=seed)
    fresh = clasm.record(world, STEPS, seed=seed + OTHER_WALK)
    old, new = Walk.of(seen, world.tables), Walk.of(fresh, world.tables)
    rows = []
    for learner, kind in (
        ("CLASM", clasm.CLASM(seed=seed, threads=1)),
        ("Holmes-Isbell", clasm.HolmesIsbell()),
    ):
        fitted, seconds = timed(kind.fit, seen, clock=time.process_time)
        score = fitted.model_.score(fresh)
        rows.append((learner, score.wrong_steps, score.log_loss, seconds))
    # With many observations, a strict epsilon takes minutes for no gain.
    merging = ((0.05, 8), (1, 5), (1, 8), (1, 15)) if old.outcomes < 10 else ((0.05, 8),)
    others = {
        "floor": lambda: baselines.exact_belief(world.tables, new),
        "no change": lambda: baselines.no_change(new),
        "last 1": lambda: baselines.last_steps(old, new, 1),
        "last k": lambda: tuned(baselines.last_steps, (1, 2, 3, 5), old, new),
        "spectral": lambda: tuned(baselines.spectral, (2, 5, 11, 24), old, new),
        "plain EM": lambda: tuned(baselines.plain_em, (4, 12, 32), old, new),
        "IOAlergia": lambda: tuned(baselines.alergia, merging, old, new),
    }
    for learner, run in others.items():
        odds, seconds = timed(run, clock=time.process_time)
        rows.append((learner, *judged(odds, new), seconds))
    fields = ("learner", "error", "log-loss", "seconds")
    return [{"world": name, "steps": steps, **dict(zip(fields, row, strict=True))} for row in rows]


def wide(rows: list[dict], measure: str) -> list[dict]:
    table: dict[str, dict] = {}
    for row in grouped(rows, "world", "learner"):
        value = row[measure] if measure == "seconds" else f"{abs(row[measure]):.4f}"
        table.setdefault(row["world"], {"world": row["world"]})[row["learner"]] = value
    return list(table.values())


def machines() -> list[dict]:
    def error(tables: Pomdp, seed: int) -> float:
        world = HiddenWorld(tables)
        model = clasm.CLASM(seed=seed, threads=1).fit(clasm.record(world, STEPS, seed=seed)).model_
        return model.score(clasm.record(world, sized(10_000), seed=seed + OTHER_WALK)).wrong_steps

    errors = {
        name: in_parallel(error, [(w.tables, seed) for seed in SEEDS])
        for name, w in named_machines().items()
    }
    errors[f"{MACHINES} random machines"] = in_parallel(
        error, [(random_machine(100 + n).tables, n) for n in range(MACHINES)]
    )
    return [
        {"machine": name, "median error": np.median(e), "worst": max(e)}
        for name, e in errors.items()
    ]


def main() -> None:
    logging.disable()
    threadpool_limits(1)
    worlds = {
        n: clasm.make_world(n).unwrapped for n in ("flip", "float-reset", "modified-float-reset")
    }
    worlds["4x4 maze"] = corner_maze()
    for name in NOISY:
        worlds[f"noisy {name}"] = misread(named_machines()[name], 0.05)
    for path in sorted(path for folder in sys.argv[1:] for path in Path(folder).iterdir()):
        if path.suffix.lower() == ".pomdp":
            try:
                worlds[path.stem] = clasm.make_world(str(path))
            except clasm.ClasmError as error:
                print(error, file=sys.stderr)
    # The baselines take a walk for one episode.
    worlds = {n: w for n, w in worlds.items() if not clasm.record(w, 2000).terminated.any()}
    measure("warm-up", worlds["flip"].tables, 1000, 0)
    jobs = [(name, world.tables, STEPS, seed) for name, world in worlds.items() for seed in SEEDS]
    jobs += [
        (n, worlds[n].tables, steps, 0) for n in CURVES if n in worlds for steps in FEWER_STEPS
    ]
    every = [row for found in in_parallel(measure, jobs) for row in found]
    rows = [row for row in every if row["steps"] == STEPS]
    figure, many = panels(2, 3, 3.6, 2.8)
    drawn = [name for name in CURVES if name in worlds]
    for ax, name in zip(many, drawn, strict=False):
        mine = [row for row in every if row["world"] == name and row["learner"] != "no change"]
        curves(ax, mine, "steps", "error")
        ax.set(xscale="log", title=name)
    hide(many[len(drawn) :])
    figure.legend(*many[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    save_figure(figure, FIGURES / "hidden_state.png")

    door = clasm.CLASM().fit(clasm.record("door", STEPS)).model_
    figure, (ax,) = panels(1, 1, 11, 1.9)
    plots.timeline(door.explain(clasm.record("door", 1000, seed=1)), ax, every_meaning(door))
    save_figure(figure, FIGURES / "door-items.png")
    write_report(
        wide(rows, "error"),
        "Log-loss, in nats a step:",
        wide(rows, "log-loss"),
        "Processor seconds, on one thread. The baselines' include tuning and predicting.",
        wide(rows, "seconds"),
        "CLASM on deterministic machines of up to eight states:",
        machines(),
        "Error against steps (one seed below 30,000):\n\n![](hidden_state.png)",
    )


if __name__ == "__main__":
    main()
