"""The speed of every learner and Python call

Seconds, in the made-up world of `experiments/panel.py`, with default settings and all cores. Fits
under two seconds are the best of three; everything else is run once, after a warm-up. A learner's
larger sizes are left out once the last one's time says that they would take over half a minute, and
so is a million steps of 2,000 items. `predict`, `score` and `compare` (a model with itself) take
all the steps. `act` is milliseconds for a single step. `save` includes the report, and `export` is
to PDDL. CLASM's stages are summed over its levels, on one thread.
"""

import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

import clasm
from clasm.agent.running import run
from clasm.induction.refiner import Refiner
from clasm.learners import LEARNERS, make_learner
from clasm.learners.base import Learner
from clasm.learners.clasm import levels
from clasm.learners.clasm.refined_method import RefinedMethod
from experiments.common import QUICK, sized, timed, write_report
from experiments.panel import Panel

ITEMS = (20,) if QUICK else (20, 141, 2000)
STEPS = tuple(map(sized, (1000, 100_000, 1_000_000)))
MOST_SECONDS, MOST_CELLS = 30, 200_000_000
GOAL = "state_0,state_1,state_2"
STAGES = {
    "encode": (RefinedMethod, "encode"),
    "train": (levels, "train_map"),
    "refine": (Refiner, "refine_stage"),
    "select": (RefinedMethod, "select"),
    "reify": (RefinedMethod, "reify"),
}


def fit_seconds(learner: Learner, steps: clasm.Experience) -> float:
    first = timed(learner.fit, steps)[1]
    return min([first, *(timed(learner.fit, steps)[1] for _ in range(2 * (first < 2)))])


def stages(steps: clasm.Experience) -> dict[str, float]:
    spent, running = Counter(), ["other"]

    def watched(stage: str, work: Callable) -> Callable:
        def call(*arguments, **options):
            running.append(stage)
            result, seconds = timed(lambda: work(*arguments, **options))
            spent[running.pop()] += seconds
            spent[running[-1]] -= seconds
            return result

        return call

    with ExitStack() as patches:
        for stage, (owner, name) in STAGES.items():
            patches.enter_context(patch.object(owner, name, watched(stage, getattr(owner, name))))
        total = timed(clasm.CLASM(threads=1).fit, steps)[1]
    return {stage: spent[stage] for stage in STAGES} | {"other": total + spent["other"]}


def logs(world: Panel, size: int, folder: Path) -> tuple[clasm.Experience, dict[str, float]]:
    (steps, recording), path = timed(clasm.record, world, size), folder / "log.csv"
    seconds = {"record": recording, "write_log": timed(clasm.write_log, steps, path)[1]}
    seconds["read_log"] = timed(clasm.read_log, path)[1]
    path.unlink()
    return steps, seconds


def calls(learner: Learner, steps: clasm.Experience, world: Panel, folder: Path) -> dict:
    model = learner.model_

    def plan() -> None:
        with suppress(clasm.NoPlan):
            model.plan(steps.before[0], GOAL)

    work = {
        "predict": lambda: model.predict(steps),
        "score": lambda: model.score(steps),
        "compare": lambda: clasm.compare(model, model, on=steps),
        "plan": plan,
        "save": lambda: model.save(folder / "run", overwrite=True),
        "load": lambda: clasm.load(folder / "run"),
        "export": lambda: clasm.export(model, "pddl", folder / "pddl", overwrite=True),
    }
    seconds = {name: timed(call)[1] for name, call in work.items()}
    return seconds | {
        "act (ms)": 10 * timed(run, clasm.Agent(world, model, goal=GOAL), world, 100)[1],
    }


def measure(items: int, sizes: tuple[int, ...], folder: Path) -> tuple[list[dict], list[dict]]:
    world, pace, inputs, uses = Panel(items), dict.fromkeys(LEARNERS, 0.0), [], []
    for size in (size for size in sizes if size * items <= MOST_CELLS):
        steps, seconds = logs(world, size, folder)
        row = {"items": items, "steps": size} | seconds
        for name in (name for name in LEARNERS if pace[name] * size < MOST_SECONDS):
            learner = make_learner(name)
            fit = fit_seconds(learner, steps)
            pace[name] = 0 if name == "clasm" else fit / size
            facts = {"learner": name, "items": items, "steps": size}
            facts |= {"schemas": len(learner.model_.schemas), "fit": fit}
            uses.append(facts | calls(learner, steps, world, folder))
            print(uses[-1], file=sys.stderr, flush=True)
            if name == "clasm":
                row |= stages(steps)
                row["gain from threads"] = fit_seconds(clasm.CLASM(threads=1), steps) / fit
        inputs.append(row)
        print(row, file=sys.stderr, flush=True)
    return inputs, uses


def growth(uses: list[dict]) -> list[dict]:
    """The time for the most steps, over that for a tenth of them."""
    by_size = {(row["learner"], row["items"], row["steps"]): row for row in uses}
    return [
        {"learner": name, "items": items}
        | {call: row[call] / by_size[name, items, STEPS[1]][call] for call in ("fit", "predict")}
        for (name, items, size), row in by_size.items()
        if size == STEPS[2]
    ]


def main() -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        measure(ITEMS[0], (2 * STEPS[0],), Path(folder))  # compiles
        measured = [measure(items, STEPS, Path(folder)) for items in ITEMS]
    uses = [
        row for name in LEARNERS for _, rows in measured for row in rows if row["learner"] == name
    ]
    write_report(
        "Logs, and the stages of CLASM's fit:",
        [row for rows, _ in measured for row in rows],
        "Each learner, and its model:",
        uses,
        "How many times as long a million steps take as 100,000:",
        growth(uses),
    )


if __name__ == "__main__":
    main()
