import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import clasm
from clasm.agent.running import run
from clasm.sources.spaces import allowed_actions, list_actions


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (spaces.Box(-1, 1, (2,), np.int8), 9),
        (spaces.Box(0, 255, (1,), np.uint8), 256),
        (spaces.Box(0, 1, (2,), np.bool_), 4),
        (spaces.Discrete(8, start=119, dtype=np.int8), 8),
        (spaces.MultiDiscrete([2, 3], start=[-1, 125], dtype=np.int8), 6),
    ],
    ids=str,
)
def test_actions_belong_to_their_space(space, count):
    actions = list_actions(space)
    assert len(actions) == count and all(map(space.contains, actions.values()))


def test_a_mask_of_several_parts():
    space = spaces.Dict(arm=spaces.MultiDiscrete([2, 2]), go=spaces.MultiBinary(1))
    allowed = allowed_actions(space, {"arm": ([1, 0], [1, 1]), "go": [1]})
    assert np.array(list(list_actions(space)))[allowed].tolist() == ["0_0_1", "0_1_1"]


def test_walks_and_agents_honour_a_mask_on_request():
    assert -10 in clasm.record("gym:Taxi-v4", 100).rewards
    assert -10 not in clasm.record("gym:Taxi-v4", 500, masked=True).rewards
    world = clasm.make_world("taxi")
    agent = clasm.Agent(world, learner=clasm.CLASM(levels=1))
    run(agent, world, 250, masked=True)
    assert -10 not in agent.experience.rewards and agent.experience.truncated.sum() == 1
    with pytest.raises(clasm.ClasmError, match="action_mask"):
        clasm.record("flip", 10, masked=True)


def test_a_vector_environment_is_named():
    with pytest.raises(clasm.ClasmError, match="vector environment"):
        clasm.record(gymnasium.make_vec("CartPole-v1", 2), 10)


def test_well_known_worlds_have_their_own_names():
    grid = clasm.record("gym:MiniGrid-DoorKey-5x5-v0", 300)
    assert {"image_3_5_0=key", "image_3_5_1=yellow", "direction=east"} <= {*grid.items}
    assert grid.action_names[:3] == ("left", "right", "forward")
    pole = clasm.record("gym:CartPole-v1", 50)
    speeds = pole.column("cart_velocity").numbers()
    assert ((speeds[1] > speeds[0]) == (pole.actions == pole.action_names.index("right"))).all()


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CartPole-v1", "MiniGrid-Empty-5x5-v0"])
def test_a_run_that_knows_no_names_matches_its_world_by_position(name):
    world, bare = clasm.make_world(f"gym:{name}"), clasm.make_world(f"gym:{name}")
    bare.sensor_names, bare.action_names, bare.value_names = (), (), {}
    model = clasm.CLASM(levels=1).fit(clasm.record(bare, 600)).model_
    assert model.vocabulary.primitive_actions[0] == "0"
    named, numbered = (model.score(clasm.record(env, 200, seed=1)) for env in (world, bare))
    assert named == numbered
    agents = [clasm.Agent(env, model) for env in (world, bare)]
    for agent, env in zip(agents, (world, bare), strict=True):
        run(agent, env, 30)
    assert (agents[0].experience.actions == agents[1].experience.actions).all()


def test_an_agent_takes_a_reward_for_its_goal():
    world = gymnasium.make("FrozenLake-v1", is_slippery=False)
    model = clasm.CLASM().fit(clasm.record(world, 8000)).model_
    outcome = run(clasm.Agent(world, model, goal="reward"), world, 60)
    assert outcome.successes == outcome.reward == 10


@pytest.mark.parametrize(("moves", "ends"), [("0 1 0 1", True), ("1 0 0 1", False)])
def test_an_absorbing_state_ends_the_episode(tmp_path, moves, ends):
    path = tmp_path / "trap.MDP"
    path.write_text(f"values: rewards states: 2 actions: 1 start: 0\nT: 0 {moves}")
    assert clasm.record(str(path), 20).terminated.tolist() == [ends] * 20


def test_no_change_is_scored_on_the_readings_and_unknown_steps_are_counted():
    def steps(readings):
        return clasm.Experience.from_arrays(readings[:-1], ["go"] * 8, readings[1:])

    model = clasm.CLASM().fit(steps([0, 2] * 4 + [0])).model_
    score = model.score(steps([0, 0, 5, 5, np.nan, 5, 5, 7, 7]))
    assert (score.no_change_wrong_steps, score.unscored_steps) == (2 / 7, 1)
    with pytest.raises(clasm.ClasmError, match="Nothing can be scored"):
        model.score(steps([np.nan] * 9))
