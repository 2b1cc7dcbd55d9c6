"""Refinement with and without maps

Medians of five seeds. figures/claims.md and figures/sensor_noise.md make the same comparison on
experts' logs, drift, layouts and the microworld, clean and noisy.
"""

import logging
from itertools import product

import numpy as np

import clasm
from experiments.common import OTHER_WALK, SEEDS, grouped, in_parallel, sized, write_report
from experiments.trees import Trees


def parity(bits: np.ndarray) -> np.ndarray:
    return bits.sum(axis=1) % 2


def multiplexer(bits: np.ndarray) -> np.ndarray:
    address = int(np.log2(bits.shape[1]))
    return bits[np.arange(len(bits)), address + bits[:, :address] @ 2 ** np.arange(address)]


TASKS = [
    *((parity, used, spare) for used in (2, 3, 4, 5) for spare in (0, 5, 15)),
    *((multiplexer, used, spare) for used in (6, 11) for spare in (0, 15)),
]
WORLDS = ("taxi", "door", "flip", "float-reset", "modified-float-reset")


def steps(function, used: int, spare: int, seed: int) -> clasm.Experience:
    before = np.random.default_rng(seed).integers(2, size=(sized(5000), spare + used + 1))
    after = np.column_stack([before[:, :-1], function(before[:, spare:-1])])
    return clasm.Experience.from_arrays(before, np.zeros(len(before)), after)


def measure(task: tuple, seed: int) -> dict:
    seen, fresh = steps(*task, seed), steps(*task, seed + OTHER_WALK)
    row = {"function": task[0].__name__, "bits": task[1], "irrelevant": task[2]}
    for name, use_maps in (("with maps", True), ("without", False)):
        model = clasm.CLASM(levels=1, seed=seed, use_maps=use_maps, threads=1).fit(seen).model_
        row |= {name: model.score(fresh).wrong_items, f"schemas {name}": len(model.schemas)}
    return row | {"trees": Trees(seen).wrong_items(fresh)}


def in_world(world: str, seed: int) -> dict:
    logging.disable()
    seen = clasm.record(world, sized(30_000), seed=seed)
    fresh, row = clasm.record(world, sized(20_000), seed=seed + OTHER_WALK), {"world": world}
    for name, use_maps in (("with maps", True), ("without", False)):
        model = clasm.CLASM(seed=seed, use_maps=use_maps, threads=1).fit(seen).model_
        row |= {name: model.score(fresh).wrong_items, f"schemas {name}": len(model.schemas)}
    return row


def main() -> None:
    write_report(
        "Clean worlds, default settings: wrong items a step on a new walk, after 30,000 steps.",
        grouped(in_parallel(in_world, product(WORLDS, SEEDS)), "world"),
        "Where no single condition helps: an action sets `out` to a function of fair random bits, "
        "some of which are irrelevant. Error is the share of 5,000 fresh steps with `out` wrong, "
        "after 5,000 steps. Guessing gives 0.5.",
        grouped(in_parallel(measure, product(TASKS, SEEDS)), "function", "bits", "irrelevant"),
    )


if __name__ == "__main__":
    main()
