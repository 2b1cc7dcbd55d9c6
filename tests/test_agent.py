import json

import gymnasium
import numpy as np
import pytest
from PIL import Image
from test_model import conditions, model_of, schema, steps

import clasm
from clasm.agent.running import explored, run
from clasm.planning.controllers import Execution
from experiments import exploration, reaching

BITS = steps([[0, 0, 0]] * 3, actions=["one", "two", "go"])


def test_a_composite_action_is_enabled_recovers_and_times_out():
    model = model_of(BITS, schema("a", "b", 9, 9, "one"), schema("b", "c", 9, 9, "two"))

    def follow(*path):
        going = Execution(model.planner, conditions("c"))
        return [going.next_action(model.transition.start(np.array(at, np.int8))) for at in path]

    assert follow((0, 0, 0)) == [None]
    path = (1, 0, 0), (1, 1, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1)
    assert follow(*path) == ["one", "two", "one", "two", None]
    assert follow(*[(1, 0, 0)] * 12) == ["one"] * 7 + [None] * 5


def test_microworld_goals_are_reached(microworld_model):
    reached = {
        row["task"]: row["% reached"] for row in reaching.measure(microworld_model, 1, rounds=1)
    }
    assert min(reached["hand"], reached["glance"]) >= 99


def test_curiosity_finds_rare_events_and_is_not_trapped_by_noise():
    test = exploration.everywhere()
    curious = explored("playroom", clasm.CLASM(), "curious", 1500, seed=0)
    plain = clasm.record("playroom", 1500)
    assert exploration.error(curious[:750], test) < exploration.error(plain, test)
    assert np.mean(curious.actions == curious.action_names.index("zap")) < 0.3


@pytest.mark.parametrize("how", ["random", "drescher"])
def test_a_live_learner_takes_composite_actions_and_spreads_the_rest(how):
    world = clasm.make_world("playroom")
    agent = clasm.Agent(world, learner=clasm.CLASM(levels=1), explore=how)
    run(agent, world, 1500)
    assert agent.explorer.composites_taken > 5
    assert np.bincount(agent.experience.actions).min() > 200


def test_an_agent_learns_to_earn_reward_in_a_users_loop():
    world = gymnasium.make("FrozenLake-v1", is_slippery=False)
    agent, rewards = clasm.Agent(world, learner=clasm.CLASM(), reward=True), []
    observation, _ = world.reset(seed=0)
    for _ in range(2500):
        observation, reward, terminated, truncated, _ = world.step(agent.act(observation))
        agent.observe(observation, reward, terminated or truncated)
        if terminated or truncated:
            rewards.append(reward)
            observation, _ = world.reset()
    assert np.mean(rewards[-50:]) > 0.7
    delegated = agent.delegated_values()
    assert delegated["state=14"] > delegated["state=0"]


def test_the_commands(command, tmp_path):
    command(
        "learn", "doorkey", "--steps", 4000, "--explore", "curious", "--out", "run", "--no-figures"
    )
    words = "act", "run", "doorkey", "--goal", "cell=x3y3", "--steps", 60, "--json"
    outcome = json.loads(command(*words, "--animation", "film.gif").stdout)
    assert outcome["successes"] == outcome["attempts"] >= 4
    assert Image.open(tmp_path / "film.gif").n_frames > 10
    assert "lacks these sensors" in command("act", "run", "taxi", status=2).stderr
