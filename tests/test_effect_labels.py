"""The labels of numeric effects in an aligned experience."""

import gymnasium
import numpy as np

import clasm
from clasm.core.schema import Schema
from clasm.core.terms import Condition
from clasm.core.trials import recount
from clasm.core.vocabulary import Vocabulary
from clasm.data import packed
from clasm.data.effects import Comparison, Effect, Scale
from clasm.data.sensors import Sensor

EFFECTS = (
    Effect(((2.5, ()),), high=10.0),
    Effect(((-0.5, ("level",)),), spread=0.01),
)
SENSORS = (
    Sensor.number("level", "sensor", Scale(0.0, 10.0, 1.0, False), EFFECTS),
    Sensor.threshold(Comparison("level", "<", 5.0)),
)
# The reading before and after a step, and the labels of no change and of `EFFECTS`.
CASES = [
    (1.1, 1.1, [1, 0, 0]),
    (1.1, 3.6, [0, 1, 0]),
    (9.0, 10.0, [0, 1, 0]),
    (10.0, 10.0, [1, 1, 0]),
    (8.0, 4.03, [0, 0, 1]),
    (8.0, 4.05, [-1, -1, -1]),
    (1.1, 1.11, [-1, -1, -1]),
    (np.nan, 2.0, [-1, -1, -1]),
    (2.0, np.nan, [-1, -1, -1]),
]


def align_cases():
    before, after, _ = zip(*CASES, strict=True)
    steps = clasm.Experience.from_arrays(before, ["fill"] * len(CASES), after, names=["level"])
    return steps.aligned(SENSORS, ("fill",))


def test_every_effect_that_explains_a_step_is_on():
    assert align_cases().after.tolist() == [[*labels, -1] for _, _, labels in CASES]


def test_a_packed_log_has_the_same_labels(monkeypatch):
    expected = align_cases().after
    monkeypatch.setattr(packed, "WHOLE_STEPS", 4)
    assert isinstance(align_cases().after, packed.States)
    assert np.array_equal(align_cases().after, expected)


def test_recount_counts_a_numeric_schema():
    schema = Schema((), "fill", (Condition("level += 2.5 up to 10", True),))
    (counted,) = recount([schema], Vocabulary(SENSORS, ("fill",)), align_cases())
    assert (counted.successes, counted.activations) == (3, 5)


class LockedPump(gymnasium.Env):
    """`pump` works while a hidden lock is open. The lock starts at random, and `turn` flips it."""

    sensor_names = ("level",)
    action_names = ("turn", "pump")
    observation_space = gymnasium.spaces.Box(0, 1000, (1,), np.float64)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = self.np_random.uniform(10, 20)
        self.is_open = bool(self.np_random.integers(2))
        self.step_count = 0
        return np.array([self.level]), {}

    def step(self, action):
        self.is_open ^= action == 0
        self.level += 5.5 * (action == 1 and self.is_open)
        self.step_count += 1
        return np.array([self.level]), 0.0, False, self.step_count >= 30, {}


def test_an_agent_infers_a_hidden_state_from_a_number():
    env = LockedPump()
    model = clasm.CLASM(threads=1).fit(clasm.record(env, 3000)).model_
    agent = clasm.Agent(env, model, goal="level>=60")
    for seed in range(8):
        observation, _ = env.reset(seed=seed)
        for step in range(13):  # ten pumps, after at most a turn, a vain pump and another turn
            observation, *_ = env.step(agent.act(observation))
            is_last = step == 12 or observation[0] >= 60
            agent.observe(observation, 0.0, False, is_last)
            if is_last:
                break
        assert observation[0] >= 60
