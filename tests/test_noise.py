from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from conftest import room_rows, write_rows
from domains import flipped, post, write_trajectory
from domains import walk as walk_domain

import clasm
from clasm.induction.noise import denoise, fit_noise_model
from clasm.induction.noise.inference import infer_states
from clasm.induction.noise.readings import extract_readings
from clasm.report.landmarks import landmarks
from clasm.views.text import summary
from experiments import logs, machines, mixed_worlds, rooms
from experiments.common import with_noise


def estimate_noise(experience):
    return denoise(experience)[1]


@pytest.fixture
def room(tmp_path):
    return clasm.read_log(write_rows(tmp_path / "room.csv", room_rows(episodes=100, length=40)))


def test_the_rooms_laws_are_stated_through_noise(room, tmp_path):
    clasm.CLASM().fit(logs.misread(room, 0.08, 0)).model_.save(tmp_path / "run")
    model = clasm.load(tmp_path / "run")
    assert model.noise == pytest.approx({"door": 0.08, "lamp": 0.08}, abs=0.015)
    assert f"lamp {model.noise['lamp']:.1%}" in summary(model)
    assert model.plan("door=shut,lamp=0", "door=open").actions == ["switch", "push"]
    assert not model.synthetic_items


def test_probabilities_are_those_of_the_readings(room):
    model, fresh = (
        clasm.CLASM().fit(logs.misread(room, 0.08, 0)).model_,
        logs.misread(room, 0.08, 1),
    )
    odds = model.probabilities(fresh).to_numpy()
    assert 0.06 < odds.min() < odds.max() < 0.94
    assert fresh.after[odds > 0.8].mean() == pytest.approx(odds[odds > 0.8].mean(), abs=0.02)
    # A forecast that took each reading at its word would be wrong nearly twice as often as this.
    assert (model.predict(fresh)["lamp"] != fresh.after[:, -1]).mean() < 0.11


def test_a_forecast_through_noise_uses_only_the_past(room):
    steps = logs.misread(room, 0.08, 0)
    model, after = clasm.CLASM().fit(steps).model_, steps.after[:90].copy()
    after[-1] ^= 1
    early = model.probabilities(replace(steps[:90], after=after))
    assert np.array_equal(early, model.probabilities(steps)[:90])


def test_only_the_noisy_sensor_is_called_so(room):
    noisy, before, after = logs.misread(room, 0.05, 0), room.before.copy(), room.after.copy()
    before[:, -1], after[:, -1] = noisy.before[:, -1], noisy.after[:, -1]
    assert [*estimate_noise(replace(noisy, before=before, after=after))] == ["lamp"]


@pytest.mark.parametrize("world", ["microworld", "door", "float-reset", "gym:FrozenLake-v1"])
def test_chance_and_hidden_state_are_no_noise(world):
    assert not estimate_noise(clasm.record(world, 5000))


def test_a_sensor_that_really_flips_at_random_is_exact():
    flips = np.random.default_rng(0).random((5001, 3)) < 0.1
    assert not estimate_noise(logs.walk(flips.cumsum(axis=0) % 2, np.zeros(5000), [*"abc"]))


def test_the_microworlds_moves_are_stated_briefly(walk, microworld_model):
    model = clasm.CLASM(levels=1).fit(with_noise(walk[:30_000], 0.05, seed=0)).model_
    stated = replace(model, schemas=tuple(s for s in model.schemas if s.reliability >= 0.9))
    found = landmarks(stated, walk[30_000:])
    assert found["hand moves"][0] + found["glance moves"][0] >= 46
    assert len(model.schemas) <= 1.5 * len(microworld_model.up_to(1).schemas)


def count_errors(corrected, clean):
    """Return the numbers of wrong and of Unknown items in `corrected`."""
    is_unknown = corrected.after == -1
    return np.sum((corrected.after != clean.after) & ~is_unknown), is_unknown.sum()


def test_the_posterior_of_one_sensor_is_that_of_full_enumeration():
    noisy = logs.misread(mixed_worlds.generate_log(["categories"], 2000, 0), 0.1, 0)
    model = fit_noise_model(noisy)
    rng = np.random.default_rng(0)
    moves = rng.dirichlet(np.ones(4), size=(2, 4))
    initial = rng.dirichlet(np.ones(4))
    network = model.network._replace(
        probabilities=moves.ravel(), initial=initial, rates=np.array([0.3])
    )
    readings = extract_readings(noisy[:4])
    readings.values[2] = -1
    expected = np.zeros((5, 4))
    for path in product(range(4), repeat=5):
        likelihoods = np.where(readings.values[:, 0] == path, 0.7, 0.1)[[0, 1, 3, 4]]
        transitions = moves[readings.actions[:-1], path[:-1], path[1:]]
        expected[range(5), path] += initial[path[0]] * transitions.prod() * likelihoods.prod()
    posterior = infer_states(model.layout, network, np.arange(1), readings)
    assert posterior.beliefs == pytest.approx(expected / expected[0].sum(), abs=1e-5)
    assert posterior.statistics.log_likelihoods[0] == pytest.approx(np.log(expected[0].sum()))


@pytest.mark.parametrize(
    "components",
    [["grid"], ["objects"], ["categories"], ["objects", "grid", "categories"]],
    ids=str,
)
def test_nearly_all_wrong_readings_are_corrected(components):
    clean = mixed_worlds.generate_log(components, 5000, 0)
    noisy = logs.misread(clean, 0.05, 0)
    corrected, rates = denoise(noisy)
    assert rates == pytest.approx({sensor.name: 0.05 for sensor in clean.senses}, abs=0.012)
    assert sum(count_errors(corrected, clean)) < 0.02 * count_errors(noisy, clean)[0]


def test_numbers_rewards_and_missing_cells_pass_through():
    noisy = mixed_worlds.generate_log(["numbers", "grid", "reward", "noise", "missing"], 3000, 0)
    corrected, rates = denoise(noisy)
    assert len(rates) == 20 and "temperature" not in rates
    assert np.array_equal(*(e.numbers("temperature") for e in (corrected, noisy)), equal_nan=True)
    assert np.array_equal(corrected.after[:, -1], noisy.after[:, -1])
    assert (corrected.after[noisy.after == -1] == -1).all()
    assert np.array_equal(corrected.starts, noisy.starts)


def test_short_trajectories_pool_their_facts(tmp_path):
    worlds = (["v"], ["p", "q"], ["ash"]), (["w"], ["q", "r", "s"], ["elm", "oak"])
    courses = [walk_domain(*post(*world), 25, seed) for seed in range(4) for world in worlds]

    def read_courses(rate):
        paths = [
            write_trajectory(tmp_path / f"{index}.log", flipped(course, rate, index))
            for index, course in enumerate(courses)
        ]
        return clasm.read_log(paths)

    noisy = read_courses(0.1)
    clean = read_courses(0).aligned(noisy.sensors, noisy.action_names)
    corrected, rates = denoise(noisy)
    assert type(corrected) is type(noisy)
    assert np.median(list(rates.values())) == pytest.approx(0.1, abs=0.02)
    assert sum(count_errors(corrected, clean)) < 0.03 * count_errors(noisy, clean)[0]


def test_misleading_names_do_not_pool_the_facts():
    actions = np.random.default_rng(0).integers(4, size=4000)
    # Each button toggles the lamp of the next one.
    lamps = np.vstack([np.zeros(4), np.eye(4)[(actions + 1) % 4]]).cumsum(axis=0) % 2
    buttons = np.array([f"press({name})" for name in "abcd"])
    clean = logs.walk(lamps, buttons[actions], [f"lit({name})" for name in "abcd"])
    assert count_errors(denoise(with_noise(clean, 0.05, 0))[0], clean) == (0, 0)


def test_the_threads_do_not_affect_the_result():
    noisy = logs.misread(clasm.record("taxi", 12_000), 0.1, 0)
    expected, expected_rates = denoise(noisy)
    with ThreadPoolExecutor(3) as pool:
        corrected, rates = denoise(noisy, pool.map)
    assert rates == expected_rates and corrected.digest() == expected.digest()


def test_a_clean_log_is_returned_as_it_is(walk):
    corrected, rates = denoise(walk)
    assert corrected is walk and not rates


@pytest.mark.parametrize("seed", range(3))
def test_a_deterministic_network_has_no_noise(seed):
    rng = np.random.default_rng(seed)
    states = rng.permutation(list(product((0, 1), repeat=10)))
    inputs = states[:, rng.integers(10, size=(3, 10))]
    following = inputs[:, 0] & inputs[:, 1] | 1 - inputs[:, 2]
    assert not estimate_noise(clasm.Experience.from_arrays(states, [0] * len(states), following))


def test_cells_that_look_alike_are_no_noise():
    assert not estimate_noise(rooms.room((4, 5), 10_000, layout=0, seed=0))


def test_chance_beside_a_noisy_sensor_is_exact():
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=6000)
    lamp = np.cumsum([0, *actions]) % 2 ^ (rng.random(6001) < 0.05)
    coins = rng.random((6001, 2)) < (0.2, 0.5)
    drifts = (rng.random((6001, 2)) < (0.02, 0.2)).cumsum(axis=0) % 2
    steps = logs.walk(np.c_[lamp, coins, drifts], actions, ["lamp", *"abcd"])
    assert list(estimate_noise(steps)) == ["lamp"]


def test_the_filter_follows_hidden_state():
    world = machines.misread(machines.named_machines()["counter with a probe"], 0.05)
    model = clasm.CLASM().fit(clasm.record(world, 8000)).model_
    assert model.noise == pytest.approx({"obs": 0.05}, abs=0.01)
    assert model.score(clasm.record(world, 5000, seed=1)).wrong_steps < 0.06
