import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import clasm
from clasm.worlds import WORLDS
from clasm.worlds.microworld import ACTIONS, ITEMS, Microworld


@pytest.mark.parametrize("name", WORLDS)
@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_worlds_pass_gymnasiums_checker(name):
    env = clasm.make_world(name)
    while type(env).__module__.startswith("gymnasium"):
        env = env.env
    check_env(env, skip_render_check=name != "microworld")


def on_after(world, *actions):
    for action in actions:
        observation = world.step(ACTIONS.index(action))[0]
    return {ITEMS[index] for index in np.flatnonzero(observation)}


def test_microworld_starts_as_specified():
    world = Microworld()
    world.reset(seed=0)
    on = on_after(world, "ungrasp")
    assert len(ITEMS) == 141
    assert {item for item in on if not item.startswith("fov")} == {
        *("hp21", "vp22", "vf20", "vf21", "vf04", "vf44", "tactb", "bodyf"),
        *("taste0", "taste1", "taste2"),
    }
    assert {item[:4] for item in on if item.startswith("fov")} == {"fovb"}
    assert sum(item.startswith("fov") for item in on) == 14


def test_a_grasp_carries_an_object_for_three_actions():
    world = Microworld()
    world.reset(seed=0)
    world.objects[0].cell = (2, 2)
    assert {"hcl", "hgr", "tactl", "text2", "text3"} <= on_after(world, "grasp", "handf", "grasp")
    assert not {"hcl", "hgr"} & on_after(world, "handr")
    assert world.objects[0].cell == (3, 3)
    assert "hp32" in on_after(world, "handl")  # blocked, and it pushes nothing


class Scripted(gymnasium.Env):
    def __init__(self, observation_space, action_space=None):
        self.observation_space = observation_space
        self.action_space = action_space or spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation_space.sample(), 0.0, False, False, {}


def test_every_kind_of_space_becomes_sensors(caplog):
    space = spaces.Dict(
        bits=spaces.MultiBinary(2),
        codes=spaces.Box(0, 3, (1,), np.uint8),
        heat=spaces.Box(-1, 1, (1,)),
        mission=spaces.Text(5),
        pair=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 4])]),
    )
    experience = clasm.record(Scripted(space, spaces.MultiDiscrete([2, 3])), 400)
    assert {sensor.name: (sensor.kind, len(sensor.values)) for sensor in experience.sensors} == {
        "bits_0": ("binary", 2),
        "bits_1": ("binary", 2),
        "codes_0": ("categorical", 4),
        "heat_0": ("ranges", 6),
        "pair_0": ("categorical", 3),
        "pair_1_0": ("binary", 2),
        "pair_1_1": ("categorical", 4),
    }
    assert len(experience.action_names) == 6
    assert "Skipping mission" in caplog.text


def test_no_transition_crosses_a_reset():
    experience = clasm.record("gym:FrozenLake-v1", 3000)
    column = experience.column("state")
    before = column.labels[column.codes[0]]
    assert not set(before) & {5, 7, 11, 12, 15}
    assert experience.starts.sum() > 100
    assert set(before[experience.starts]) == {0}


@pytest.mark.parametrize(
    ("world", "cause"),
    [
        ("nowhere", "no file or world"),
        ("gym:Nowhere-v0", "cannot make"),
        (Scripted(spaces.Box(0, 255, (210, 160, 3), np.uint8)), "limit"),
        (Scripted(spaces.Text(3)), "nothing to learn"),
    ],
)
def test_bad_worlds_are_refused(world, cause):
    with pytest.raises(clasm.ClasmError, match=cause):
        clasm.record(world, 10)
