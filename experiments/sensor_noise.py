"""Laws through sensor noise

100,000 microworld steps with a share of the readings flipped, default settings, five seeds: the
median, and the range where it matters. A move counts if a schema states it at 0.9 or more, and it
holds that often on clean steps. Errors are wrong items a step on the 20,000 steps that follow, with
as much noise as in training; no model can beat "floor", the readings that are flipped.
"""

import logging
import time
from dataclasses import replace
from itertools import product

import numpy as np

import clasm
from clasm.core.schema import RELIABLE
from clasm.report.landmarks import landmarks
from experiments.common import (
    OTHER_WALK,
    QUICK,
    SEEDS,
    grouped,
    in_parallel,
    sized,
    timed,
    with_noise,
    write_report,
)

STEPS, FRESH = sized(100_000), sized(20_000)
NOISES = (0.05,) if QUICK else (0.0, 0.05, 0.1)


def measure(share: float, use_maps: bool, seed: int) -> dict:
    logging.disable()
    walk = clasm.record("microworld", STEPS + FRESH, seed=seed)
    learner = clasm.CLASM(seed=seed, use_maps=use_maps, threads=1)
    _, seconds = timed(learner.fit, with_noise(walk[:STEPS], share, seed), clock=time.process_time)
    model = learner.model_
    stated = replace(model, schemas=tuple(s for s in model.schemas if s.reliability >= RELIABLE))
    found = landmarks(stated, walk[STEPS:])
    score = model.score(with_noise(walk[STEPS:], share, seed + OTHER_WALK))
    return {
        "% flipped": 100 * share,
        "maps": "with" if use_maps else "without",
        "% estimated": 100 * np.median([*model.noise.values()] or [0]),
        "moves, of 48": found["hand moves"][0] + found["glance moves"][0],
        "schemas": len(model.schemas),
        "error": score.wrong_items,
        "floor": share * len(walk.items),
        "no change": score.no_change_wrong_items,
        "processor seconds": seconds,
    }


def main() -> None:
    rows = in_parallel(measure, product(NOISES, (True, False), SEEDS))
    table = grouped(rows, "% flipped", "maps")
    for row, own in zip(table, np.reshape(np.array(rows), (len(table), -1)), strict=True):
        for name in ("moves, of 48", "schemas"):
            values = [one[name] for one in own]
            row[name] = f"{row[name]:,.0f} ({min(values):,} to {max(values):,})"
    write_report(table)


if __name__ == "__main__":
    main()
