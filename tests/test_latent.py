"""Hidden state behind numbers and conditions, cues, and what is no hidden state."""

import math

import numpy as np
import pandas as pd
import pytest

import clasm
from clasm.latent.code_lengths import compute_held_out_loss, compute_split_lengths, renumber_rows


def fit_model(experience):
    return clasm.CLASM(threads=1).fit(experience).model_


def record_corridors(episode_count, seed, lengths, sign_count, action_count, is_episodic=True):
    """One sensor shows a sign, a corridor with one of `lengths`, a fork, and the outcome."""
    rng = np.random.default_rng(seed)
    before, actions, after, episodes = [], [], [], []
    signs = rng.integers(sign_count, size=episode_count + 1)
    for episode in range(episode_count):
        readings = [f"sign-{signs[episode]}", *["hall"] * rng.choice(lengths), "fork"]
        own_actions = rng.integers(action_count, size=len(readings)).tolist()
        readings.append("won" if own_actions[-1] == signs[episode] else "lost")
        if not is_episodic:
            own_actions.append(int(rng.integers(action_count)))
            readings.append(f"sign-{signs[episode + 1]}")
        before += readings[:-1]
        after += readings[1:]
        actions += [f"go-{action}" for action in own_actions]
        episodes += [episode if is_episodic else 0] * len(own_actions)
    return clasm.Experience.from_arrays(before, actions, after, names=["view"], episodes=episodes)


@pytest.mark.parametrize(
    ("lengths", "sign_count", "action_count", "is_episodic"),
    [
        ([30], 2, 2, True),
        ([12], 2, 3, True),
        ([70], 2, 2, True),
        (range(10, 40), 2, 2, True),
        ([20], 5, 5, True),
        (range(15, 25), 3, 3, False),
    ],
)
def test_a_sign_is_remembered_through_identical_cells(
    lengths, sign_count, action_count, is_episodic
):
    shape = lengths, sign_count, action_count, is_episodic
    model = fit_model(record_corridors(300, 0, *shape))
    fresh = record_corridors(100, 1, *shape)
    column = fresh.column("view")
    before, after = column.labels[column.codes]
    predicted = model.predict(fresh)["view"].to_numpy()
    assert (predicted == after)[before == "fork"].all()


def record_tank(step_count, seed, *, has_gauge=True, min_turn_level=0.0):
    """`turn` toggles a hidden valve from `min_turn_level` up, and `pump` works while it is open."""
    rng = np.random.default_rng(seed)
    rows = []
    for episode in range(step_count // 50):
        level = round(rng.uniform(20, 70), 2)
        is_open = False
        gauge = 0
        for action in [*rng.choice(["turn", "check", "pump", "drain"], 50), None]:
            rows.append({"episode": episode, "level": level, "gauge": gauge, "action": action})
            gauge = int(action == "check" and is_open)
            is_open ^= action == "turn" and level >= min_turn_level
            level = round(level + 4.5 * (action == "pump" and is_open) - 2 * (action == "drain"), 2)
    frame = pd.DataFrame(rows)
    return clasm.read_log(frame if has_gauge else frame.drop(columns="gauge"))


@pytest.mark.parametrize("has_gauge", [True, False])
def test_hidden_state_gates_an_effect_on_a_number(has_gauge):
    model = fit_model(record_tank(4000, 0, has_gauge=has_gauge, min_turn_level=-np.inf))
    fresh = record_tank(1000, 1, has_gauge=has_gauge, min_turn_level=-np.inf)
    assert len(model.synthetic_items) == 2
    assert model.predict(fresh)["level"].to_numpy() == pytest.approx(fresh.numbers("level")[1])
    assert list(model.plan("level=40", "level>=48").actions) == ["turn", "pump", "pump"]


def test_a_threshold_gates_hidden_state(tmp_path):
    fit_model(record_tank(6000, 0, min_turn_level=35)).save(tmp_path / "run")
    model = clasm.load(tmp_path / "run")
    assert len(model.synthetic_items) == 2
    edges = [sensor.compares.edge for sensor in model.vocabulary.sensors if sensor.compares]
    assert pytest.approx(35, abs=0.2) in edges
    assert model.score(record_tank(2000, 1, min_turn_level=35)).wrong_steps < 0.002


def test_a_delay_after_another_sensor_is_found():
    rng = np.random.default_rng(0)
    bell = rng.random(4001) < 0.2
    rows = np.column_stack([bell, np.roll(bell, 3), rng.integers(2, size=(4001, 20))])
    experience = clasm.Experience.from_arrays(rows[:-1], rng.integers(2, size=4000), rows[1:])
    predicted = fit_model(experience[:3000]).predict(experience[3000:])["x1"].to_numpy()
    assert (predicted == rows[3001:, 1])[3:].all()


def test_nearness_to_an_oblique_boundary_is_no_hidden_state():
    rng = np.random.default_rng(0)
    actions = rng.integers(4, size=6000)
    moves = np.array([[1.5, 0], [-1.5, 0], [0, 0.7], [0, -0.7]])
    positions = [np.zeros(2)]
    for action in actions:
        positions.append((0.99 * positions[-1] + moves[action]).round(4))
    x, y = np.transpose(positions)
    rows = np.column_stack([x, y, x + 2 * y > 1])
    experience = clasm.Experience.from_arrays(rows[:-1], actions, rows[1:])
    assert not fit_model(experience).synthetic_items


def test_code_lengths_match_their_definitions():
    rng = np.random.default_rng(0)
    classes, outcomes, blocks = rng.integers(3, size=(3, 200))
    features = rng.integers(-1, 2, size=(2, 200))

    def compute_length(values):
        counts = np.unique(values, return_counts=True)[1]
        choice_length = math.log(math.comb(3, len(counts)))
        entropy = -(counts * np.log(counts / len(values))).sum()
        return entropy + 0.5 * (len(counts) - 0.5) * np.log(len(values) + 1) + choice_length

    expected = [
        [
            sum(compute_length(outcomes[(classes == own) & (feature == v)]) for v in (-1, 0, 1))
            for own in range(3)
        ]
        for feature in features
    ]
    np.testing.assert_allclose(compute_split_lengths(features, classes, outcomes), expected)

    expected_loss = 0.0
    for own, outcome, block in zip(classes, outcomes, blocks, strict=True):
        others = outcomes[(classes == own) & (blocks != block)]
        expected_loss -= np.log(((others == outcome).sum() + 0.5 / 3) / (len(others) + 0.5))
    assert compute_held_out_loss(classes, outcomes, blocks) == pytest.approx(expected_loss)

    columns = [features[0], rng.integers(10_000, size=200), classes]
    inverse = np.unique(np.transpose(columns), axis=0, return_inverse=True)[1]
    assert np.array_equal(renumber_rows(columns), inverse)


@pytest.mark.parametrize("step_count", [4000, 6000])
def test_a_fit_that_goes_on_from_one_level_finds_the_hidden_state(step_count):
    experience = clasm.record("flip", 6000)
    first = clasm.CLASM(levels=1).fit(experience[:step_count]).model_
    second = clasm.CLASM(levels=2).fit(experience, start=first).model_
    fresh = clasm.record("flip", 1000, seed=1)
    assert first.score(fresh).wrong_steps > 0.1
    assert second.score(fresh).wrong_steps < 0.01
