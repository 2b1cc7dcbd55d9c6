"""Numbers, beside an MLP, gradient boosting, PySINDy and a model tree

Every learner gets the same 20,000 random steps: sensors and actions, without rewards or ends. Error
is the root mean square miss over the spread of the true change, averaged over sensors, on 5,000
fresh steps. "20 steps" feeds a learner its own predictions. A peer's main setting is the best of a
few on a third walk: an MLP's width, boosting's leaves, PySINDy's degree, a tree's depth. Seconds
are processor seconds on one thread. Figures are medians.
"""

import logging
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import clasm
from experiments.common import OTHER_WALK, SEEDS, grouped, sized, timed, write_report
from experiments.piecewise import Piecewise
from experiments.regressors import PEERS, fitted

WORLDS = ("CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Pendulum-v1")
STEPS, FRESH, HORIZON = sized(20_000), 5000, 20
# Each law gives the next value, from the value and the action. Then come the noise and the start.
LAWS = {
    "thermostat": (lambda x, heat: x + 0.24 - 0.02 * x + 0.3 * heat, 0.02, 18),
    "heater": (lambda x, dial: x + 1.2 - 0.1 * x + 2 * dial, 0.02, 18),
    "stock": (lambda x, order: np.maximum(0, x + order), 0, 100),
}

Predictor = Callable[[np.ndarray], np.ndarray]  # from sensors and the action, to changes
cpu = partial(timed, clock=time.process_time)


class Walk:
    """Steps as a table of inputs, with the action last, and one of changes."""

    def __init__(self, inputs: np.ndarray, changes: np.ndarray, starts: np.ndarray) -> None:
        self.inputs, self.changes, self.episodes = inputs, changes, np.cumsum(starts)

    @classmethod
    def of(cls, world: str, steps: int, seed: int) -> Walk:
        seen = clasm.record(f"gym:{world}", steps, seed=seed)
        before, after = np.stack([seen.numbers(sensor.name) for sensor in seen.senses], axis=2)
        actions = seen.amounts[0].numbers() if seen.amounts else seen.actions
        return cls(np.column_stack([before, actions]), after - before, seen.starts)

    def error(self, predict: Predictor, horizon: int = 1) -> float:
        first = np.flatnonzero(self.episodes[horizon - 1 :] == self.episodes[: 1 - horizon or None])
        first = first[:: max(1, horizon // 4)]
        guess = true = self.inputs[first, :-1]
        for rows in first + np.arange(horizon)[:, None]:
            # A learner that diverges must still be given finite inputs.
            guess = guess + predict(np.column_stack([guess, self.inputs[rows, -1]])).clip(-1e6, 1e6)
            true = true + self.changes[rows]
        spread = (true - self.inputs[first, :-1]).std(axis=0)
        return float(np.mean(np.sqrt(np.mean((guess - true) ** 2, axis=0)) / spread))


def experience(inputs: np.ndarray, changes: np.ndarray | float = 0) -> clasm.Experience:
    return clasm.Experience.from_arrays(inputs[:, :-1], inputs[:, -1], inputs[:, :-1] + changes)


def learned(steps: clasm.Experience, seed: int) -> tuple[clasm.Model, float]:
    learner, seconds = cpu(clasm.CLASM(seed=seed, threads=1).fit, steps)
    return learner.model_, seconds


def changes_by(model: clasm.Model, inputs: np.ndarray) -> np.ndarray:
    return model.predict(experience(inputs)).to_numpy(float) - inputs[:, :-1]


def errors(predict: Predictor, fresh: Walk) -> dict[str, float]:
    return {"one step": fresh.error(predict), "20 steps": fresh.error(predict, HORIZON)}


def walks(world: str, seed: int) -> tuple[Walk, Walk]:
    return Walk.of(world, STEPS, seed), Walk.of(world, FRESH, seed + OTHER_WALK)


def own_row(world: str, seed: int) -> dict:
    seen, fresh = walks(world, seed)
    model, seconds = learned(experience(seen.inputs, seen.changes), seed)
    row = {"world": world, "learner": "clasm"} | errors(partial(changes_by, model), fresh)
    return row | {"seconds": seconds, "schemas": len(model.schemas)}


def peer_rows(world: str) -> list[dict]:
    rows, settings = [], {name: peer[1] for name, peer in PEERS.items()}
    tuning = Walk.of(world, FRESH, 2 * OTHER_WALK)
    for seed in SEEDS:
        seen, fresh = walks(world, seed)
        for name in PEERS:
            fits = {
                s: cpu(fitted, name, s, seed, seen.inputs, seen.changes) for s in settings[name]
            }
            best = min((tuning.error(fits[s][0]), s) for s in fits)[1]
            settings[name], (predict, seconds) = (best,), fits[best]
            row = {"world": world, "learner": f"{name} ({best})"} | errors(predict, fresh)
            rows.append(row | {"seconds": seconds})
    return rows


def ratios(rows: list[dict], world: str) -> dict:
    """clasm's medians over those of the peers that it is to beat. Below 1, it is the better."""
    own = {row["learner"].split()[0]: row for row in rows if row["world"] == world}
    found = {
        f"{name}, over {peer}": own["clasm"][name] / own[peer][name]
        for peer in ("MLP", "boosting")
        for name in ("one step", "20 steps")
    }
    speed = own["clasm"]["seconds"] / own["boosting"]["seconds"]
    return {"world": world} | found | {"seconds, over boosting": speed}


def law_row(name: str, seed: int) -> dict:
    (law, noise, start), rng = LAWS[name], np.random.default_rng(seed)
    draws = rng.random(STEPS)
    actions = {"thermostat": draws.round(), "heater": draws, "stock": (3 * draws) // 1 - 1}[name]
    values = [float(start)]
    for action in actions:
        values.append(law(values[-1], action) + rng.normal(0, noise))
    model = learned(experience(np.c_[values[:-1], actions], np.diff(values)[:, None]), seed)[0]
    row = {"case": name, "schemas": len(model.schemas)}
    for where, factor in (("in the log", 1), ("at ten times its values", 10)):
        x = factor * np.array(values[:-1])
        true = law(x, actions) - x
        misses = changes_by(model, np.c_[x, actions])[:, 0] - true
        row[f"miss over true change, {where}"] = np.sqrt(np.mean(misses**2) / np.mean(true**2))
    # A line through the predictions has the model's coefficients, however its schemas divide them.
    inputs = np.c_[np.array(values[:-1]) + 1, actions]
    both = np.c_[changes_by(model, inputs), law(*inputs.T) - inputs[:, 0]]
    found, true = np.linalg.lstsq(np.c_[inputs, np.ones(STEPS)], both)[0].round(9).T
    return row | {"worst coefficient, off by": np.abs(found[true != 0] / true[true != 0] - 1).max()}


def piecewise_row(pieces: int, seed: int) -> dict:
    system = Piecewise(pieces, 30, seed)
    model = learned(system.steps(STEPS, seed), seed)[0]
    return {
        "pieces": pieces,
        "schemas": len(model.schemas),
        "worst threshold, off by % of range": 100 * system.worst_threshold(model),
        "false thresholds": system.false_thresholds(model),
        "schemas with an irrelevant sensor": system.irrelevant_schemas(model),
    }


def worst(rows: list[dict]) -> dict:
    return {name: max(row[name] for row in rows) for name in rows[0]}


def scale_row(steps: int, irrelevant: int) -> dict:
    seconds = learned(Piecewise(5, irrelevant, 0).steps(steps, 0), 0)[1]
    return {"steps": steps, "irrelevant sensors": irrelevant, "seconds": seconds}


def main() -> None:
    logging.disable(logging.WARNING)  # of going beyond the log, which is done here on purpose
    threadpool_limits(1)
    learned(Piecewise(2, 0, 0).steps(500, 0), 0)  # loads the kernels
    rows = [row for w in WORLDS for row in (*(own_row(w, s) for s in SEEDS), *peer_rows(w))]
    rows = grouped(rows, "world", "learner")
    sizes = [(STEPS // 2, 30), (STEPS, 30), (2 * STEPS, 30), (STEPS, 15), (STEPS, 60)]
    write_report(
        f"Seeds: {len(SEEDS)}.",
        rows,
        "The aims for error are 0.5 of both in CartPole and MountainCar, and one step at 1 of "
        "boosting in the others. The aim for seconds is 0.5.",
        [ratios(rows, world) for world in WORLDS],
        "Known laws, with the worst seed for each figure:",
        [worst([law_row(name, seed) for seed in SEEDS]) for name in LAWS],
        "Piecewise systems with noisy readings and 30 irrelevant sensors, likewise the worst seed:",
        [worst([piecewise_row(pieces, seed) for seed in SEEDS]) for pieces in (2, 5, 10)],
        "Time to fit five pieces, with one seed:",
        [scale_row(*size) for size in sizes],
    )


if __name__ == "__main__":
    main()
