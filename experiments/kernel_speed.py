"""The SOM kernel beside other libraries

Microseconds for each row presented, on one thread; medians of five seeds. The rows are the
microworld's `eyef` vectors, widened with distractor items for 3,000 columns. Every library trains
for four epochs over 10,000 rows (MiniSom over the first 2,000). The kernel and MiniSom follow
CLASM's schedule; the others use their defaults. The kernel's time includes making its sparse rows,
and sparse-som is handed its sparse matrix ready-made. The error is the mean distance from each of
the first 2,000 rows to its nearest node, which favours MiniSom. The kernel also stops after two
epochs; that time is spread over four all the same, to compare times to an error.

The peers are not dependencies: `pip install fastersom xpysom sparse-som`.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from operator import itemgetter

import fastersom
import numpy as np
import sparse_som
import torch
from scipy.sparse import csr_matrix
from xpysom import XPySom

import clasm
from clasm.run.maps import as_minisom
from clasm.som.rows import Rows
from clasm.som.stability import Schedule
from clasm.som.trainers import FastTrainer
from experiments.common import SEEDS, grouped, timed, with_distractors, write_report

EPOCHS = 4
MINISOM_ROWS = 2_000


def kernel(halves: np.ndarray, weights: np.ndarray, epochs: int = EPOCHS) -> np.ndarray:
    trainer = FastTrainer(weights, Rows.from_halves(halves))
    for epoch in range(epochs):
        order = np.random.default_rng(epoch).permutation(len(halves))
        trainer.train(order, *Schedule().at(epoch, len(weights)))
    return trainer.weights()


def minisom(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    for epoch in range(EPOCHS):
        rate, sigma = Schedule().at(epoch, len(weights))
        som = as_minisom(weights, learning_rate=rate, sigma=sigma)
        som.train(rows[np.random.default_rng(epoch).permutation(len(rows))], len(rows))
        weights = som.get_weights()
    return weights


def measure(side: int, columns: int, seed: int) -> list[dict]:
    walk = clasm.record("microworld", 100_000, seed=seed)
    taken = walk.actions == walk.action_names.index("eyef")
    steps = with_distractors(walk[: int(taken.sum())], columns // 2 - len(walk.items), seed)
    before, after = steps.before, steps.after
    before[:, : len(walk.items)], after[:, : len(walk.items)] = (
        walk.before[taken],
        walk.after[taken],
    )
    halves = 2 * np.hstack([before, after - before])
    rows = halves / np.float32(2)
    sparse, few = csr_matrix(rows), rows[:MINISOM_ROWS]
    start = np.random.default_rng(seed).random((side, side, columns), np.float32)

    def xpysom() -> np.ndarray:
        som = XPySom(side, side, columns, xp=np)
        som.train(rows, EPOCHS)
        return som.get_weights()

    def sparse_online() -> np.ndarray:
        som = sparse_som.Som(side, side, columns)
        som.train(sparse, EPOCHS * len(rows))
        return som.codebook

    work = {
        "kernel": lambda: kernel(halves, start),
        "kernel, two epochs": lambda: kernel(halves, start, 2),
        "fastersom": lambda: fastersom.SOM(side, side, EPOCHS, device="cpu").fit(rows).weights_,
        "xpysom": xpysom,
        "sparse-som": sparse_online,
        "MiniSom": lambda: minisom(few, start),
    }
    found = {}
    for name, train in work.items():
        slow = name == "MiniSom"
        weights, seconds = min((timed(train) for _ in range(1 if slow else 3)), key=itemgetter(1))
        som = as_minisom(np.asarray(weights).reshape(start.shape))
        found[name] = {
            "µs a row": seconds / (EPOCHS * len(few if slow else rows)) * 1e6,
            "error": som.quantization_error(few),
        }
    return [
        {"map": f"{side}x{side}x{columns}", "library": name}
        | own
        | {f"x {ours}": own["µs a row"] / found[ours]["µs a row"] for ours in list(found)[:2]}
        for name, own in found.items()
    ]


def main() -> None:
    torch.set_num_threads(1)
    sizes = (10, 282), (20, 282), (10, 3000)
    rows = [row for size in sizes for seed in SEEDS for row in measure(*size, seed)]
    write_report(grouped(rows, "map", "library"))


if __name__ == "__main__":
    main()
