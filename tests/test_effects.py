"""The proposal of numeric effects, and the training label of each step."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import clasm
from clasm.data import packed
from clasm.data.effects import Comparison
from clasm.data.sensors import ON, UNKNOWN, item_slices
from clasm.induction.effects import add_thresholds, encode_numbers, round_threshold

ACTIONS = ["fill", "drain", "wait"]


def generate_log(draw_state, step, actions, step_count=4000, episode_length=40, noise=0.0):
    """`step` returns the sensors that change. Real readings get Gaussian `noise`."""
    rng = np.random.default_rng(0)
    rows = []
    for index in range(step_count):
        if index % episode_length == 0:
            state = draw_state(rng)
        action = actions[rng.integers(len(actions))]
        readings = {
            name: value + rng.normal(0, noise) if isinstance(value, float) else value
            for name, value in state.items()
        }
        rows.append({"episode": index // episode_length, **readings, "action": action})
        state = state | step(state, action, rng)
    return pd.DataFrame(rows)


def generate_tank_log(fill, noise=0.0):
    """`fill` returns the level after that action. `drain` subtracts 1.5."""

    def step(state, action, rng):
        level = state["level"]
        return {
            "level": fill(level, rng) if action == "fill" else level - 1.5 * (action == "drain")
        }

    return generate_log(lambda rng: {"level": rng.uniform(20, 80)}, step, ACTIONS, noise=noise)


def encode_log(log, **options):
    return encode_numbers(clasm.read_log(log), **options).experience


def get_effects(experience):
    return {s.name: set(s.values[1:]) for s in experience.sensors if s.kind == "number"}


def get_thresholds(experience):
    return {s.name for s in experience.sensors if s.compares and s.compares.relation == "<"}


def get_labels(experience, name):
    index = [sensor.name for sensor in experience.sensors].index(name)
    return experience.after[:, item_slices(experience.sensors)[index]]


def predict_changes(sensor, level):
    """Return the change that each effect of `sensor` predicts at `level`, in ascending order."""
    return sorted(
        sum(size * level ** len(factors) for size, factors in effect.summands)
        for effect in sensor.effects
    )


@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize(
    ("fill", "changes_at_40"),
    [
        (lambda level, rng: level + 5.5 * (rng.random() < 0.5), [5.5]),
        (lambda level, rng: level + 2.5 * (rng.random() < 0.03), [2.5]),
        (lambda level, rng: level + 2.0 * rng.integers(5), [2, 4, 6, 8]),
        (lambda level, rng: level + 0.1 * (rng.choice([10, 90]) - level), [-3, 5]),
        (lambda level, rng: level * rng.choice([0.9, 1.1]), [-4, 4]),
        (lambda level, rng: level + 0.2 * (50 - level) * (rng.random() < 0.5), [2]),
    ],
)
def test_each_mode_is_an_effect(fill, changes_at_40, noise):
    experience = encode_log(generate_tank_log(fill, noise))
    (sensor,) = experience.sensors
    expected = sorted([-1.5, 0, *changes_at_40])
    assert predict_changes(sensor, 40) == pytest.approx(expected, abs=0.05)
    for effect in sensor.effects:
        assert effect.spread == pytest.approx(noise * math.sqrt(2), rel=0.25)
    assert ((experience.after == ON).sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.exponential(2), lambda rng: 3 + rng.standard_t(3)]
)
def test_a_skewed_or_heavy_tailed_change_is_one_effect(draw):
    experience = encode_log(generate_tank_log(lambda level, rng: level + draw(rng), 0.1))
    assert len(get_effects(experience)["level"]) == 2
    assert not get_thresholds(experience)


def test_a_threshold_is_placed_under_a_chance_outcome():
    log = generate_tank_log(lambda level, rng: level + 4 * (level < 61.8 and rng.random() < 0.6))
    assert get_thresholds(encode_log(log)) == {"level<61.8"}


def test_an_effect_that_predicts_the_same_reading_is_unknown():
    log = generate_tank_log(lambda level, rng: min(70, level + 5) if rng.random() < 0.5 else level)
    log = log[log.groupby("episode")["level"].transform("first") < 70]
    experience = encode_log(log)
    index = experience.sensors[0].values.index("+= 5 up to 70")
    is_full = (experience.numbers("level") == 70).all(axis=0)
    assert is_full.sum() > 100
    assert (experience.after[is_full][:, [0, index]] == [ON, UNKNOWN]).all()
    is_fill = experience.actions == experience.action_names.index("fill")
    labels = experience.after[is_fill, index]
    assert labels[labels != UNKNOWN].mean() == pytest.approx(0.5, abs=0.05)


def test_a_noisy_number_is_clipped_at_its_bounds():
    def step(state, action, rng):
        change = {"fill": 5.5, "drain": -3.25, "wait": 0}[action]
        return {"level": float(np.clip(state["level"] + change, 0, 100))}

    log = generate_log(lambda rng: {"level": rng.uniform(0, 100)}, step, ACTIONS, noise=0.1)
    _, *effects = encode_log(log).sensors[0].effects
    assert {(effect.low, effect.high) for effect in effects} == {(0, None), (None, 100)}


@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize("limits", [(0, 100), (-999, -999), (-1e4, 1e4)])
def test_wild_cells_change_no_effect(limits, noise):
    log = generate_tank_log(lambda level, rng: level + 3 - 0.03 * level, noise)
    rng = np.random.default_rng(1)
    is_wild = rng.random(len(log)) < 0.02
    log.loc[is_wild, "level"] = rng.uniform(*limits, is_wild.sum())
    experience = encode_log(log)
    (sensor,) = experience.sensors
    assert predict_changes(sensor, 40) == pytest.approx([-1.5, 0, 1.8], abs=0.02)
    assert max(effect.spread for effect in sensor.effects) <= 1.6 * noise
    assert 0.03 < (experience.after == UNKNOWN).all(axis=1).mean() < 0.05


def test_a_pulse_with_a_cause_is_no_wild_cell():
    actions = ["fire", *["wait"] * 30]
    log = generate_log(
        lambda rng: {"current": 0.0},
        lambda state, action, rng: {"current": 50.0 if action == "fire" else 0.0},
        actions,
        noise=0.1,
    )
    assert (get_labels(encode_log(log), "current") == ON).any(axis=1).mean() > 0.999


def test_a_rare_huge_jump_changes_no_other_effect():
    def fill(level, rng):
        return level + 2.5 + rng.uniform(1e4, 1e5) * (rng.random() < 0.004)

    sensor = encode_log(generate_tank_log(fill, 0.1)).sensors[0]
    assert predict_changes(sensor, 40)[:3] == pytest.approx([-1.5, 0, 2.5], abs=0.02)


def test_missing_inputs_create_no_leaves():
    def step(state, action, rng):
        return {
            "a": state["a"] + (action == "fill") - 0.5,
            "b": 0.8 * state["b"] + 0.2 * state["a"],
        }

    log = generate_log(
        lambda rng: dict(zip("abc", rng.uniform(0, 50, 3), strict=True)), step, ACTIONS
    )
    log[["a", "b", "c"]] = log[["a", "b", "c"]].mask(
        np.random.default_rng(1).random((4000, 3)) < 0.4
    )
    experience = encode_log(log)
    assert get_effects(experience)["b"] == {"+= 0.2 a - 0.2 b"}
    assert not get_thresholds(experience)


def test_a_gate_that_no_item_expresses_causes_no_cuts():
    rng = np.random.default_rng(0)
    cells = rng.integers(2, size=(5000, 200))
    level = rng.uniform(0, 100, 5000)
    change = 5.5 * (cells.sum(axis=1) % 2) + rng.normal(0, 0.1, 5000)
    experience = clasm.Experience.from_arrays(
        np.c_[cells, level], np.zeros(5000, int), np.c_[cells, level + change]
    )
    encoding = encode_numbers(experience)
    assert predict_changes(encoding.experience.sensors[-1], 0) == pytest.approx([0, 5.5], abs=0.02)
    assert not any(candidate.context for candidate in encoding.candidates)


def test_the_leaves_of_a_curve_are_candidates_that_partition_it():
    level = np.random.default_rng(0).uniform(-3, 3, 4000)
    experience = clasm.Experience.from_arrays(level, np.zeros(4000, int), level + np.sin(level))
    encoding = encode_numbers(experience)
    columns = {item: index for index, item in enumerate(encoding.experience.items)}
    activations = np.zeros(4000, int)
    for candidate in encoding.candidates:
        is_active = np.ones(4000, bool)
        for item, is_on in candidate.context:
            is_active &= encoding.experience.before[:, columns[item]] == is_on
        assert encoding.experience.after[is_active, columns[candidate.result[0].item]].all()
        activations += is_active
    assert len(encoding.candidates) > 3
    assert (activations == 1).all()


def test_a_family_shares_effects_and_thresholds_except_with_a_member_that_differs():
    def step(state, action, rng):
        verb, vat = action.split("_")
        level = state[f"level_{vat}"]
        rise = (7 if vat == "d" else 4.321) * (level < 30.5)
        return {f"level_{vat}": level + (rise if verb == "fill" else -2)}

    actions = [f"{verb}_{vat}" for verb in ("fill", "drain") for vat in "abcd"]
    log = generate_log(
        lambda rng: {f"level_{vat}": rng.uniform(0, 60) for vat in "abcd"}, step, actions, noise=0.1
    )
    experience = encode_log(log)
    first, second, third, other = experience.sensors[:4]
    assert first.effects == second.effects == third.effects
    assert predict_changes(first, 0) == pytest.approx([-2, 0, 4.321], abs=0.02)
    assert predict_changes(other, 0) == pytest.approx([-2, 0, 7], abs=0.02)
    edges = [sensor.compares.edge for sensor in experience.sensors[4:]]
    assert edges[0] == edges[1] == edges[2] == pytest.approx(30.5, abs=0.2)


def test_counts_with_few_values_are_numbers():
    def step(state, action, rng):
        if action == "gather":
            return {name: state[name] + int(rng.random() < 0.2) for name in ("wood", "stone")}
        if action == "craft" and state["wood"] >= 2 and state["stone"] >= 1:
            return {
                "wood": state["wood"] - 2,
                "stone": state["stone"] - 1,
                "axes": state["axes"] + 1,
            }
        return {}

    start = {"wood": 0, "stone": 0, "axes": 0}
    log = generate_log(lambda rng: start, step, ["gather", "craft", "wait"], 3000, 15)
    assert log["axes"].max() <= 2
    experience = encode_log(log)
    expected = {"wood": {"+= 1", "-= 2"}, "stone": {"+= 1", "-= 1"}, "axes": {"+= 1"}}
    assert get_effects(experience) == expected
    assert get_thresholds(experience) >= {"wood<2", "stone<1"}


def test_a_rarely_used_member_is_a_count_like_its_family():
    def step(state, action, rng):
        name = action.replace("add", "stock")
        return {name: state[name] + 1} if action != "add_c" or rng.random() < 0.002 else {}

    start = {"stock_a": 0, "stock_b": 0, "stock_c": 0}
    log = generate_log(lambda rng: start, step, ["add_a", "add_b", "add_c"])
    assert log["stock_c"].max() == 1
    assert get_effects(encode_log(log)) == {name: {"+= 1"} for name in start}


def test_an_exact_linear_law_replaces_the_changes_that_it_repeats():
    def step(state, action, rng):
        if action == "sell":
            return {"wood": 0, "coins": state["coins"] + 3 * state["wood"]}
        return {"wood": state["wood"] + int(rng.random() < 0.5)}

    log = generate_log(lambda rng: {"wood": 0, "coins": 0}, step, ["chop", "chop", "sell"])
    assert get_effects(encode_log(log)) == {"wood": {"+= 1", ":= 0"}, "coins": {"+= 3 wood"}}


@pytest.mark.parametrize("world", ["taxi", "tower", "gym:FrozenLake8x8-v1", "gym:CliffWalking-v1"])
def test_positions_and_state_ids_stay_categories(world):
    experience = clasm.record(world, 3000)
    assert encode_numbers(experience).experience is experience


def test_the_result_does_not_depend_on_the_threads():
    experience = clasm.record("gym:CartPole-v1", 2000)
    with ThreadPoolExecutor(2) as pool:
        threaded = encode_numbers(experience, map_function=pool.map)
    expected = encode_numbers(experience)
    assert threaded.candidates == expected.candidates
    assert np.array_equal(threaded.experience.after, expected.experience.after)


@pytest.mark.parametrize("is_packed", [False, True])
def test_added_thresholds_keep_the_training_labels(is_packed, monkeypatch):
    experience = encode_log(generate_tank_log(lambda level, rng: level + 4 * (level < 60)))
    if is_packed:
        monkeypatch.setattr(packed, "WHOLE_STEPS", 100)
    extended = add_thresholds(experience, [Comparison("level", "<", edge) for edge in (60.0, 33.0)])
    assert extended.items == (*experience.items, "level<33")
    assert np.array_equal(np.asarray(extended.after)[:, :-1], experience.after)
    assert np.array_equal(np.asarray(extended.before)[:, -1], experience.numbers("level")[0] < 33)


@pytest.mark.parametrize(
    ("below", "above", "is_whole", "expected"),
    [
        (61.27, 61.34, False, 61.3),
        (54.49, 54.5, False, 54.5),
        (79.99, 80.4, False, 80),
        (80.0, 80.4, False, 80.2),
        (-0.3, 0.2, False, 0),
        (-2.46, -2.38, False, -2.4),
        (1.2e-7, 2.9e-7, False, 2e-7),
        (1, 2, True, 2),
        (6, 12, True, 10),
    ],
)
def test_a_threshold_is_the_shortest_decimal(below, above, is_whole, expected):
    assert round_threshold(below, above, is_whole) == expected
