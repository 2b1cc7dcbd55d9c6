"""Logs that mix grids, objects, numbers, categories, hidden state, noise and rewards."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import clasm
from experiments import mixed_worlds

STEP_COUNT = 5000


@cache
def fit_mixed_world(*features):
    return clasm.CLASM(threads=1).fit(mixed_worlds.generate_log(features, STEP_COUNT, 0)).model_


def count_laws(model):
    """Leaves out setters and composite actions, which each action or goal has anew."""
    setters = {setter for item in model.synthetic_items for setter in item.evidence.setters}
    actions = model.vocabulary.goals
    return sum(schema not in setters and schema.action not in actions for schema in model.schemas)


def mark_known_limit(features):
    if features != ("grid", "hidden"):
        return features
    reason = "no item says that the robot is in a row, and no one cell is a significant cue"
    return pytest.param(features, marks=pytest.mark.xfail(reason=reason, strict=True))


@pytest.mark.parametrize("features", list(map(mark_known_limit, mixed_worlds.PAIRS)), ids="+".join)
def test_each_pair_of_features_is_learned_exactly(features):
    model = fit_mixed_world(*features)
    components = mixed_worlds.remove_corruptions(features)
    fresh = mixed_worlds.generate_log(components, 1000, 1)
    # The filter of a noisy model would weigh these exact readings against its own predictions.
    assert replace(model, noise={}).score(fresh).wrong_steps == 0
    assert bool(model.noise) == ("noise" in features and components != ["numbers"])
    # One hidden bit is one item, or a group of two alternatives.
    assert len(model.synthetic_items) <= (2 if "hidden" in features else 0)
    counts = [1 if name == "reward" else count_laws(fit_mixed_world(name)) for name in components]
    # A gate splits each of up to four schemas in two, or in one for each cell of a row.
    assert count_laws(model) <= sum(counts) + 4 * (4 if features[0] == "grid" else 2)


def generate_columns(kind, earlier, rng):
    """`earlier` holds the number of the action before each row."""
    steps, first, second = len(earlier), np.cumsum(earlier == 0), np.cumsum(earlier == 1)
    match kind:
        case "line":
            return {f"pos{at}": 1 * (np.cumsum(earlier % 3 - 1) % 5 == at) for at in range(5)}
        case "grid":
            here = {(x, y): (first % 3 == x) & (second % 4 == y) for x, y in np.ndindex(3, 4)}
            return {f"c[{x},{y}]": np.where(on, "me", "air") for (x, y), on in here.items()}
        case "view":
            tape = rng.integers(2, size=steps + 9)
            return {f"v{at}": tape[first + at] for at in range(8)}
        case "objects":
            return {f"on({a},{b})": np.cumsum(earlier == at) % 2 for at, (a, b) in enumerate(PAIRS)}
        case "number":
            moves = 0.37 * (earlier - 1) + rng.normal(0, 0.05, steps)
            return {"temp": np.cumsum(moves).clip(-5, 9).round(3)}
        case "count":
            return {"stock": first - np.cumsum(earlier == 2)}
        case "hidden":
            return {"out": 1 * ((first % 3 == 0) & (earlier == 1))}
    return {"lamp": first % 2, "reward": rng.choice([0, 1, -2.5], steps)}


PAIRS = "ab", "bc", "ca", "ba"
KINDS = "line", "grid", "view", "objects", "number", "count", "hidden", "reward"


def generate_mixture(seed):
    rng = np.random.default_rng(seed)
    steps, actions = rng.choice([25, 80, 400]), rng.integers(1, 7)
    names = [rng.choice([f"a{n}", f"go({n % 3},{n // 3})", *[f"press_{n}"] * 4]) for n in range(6)]
    taken = rng.integers(actions, size=steps)
    log = {"episode": np.arange(steps) // rng.choice([7, 50, 400]), "action": np.take(names, taken)}
    for kind in rng.choice(KINDS, rng.integers(1, 5), replace=False):
        log |= generate_columns(kind, np.append(0, taken[:-1]), rng)
    roles = {name: "sensor" for name in log if name not in ("episode", "action", "reward")}
    return clasm.read_log(pd.DataFrame(log), alignment="next", columns=roles)


@pytest.mark.parametrize("seed", range(30))
def test_a_mixed_log_is_learned_and_put_to_use(seed, tmp_path):
    steps = generate_mixture(seed)
    model = clasm.CLASM().fit(steps).model_
    model.save(tmp_path / "run")
    loaded = clasm.load(tmp_path / "run")
    assert loaded.predict(steps).equals(model.predict(steps))
    assert loaded.ground().predict(steps).equals(model.predict(steps))
    assert "(:goal" in clasm.export(loaded, "pddl", tmp_path / "task")[1].read_text()
    rival = clasm.MarginalAttribution().fit(steps).model_
    assert clasm.compare(model, rival, on=steps).steps == len(steps)
    if goals := [c for s in model.ground().schemas for c in s.result if c.relation == "="]:
        with suppress(clasm.NoPlan):
            assert 0 <= model.plan(steps.before[0], str(goals[0]), budget=2000).probability <= 1
