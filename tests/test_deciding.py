import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from test_model import model_of, schema, steps

import clasm
from clasm.agent.running import run
from clasm.worlds.hidden import HiddenWorld
from clasm.worlds.pomdp import Pomdp

BITS = steps([[0, 0, 0]] * 3, actions=["one", "two", "go"])


def trained(world, count):
    return clasm.CLASM().fit(clasm.record(world, count)).model_


def mean_return(agent, world, episodes):
    return np.mean(run(agent, world, 200 * episodes, seed=1, episodes=episodes).returns)


class Tank(gymnasium.Env):
    """The level leaks, and the action is how much to pour. It pays to keep it near 6."""

    observation_space, action_space = spaces.Box(0, 20, (1,)), spaces.Box(0, 1, (1,))
    sensor_names = ("level",)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.steps = self.np_random.uniform(0, 9), 0
        return np.array([self.level], np.float32), {}

    def step(self, action):
        self.level, self.steps = 0.9 * self.level + float(action[0]), self.steps + 1
        reward = -((self.level - 6) ** 2)
        return np.array([self.level], np.float32), reward, False, self.steps == 30, {}


def test_step_costs_and_a_cliff_are_weighed():
    world = gymnasium.make("CliffWalking-v1")
    agent = clasm.Agent(world, trained(world, 30_000), reward=True)
    assert mean_return(agent, world, 2) == -13
    agent.act(world.reset()[0])
    choice = agent.why()
    assert choice.action == "up" == max(choice.values, key=choice.values.get)
    assert choice.values["up"] == pytest.approx(-(1 - 0.99**13) / 0.01, abs=0.01)
    assert agent.instrumental_values()["right"] == pytest.approx(choice.values["right"] + 100)
    assert any("state=24" in str(because) for because in choice.because)


def test_chance_is_weighed():
    world = gymnasium.make("FrozenLake-v1")
    assert mean_return(clasm.Agent(world, trained(world, 30_000), reward=True), world, 300) > 0.65


def test_it_listens_before_it_opens_a_door():
    moves, hears = np.full((3, 2, 2), 0.5), np.full((3, 1, 2, 2), 0.5)
    moves[0], hears[0, 0] = np.eye(2), [[0.9, 0.1], [0.1, 0.9]]
    pays = np.array([[-1, -1], [-50, 10], [10, -50]])[:, :, None, None] * np.ones((2, 2))
    names = ("left", "right"), ("listen", "west", "east"), ("l", "r")
    world = HiddenWorld(Pomdp(*names, np.full(2, 0.5), moves, hears, (((), pays),)))
    assert run(clasm.Agent(world, trained(world, 10_000), reward=True), world, 2000).reward > 2000


def test_numbers_are_controlled_and_a_goal_is_judged_on_readings():
    world, model = Tank(), trained(Tank(), 3000)
    agent = clasm.Agent(world, model, reward=True)
    run(agent, world, 30)
    assert world.level == pytest.approx(6, abs=0.3)
    agent = clasm.Agent(world, model, goal="level>=9.2")
    outcome, levels = run(agent, world, 300), agent.experience.numbers("level")[1]
    assert outcome.successes == (levels >= 9.2).sum() > 5


def test_a_pole_is_balanced():
    world = gymnasium.make("CartPole-v1")
    agent = clasm.Agent(world, trained(world, 30_000), reward=True)
    outcome = run(agent, world, 2000, episodes=2)
    assert np.mean(outcome.returns) > 400 and outcome.successes == 0


def test_a_learner_finds_the_gain_in_few_steps():
    world = clasm.make_world("taxi")
    agent = clasm.Agent(world, learner=clasm.CLASM(), reward=True)
    run(agent, world, 2200)
    assert mean_return(agent, world, 15) > -30


def test_own_steps_correct_a_wrong_model_without_a_learner():
    dry, shifted = (
        gymnasium.make("FrozenLake-v1", is_slippery=False, desc=d)
        for d in (["SFF", "FFF", "FFG"], ["SFF", "FHH", "FFG"])
    )
    agent = clasm.Agent(shifted, trained(dry, 600), reward=True)
    run(agent, shifted, 500)
    assert mean_return(agent, shifted, 10) == 1


def test_a_model_without_reward_is_refused():
    world = clasm.make_world("flip")
    with pytest.raises(clasm.ClasmError, match="no reward"):
        clasm.Agent(world, trained(world, 300), reward=True)


def test_a_long_plan_is_found_and_not_called_shortest():
    names = [f"{stage}_{chr(97 + box)}" for box in range(24) for stage in ("a", "b", "c")]
    rules = [
        schema(names[at - 1] * bool(at % 3), name, 99, 99, name.upper())
        for at, name in enumerate(names)
    ]
    model = model_of(
        steps([[0] * 72] * 72, actions=list(map(str.upper, names)), names=names), *rules
    )
    start = dict.fromkeys(names, 0)
    long, short = (model.plan(start, names[2:count:3]) for count in (72, 6))
    assert (len(long), long.shortest, len(short), short.shortest) == (72, False, 6, True)
    with pytest.raises(clasm.NoPlan, match="budget"):
        model.plan(start, names[2::3], shortest=True, budget=20_000)


def test_a_policy_gets_further_than_any_plan():
    rules = schema("~a", "a", 1, 2, "one"), schema("a", "b", 1, 1, "two")
    model = model_of(BITS, *rules, schema("a", "c", 1, 1, "one"), schema("~a", "c", 1, 1, "two"))
    with pytest.raises(clasm.NoPlan, match="within 100 steps with probability 1"):
        model.plan("~a,~b,~c", "b,~c")
    policy = model.policy("~a,~b,~c", "b,~c", horizon=3)
    assert policy.probability == pytest.approx(0.75)
    assert [(rule.state["a"], rule.action) for rule in policy.rules] == [(0, "one"), (1, "two")]


def test_the_commands(command):
    lake = "gym:FrozenLake-v1"
    command("learn", lake, "--steps", 20_000, "--out", "run", "--no-figures")
    found = json.loads(command("act", "run", lake, "--episodes", 60, "--json").stdout)
    assert found["episodes"] == found["random"]["episodes"] == 60 and found["successes"] is None
    assert found["interval"][0] > found["random"]["interval"][1]
    assert "expected return" in command("act", "run", lake, "--steps", 3, "--why").stdout
    ask = "plan", "run", "--start", "state=0", "--goal", "state=15", "--policy"
    assert "within 100 steps with probability 0." in command(*ask).stdout
    assert "No policy" in command(*ask, "--horizon", 2, status=1).stderr
