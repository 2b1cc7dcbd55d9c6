"""How the cost grows with the job

*Wide*: 30,000 steps of one sensor, which each action sets to a value of its own. The figures are
those of `clasm learn LOG --no-figures` as a whole process. *Sensors*: 10,000 steps of four actions
that have no effect, and the processor seconds of a fit on one thread. *More steps*: after a fit,
five times a hundredth as many steps go to `partial_fit`, and `model_` is read each time.
"""

import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import clasm
from experiments import footprint
from experiments.common import QUICK, sized, timed, write_report
from experiments.panel import Panel

WORLDS = {
    "taxi": ("taxi", 30_000),
    "DoorKey": ("doorkey", 10_000),
    "CartPole": ("gym:CartPole-v1", 20_000),
    "141 lamps": (Panel(141), 100_000),
    "microworld": ("microworld", 30_000),
}


def seconds(work, *arguments) -> float:
    return timed(work, *arguments, clock=time.process_time)[1]


def wide(values: int, folder: Path) -> dict:
    taken = np.random.default_rng(0).integers(values, size=sized(30_000) + 2)
    cells = {"state": [f"v{at}" for at in taken[:-1]], "action": [f"a{at}" for at in taken[1:]]}
    pd.DataFrame(cells).to_csv(folder / "log.csv", index=False)
    cost = footprint.measure(f"learn log.csv --no-figures --out run{values}", folder)
    written = sum(path.stat().st_size for path in (folder / f"run{values}").iterdir())
    row = {"values, and actions": values, "seconds": cost["seconds"], "GiB": cost["GiB"]}
    return row | {"MB written": written / 1e6}


def sensors(count: int) -> dict:
    rng, steps, row = np.random.default_rng(count), sized(10_000), {"sensors": count}
    kinds = {
        "drifting numbers": rng.normal(size=(steps + 1, count)).cumsum(axis=0),
        "random bits": rng.integers(2, size=(steps + 1, count)),
    }
    for kind, states in kinds.items():
        walk = clasm.Experience.from_arrays(states[:-1], rng.integers(4, size=steps), states[1:])
        row[kind] = seconds(clasm.CLASM(threads=1).fit, walk)
    return row


def more_steps(name: str) -> dict:
    world, steps = WORLDS[name]
    steps, learner = sized(steps), clasm.CLASM(threads=1)
    walk, more = clasm.record(world, 2 * steps), steps // 100
    fit = seconds(learner.fit, walk[:steps])
    parts = (walk[first : first + more] for first in range(steps, steps + 5 * more, more))
    shares = [seconds(lambda part=part: learner.partial_fit(part).model_) / fit for part in parts]
    row = {"world": name, "steps": steps, "fit (s)": fit}
    return row | {"share of a fit, median": float(np.median(shares)), "worst": max(shares)}


def main() -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        wides = [wide(n, Path(folder)) for n in ((40,) if QUICK else (40, 1000, 2000))]
    widths = [sensors(count) for count in ((20,) if QUICK else (20, 30, 100, 300, 1000))]
    names = ["taxi"] if QUICK else ["taxi", "CartPole", *WORLDS]
    updates = {name: more_steps(name) for name in names}
    # The first of each only compiles.
    write_report(wides[not QUICK :], widths[not QUICK :], list(updates.values()))


if __name__ == "__main__":
    main()
