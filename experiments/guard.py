"""The guard: each ability's headline error, schema count and processor time

Default settings unless the case names others, one thread, and compiled kernels. Errors are measured
on fresh steps. "Wrong items" are for each step, and "overrated" schemas claim a reliability of 0.9
and hold in under 80% of their fresh activations. A cell is the median over the seeds, and "worst"
the largest error. `--baseline DIRECTORY` runs the same cases on another checkout's package.
"""

import argparse
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import clasm
from clasm.worlds.walls import Walls
from experiments import claims, logs, mazes, mixed_worlds, places, rooms, tower, without_maps
from experiments.common import (
    OTHER_WALK,
    QUICK,
    markdown,
    seeds,
    sized,
    timed,
    with_noise,
    write_report,
)
from experiments.panel import Panel
from experiments.piecewise import Piecewise

Generator = Callable[[int, int], clasm.Experience]  # from a step count and a seed
Metric = Callable[[clasm.Model, clasm.Experience], float]  # from a model and fresh steps


def measure_wrong_items(model: clasm.Model, fresh: clasm.Experience) -> float:
    return model.score(fresh).wrong_items


def measure_wrong_steps(model: clasm.Model, fresh: clasm.Experience) -> float:
    return model.score(fresh).wrong_steps


def measure_log_loss(model: clasm.Model, fresh: clasm.Experience) -> float:
    return model.score(fresh).log_loss


def measure_relative_error(model: clasm.Model, fresh: clasm.Experience) -> float:
    score = model.score(fresh)
    return score.wrong_items / score.no_change_wrong_items


def measure_numeric_error(model: clasm.Model, fresh: clasm.Experience) -> float:
    """Return the root mean square error over that of no change, averaged over the numbers."""
    errors = model.score(fresh).numbers.values()
    return float(np.mean([error / baseline for error, baseline in errors if baseline] or [1]))


def measure_overrated_share(model: clasm.Model, fresh: clasm.Experience) -> float:
    overrated_count, judged_count = claims.overrated(model, fresh)
    return overrated_count / max(1, judged_count)


METRICS: dict[str, Metric] = {
    "wrong items": measure_wrong_items,
    "wrong steps": measure_wrong_steps,
    "log-loss": measure_log_loss,
    "wrong items over no change": measure_relative_error,
    "numeric error over no change": measure_numeric_error,
    "overrated share": measure_overrated_share,
    "wrong cells": lambda model, fresh: float(places.wrong_cells(model, fresh)[0]),
    "wrong rewards": mazes.wrong_rewards,
}


@dataclass(frozen=True)
class Case:
    """A fit to `step_count` steps of `generate`, scored on `generate_fresh` if that is given."""

    generate: Generator
    step_count: int
    metric: str = "wrong items"
    generate_fresh: Generator | None = None
    fresh_step_count: int = 5000
    settings: dict = field(default_factory=dict)

    def run(self, seed: int, is_warm_up: bool = False) -> dict[str, float]:
        """Return the figures for `seed`. A warm-up is a small fit that loads the kernels."""
        step_count = min(self.step_count, 1000) if is_warm_up else self.step_count
        experience = self.generate(sized(step_count), seed)
        learner = clasm.CLASM(seed=seed, threads=1, **self.settings)
        _, seconds = timed(learner.fit, experience, clock=time.process_time)
        if is_warm_up:
            return {}
        generate_fresh = self.generate_fresh or self.generate
        fresh = generate_fresh(sized(self.fresh_step_count), seed + OTHER_WALK)
        return describe_model(learner.model_, METRICS[self.metric](learner.model_, fresh), seconds)


class TowerCase:
    """Levels that gather their own steps in the tower. The time includes the exploration."""

    metric = "floors not reached"

    def run(self, seed: int, is_warm_up: bool = False) -> dict[str, float]:
        """Return the figures for `seed`. A warm-up is a short run that loads the kernels."""
        world = clasm.make_world("tower", seed=seed)
        learner = clasm.CLASM(seed=seed, threads=1)
        step_count = sized(2000 if is_warm_up else 50_000)
        levels = clasm.develop(world, learner, step_count, explore="curious")
        models, seconds = timed(list, levels, clock=time.process_time)
        floor = tower.highest(models[-1], clasm.make_world("tower", seed=seed), seed)
        return describe_model(models[-1], int(world.observation_space.n) - 1 - floor, seconds)


def describe_model(model: clasm.Model, error: float, seconds: float) -> dict[str, float]:
    counts = {"schemas": len(model.schemas), "synthetic": len(model.synthetic_items)}
    return {"error": float(error), **counts, "seconds": seconds}


def record_world(world: object) -> Generator:
    return lambda step_count, seed: clasm.record(world, step_count, seed=seed)


def add_noise(world: str, corrupt: Callable, rate: float) -> Generator:
    return lambda step_count, seed: corrupt(clasm.record(world, step_count, seed=seed), rate, seed)


def generate_trajectories(rate: float, step_count: int, seed: int) -> clasm.Experience:
    """Return legal blocksworld moves, read from a trajectory file with `rate` of facts flipped."""
    experience = logs.played("blocksworld", logs.legal, step_count, seed)
    paths = []
    with tempfile.TemporaryDirectory() as directory:
        starts = np.union1d(0, np.flatnonzero(experience.starts))
        for start, stop in zip(starts, [*starts[1:], len(experience)], strict=True):
            episode = with_noise(experience[start:stop], rate, seed + int(start))
            lines = [_format_state(episode.items, episode.before[0])]
            for action, state in zip(episode.actions, episode.after, strict=True):
                lines.append(f"(:action ({episode.action_names[action].replace('_', ' ')}))")
                lines.append(_format_state(episode.items, state))
            paths.append(Path(directory) / f"{start}.log")
            paths[-1].write_text("\n".join(["(:trajectory", *lines, ")"]), "utf-8")
        return clasm.read_log(paths)


def _format_state(items: tuple[str, ...], state: np.ndarray) -> str:
    facts = (f"({items[index].replace('_', ' ')})" for index in np.flatnonzero(state))
    return f"(:state {' '.join(facts)})"


def generate_parity(bit_count: int, irrelevant_count: int) -> Generator:
    return lambda _, seed: without_maps.steps(
        without_maps.parity, bit_count, irrelevant_count, seed
    )


def make_mixed_case(*features: str) -> Case:
    """Return the case of the mixed world with `features`, scored on clean steps."""
    generate = partial(mixed_worlds.generate_log, features)
    generate_clean = partial(mixed_worlds.generate_log, mixed_worlds.remove_corruptions(features))
    return Case(generate, 6000, "wrong steps", generate_clean, 2000)


MICROWORLD = record_world("microworld")
MIXTURES = (
    ("grid", "numbers"),
    ("numbers", "grid"),
    ("hidden", "numbers"),
    ("hidden", "objects"),
    ("objects", "grid"),
    ("numbers", "reward"),
    ("grid", "missing"),
    ("objects", "noise"),
    ("hidden", "noise"),
)
CASES: dict[str, Case | TowerCase] = {
    "microworld-level": Case(MICROWORLD, 10_000, settings={"levels": 1}),
    "microworld": Case(MICROWORLD, 30_000),
    "microworld-short": Case(MICROWORLD, 1000),
    "microworld-overrated": Case(MICROWORLD, 1000, "overrated share", fresh_step_count=20_000),
    "walls": Case(record_world("walls"), 200, "wrong steps", record_world(Walls(16)), 1000),
    "doorkey-full": Case(lambda _, seed: places.whole_doorkey(8, seed), 1000, "wrong cells"),
    "doorkey-egocentric": Case(
        record_world("gym:minigrid:MiniGrid-DoorKey-6x6-v0"), 5000, fresh_step_count=2000
    ),
    "taxi": Case(record_world("taxi"), 20_000),
    "frozen-lake": Case(record_world("gym:FrozenLake-v1"), 20_000, "log-loss"),
    "blocksworld": Case(record_world("blocksworld"), 5000),
    "ferry-expert": Case(
        partial(logs.played, "ferry", logs.expert),
        1000,
        "overrated share",
        partial(logs.played, "ferry", logs.at_random),
        20_000,
    ),
    "trajectories": Case(partial(generate_trajectories, 0), 300, fresh_step_count=1000),
    "trajectories-noisy": Case(
        partial(generate_trajectories, 0.1),
        300,
        generate_fresh=partial(generate_trajectories, 0),
        fresh_step_count=1000,
    ),
    "cartpole": Case(record_world("gym:CartPole-v1"), 10_000, "numeric error over no change"),
    "pendulum": Case(record_world("gym:Pendulum-v1"), 10_000, "numeric error over no change"),
    "piecewise": Case(Piecewise(5, 10, 0).steps, 10_000, "numeric error over no change"),
    "microworld-noisy": Case(add_noise("microworld", with_noise, 0.05), 20_000),
    "taxi-noisy": Case(add_noise("taxi", logs.misread, 0.05), 20_000),
    "flip": Case(record_world("flip"), 10_000, "wrong steps"),
    "float-reset": Case(record_world("float-reset"), 10_000, "wrong steps"),
    "door": Case(record_world("door"), 10_000, "wrong steps"),
    "room": Case(lambda count, seed: rooms.room((5, 6), count, 7, seed), 20_000, "wrong steps"),
    "maze": Case(lambda count, seed: mazes.maze(20, count // 22, seed), 5000, "wrong rewards"),
    "tower": TowerCase(),
    "parity-2": Case(generate_parity(2, 15), 5000, settings={"levels": 1}),
    "parity-3": Case(generate_parity(3, 15), 5000, settings={"levels": 1}),
    "drift": Case(partial(logs.drifting, 30), 3000, "wrong items over no change", None, 3000),
    "panel": Case(record_world(Panel(2000)), 1000, fresh_step_count=1000),
    **{"+".join(features): make_mixed_case(*features) for features in MIXTURES},
}


def run_case(name: str, seed_count: int) -> dict[str, object]:
    """Return the row of the case `name`, over `seed_count` seeds."""
    case = CASES[name]
    if not QUICK:
        case.run(0, is_warm_up=True)
    runs = [case.run(seed) for seed in seeds(seed_count)]
    medians = {key: float(np.median([run[key] for run in runs])) for key in runs[0]}
    row = {"case": name, "metric": case.metric, "error": medians.pop("error")}
    row |= {"worst": max(run["error"] for run in runs), **medians}
    print(markdown([row]).splitlines()[-1], file=sys.stderr, flush=True)
    return row


def run_baseline(directory: Path, names: list[str], seed_count: int) -> list[dict]:
    """Return the rows of the cases `names`, run on the package in the checkout `directory`."""
    with tempfile.TemporaryDirectory() as scratch:
        # That checkout's own experiments suit its package. Those that it lacks come from here.
        for source in (Path(__file__).parent, directory / "experiments"):
            shutil.copytree(source, Path(scratch) / "experiments", dirs_exist_ok=True)
        for path in (__file__, mixed_worlds.__file__):
            shutil.copy(path, Path(scratch) / "experiments")
        command = [sys.executable, "-m", "experiments.guard", "--json", f"--seeds={seed_count}"]
        output = subprocess.check_output(
            [*command, *names], cwd=scratch, env=os.environ | {"PYTHONPATH": str(directory)}
        )
    return json.loads(output.splitlines()[-1])


def join_rows(row: dict, baseline: dict) -> dict:
    """Return `row` with each figure of `baseline` beside its own."""
    joined = {}
    for key, value in row.items():
        joined[key] = value
        if not isinstance(value, str):
            joined[f"baseline {key}"] = baseline[key]
    return joined


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m experiments.guard", description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES, help="run only these, and write no file")
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="the number of seeds")
    parser.add_argument("--baseline", type=Path, metavar="DIRECTORY", help="another checkout")
    parser.add_argument("--json", action="store_true", help="print JSON, and write no file")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error(f"--seeds must be at least 1, not {arguments.seeds}")
    if arguments.baseline and not (arguments.baseline / "clasm" / "__init__.py").is_file():
        parser.error(f"--baseline {arguments.baseline} has no package named clasm")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    logging.disable()
    threadpool_limits(1)
    names = arguments.cases or list(CASES)
    rows = [run_case(name, arguments.seeds) for name in names]
    if arguments.baseline:
        baselines = run_baseline(arguments.baseline.resolve(), names, arguments.seeds)
        rows = list(map(join_rows, rows, baselines, strict=True))
    if arguments.json:
        print(json.dumps(rows))
    elif arguments.cases:
        print(markdown(rows))
    else:
        write_report(f"Seeds: {len(seeds(arguments.seeds))}.", rows)


if __name__ == "__main__":
    main()
