"""Rooms whose cells look alike

Default settings and one thread, on five seeds, each with its own layout. A room's cells show one of
four symbols, and the error is the share of 10,000 fresh steps with the wrong next symbol.
Times are processor seconds.

Plain EM is a hidden Markov model with 64 states and 100 rounds. CSCG has 30 clones a symbol and a
pseudocount of 0.002, with 100 rounds of EM and then Viterbi training. To include it, put its
authors' `chmm_actions.py` on the Python path. Neither is run on the largest room.
"""

import logging
import time
from importlib.util import find_spec

import numpy as np

import clasm
from experiments.common import OTHER_WALK, SEEDS, sized, timed, write_report
from experiments.memory_baselines import Walk, filtered, plain_em

MOVES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
ROOMS = [((6, 8), 50_000), ((7, 9), 50_000), ((12, 12), 200_000)]


def room(shape: tuple[int, int], steps: int, layout: int, seed: int) -> clasm.Experience:
    symbols = np.random.default_rng(layout).choice(list("abcd"), shape)
    actions, path = np.random.default_rng(seed).integers(len(MOVES), size=steps), [(0, 0)]
    for down, across in MOVES[actions].tolist():
        ahead = path[-1][0] + down, path[-1][1] + across
        path.append(ahead if 0 <= ahead[0] < shape[0] and 0 <= ahead[1] < shape[1] else path[-1])
    seen = symbols[*np.transpose(path), None]
    return clasm.Experience.from_arrays(seen[:-1], actions, seen[1:], names=["symbol"])


def fitted(steps: clasm.Experience, seed: int) -> tuple[clasm.Model, float]:
    learner, seconds = timed(clasm.CLASM(seed=seed, threads=1).fit, steps, clock=time.process_time)
    return learner.model_, seconds


def in_room(shape: tuple[int, int], steps: int, seed: int) -> tuple[float, int, float]:
    model, seconds = fitted(room(shape, sized(steps), seed, seed), seed)
    fresh = room(shape, sized(10_000), seed, seed + OTHER_WALK)
    return model.score(fresh).wrong_steps, len(model.synthetic_items), seconds


def cscg(seen: Walk, fresh: Walk) -> np.ndarray:
    from chmm_actions import CHMM

    clones, steps = np.full(seen.outcomes, 30), (seen.seen, np.append(seen.actions, 0))
    graph = CHMM(clones, *steps, pseudocount=0.002)
    graph.learn_em_T(*steps, n_iter=100)
    graph.pseudocount = 0
    graph.learn_viterbi_T(*steps)
    shows = np.repeat(np.eye(seen.outcomes), clones, axis=1)
    return filtered((graph.T[:, None] + 1e-9) * shows[:, None], graph.Pi_x, fresh)


def by_peer(peer, shape: tuple[int, int], steps: int, seed: int) -> tuple[float, float, float]:
    walks = (
        room(shape, sized(steps), seed, seed),
        room(shape, sized(10_000), seed, seed + OTHER_WALK),
    )
    codes = (walk.column("symbol").codes.astype(np.int64) for walk in walks)
    seen, fresh = (
        Walk(np.append(c[0, 0], c[1]), walk.actions.astype(np.int64), 4)
        for c, walk in zip(codes, walks, strict=True)
    )
    odds, seconds = timed(peer, seen, fresh, clock=time.process_time)
    return (odds.argmax(axis=1) != fresh.seen[1:]).mean(), 0, seconds


def summary(world: str, learner: str, runs: list[tuple[float, int, float]]) -> dict:
    wrong, items, seconds = np.transpose(runs)
    return {
        "world": world,
        "learner": learner,
        "wrong %": 100 * np.median(wrong),
        "worst seed": 100 * wrong.max(),
        "items": np.median(items) or "",
        "seconds": np.median(seconds),
    }


def main() -> None:
    logging.disable()
    fitted(room((2, 2), 500, 0, 0), 0)  # compile before timing
    table, peers = [], {"plain EM": lambda *walks: plain_em(*walks, 64)}
    if find_spec("chmm_actions"):
        peers["CSCG"] = cscg
        by_peer(cscg, (3, 3), 500, 0)
    for shape, steps in ROOMS:
        name = f"{shape[0]}x{shape[1]} room, {steps:,} steps"
        table.append(summary(name, "CLASM", [in_room(shape, steps, seed) for seed in SEEDS]))
        for learner, peer in peers.items() if (shape, steps) != ROOMS[-1] else ():
            table.append(summary(name, learner, [by_peer(peer, shape, steps, s) for s in SEEDS]))
    write_report(table)


if __name__ == "__main__":
    main()
