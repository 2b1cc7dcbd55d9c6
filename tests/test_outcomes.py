import numpy as np
import pytest

import clasm
from clasm.data.experience import Experience


def corridor(**outcomes):
    return Experience.from_arrays([0, 1, 0, 1], ["go"] * 4, [1, 2, 1, 2], names=["pos"], **outcomes)


def test_outcomes_rest_at_zero_and_are_results():
    steps = corridor(rewards=[-1, 5, -1, 5], terminated=[0, 1, 0, 0], truncated=[0, 0, 0, 1])
    assert steps.items[3:] == ("reward=-1", "reward=0", "reward=5", "end")
    assert steps.before[:, 3:].tolist() == [[0, 1, 0, 0]] * 4
    assert steps.after[:2, 3:].tolist() == [[1, 0, 0, 0], [0, 0, 1, 1]]
    assert steps.starts[1:].tolist() == [False, True, False]
    assert steps[1:].rewards.tolist() == [5, -1, 5]
    assert steps.terminated.tolist() == [False, True, False, False]
    assert steps.truncated.tolist() == [False, False, False, True]


def test_an_outcome_that_is_always_zero_is_no_sensor_but_is_known():
    rich, quiet = corridor(rewards=[0, 1, 0, 1]), corridor(rewards=[0] * 4)
    assert quiet.items == corridor().items
    assert quiet.aligned(rich.sensors, ("go",)).after[:, -1].tolist() == [0] * 4
    assert corridor().aligned(rich.sensors, ("go",)).after[:, -1].tolist() == [-1] * 4
    assert Experience.concatenate([quiet, rich]).after[:, -1].tolist() == [0, 0, 0, 0, 0, 1, 0, 1]


@pytest.mark.parametrize("low", [-1, 0.003])
def test_zero_has_a_range_of_its_own_among_many_rewards(low):
    rewards = np.append(np.zeros(200), np.linspace(low, 1, 100))
    steps = Experience.from_arrays([0] * 300, [0] * 300, [0] * 300, rewards=rewards)
    assert (steps.after[:, 1 + steps.sensors[-1].rest] == (rewards == 0)).all()
    assert (steps.rewards == rewards).all()


def test_a_walk_keeps_rewards_and_tells_an_end_from_a_time_limit():
    taxi, lake = clasm.record("taxi", 450), clasm.record("gym:FrozenLake-v1", 200)
    assert {*taxi.rewards} == {-1, -10}
    assert np.flatnonzero(taxi.truncated).tolist() == [199, 399]
    assert "end" not in taxi.items
    assert lake.terminated.any()
    assert (lake.starts[1:] == lake.terminated[:-1]).all()
