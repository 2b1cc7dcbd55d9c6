import json

import gymnasium
import numpy as np
import pandas as pd
import pytest
from conftest import said
from gymnasium import spaces

import clasm
from clasm.planning.hierarchy import Task
from clasm.report.level_figure import reach
from clasm.report.style import panels
from clasm.views.text import level_rows
from experiments.common import with_distractors
from experiments.tower import door, highest, last_seen


def tower(**shape):
    return clasm.make_world("tower", seed=3, **{"floors": 4, **shape})


@pytest.fixture(scope="module")
def levels():
    found = []
    for model in clasm.develop(tower(), clasm.CLASM(threads=1), 40_000, explore="random"):
        found.append(model)
        if "floor=4" in model.outings[-1].reach:
            return found
    raise AssertionError("The top is out of reach.")


def test_the_tower_follows_its_rules():
    world = tower()
    first, second = (
        [world.unwrapped.action_names[key] for key in code] for code in world.unwrapped.codes[:2]
    )
    assert last_seen([*first, "key1", "up"], world, 0) == 1  # the latch stays free
    assert last_seen([*first, "up", *second, "up"], world, 1) == 2  # whatever the episode's seed
    assert last_seen([*first, "up", "up"], world, 0) == 0


def test_each_level_climbs_higher_on_the_composite_actions_below(levels):
    floors = [highest(model, tower(), 0) for model in levels]
    assert len(floors) > 1 and (np.diff([0, *floors]) > 0).all() and floors[-1] == 4
    assert all(outing.composites > 50 for outing in levels[-1].outings[1:])
    assert all(found.stability.stable for found in levels[-1].maps)
    assert [highest(levels[-1].up_to(m.levels), tower(), 0) for m in levels] == floors


def test_a_plan_shows_its_composite_actions_and_works(levels):
    plan = levels[-1].plan("floor=0", "floor=4")
    assert len(plan) == 16 and last_seen(plan.actions, tower(), 0) == 4
    assert [step.action for step in plan.steps] == [f"achieve(floor={n})" for n in (1, 2, 3, 4)]
    assert plan.steps[0].steps == [Task("achieve([s1])", plan.actions[:3]), "up"]
    assert all(plan.schemas)


def test_composite_actions_reach_what_one_search_cannot(levels):
    model, task = levels[-1], ("floor=0", "floor=4")
    with pytest.raises(clasm.NoPlan):
        model.plan(*task, budget=12, shortest=True)
    assert model.plan(*task, budget=12).actions == model.plan(*task).actions


def test_a_saved_level_goes_on(levels, tmp_path):
    levels[0].save(tmp_path / "run")
    first, more = clasm.load(tmp_path / "run"), clasm.CLASM(levels=2, side=5, threads=1)
    assert said(first) == said(levels[0])
    steps = first.training.steps + 3000
    (second,) = clasm.develop(tower(), more, steps, start=first, explore="random")
    assert len(second.outings[1].reach) > len(first.outings[0].reach)
    assert [len(second.map("up", level).weights) for level in (1, 2)] == [10, 5]
    assert (second.walk["actions"][:-3000] == first.walk["actions"]).all()
    with pytest.raises(clasm.ClasmError, match="taken already"):
        next(clasm.develop(tower(), more, 100, start=first))
    with pytest.raises(clasm.ClasmError, match="another method"):
        next(clasm.develop(tower(), clasm.CLASM(published=True), steps, start=first))


def test_the_table_and_the_figure_show_what_is_new(levels):
    header, rows = level_rows(levels[-1])
    assert "floor=4" in rows[-1][header.index("newly in reach")]
    new, _ = reach(levels[-1], panels(1, 1)[1][0]).collections
    assert len(new.get_offsets()) == 4


def test_the_published_levels_gather_their_own_steps():
    learner = clasm.CLASM(published=True, threads=1)
    *_, model = clasm.develop("playroom", learner, 1600, explore="random")
    assert model.outings[1].composites > 0
    primitive = model.vocabulary.primitive_actions
    assert sum(model.map(action, 2).hits.sum() for action in primitive) == 800


def test_new_steps_overturn_a_schema_and_the_level_below_keeps_it():
    def pushes(locked):
        before = np.array([[0, locked]] * 40)
        after = np.array([[1 - locked, locked]] * 40)
        return clasm.Experience.from_arrays(before, ["push"] * 40, after, names=["open", "locked"])

    first = clasm.CLASM().fit(pushes(0)).model_
    both = clasm.Experience.concatenate([pushes(0), pushes(1)])
    second = clasm.CLASM().fit(both, start=first).model_
    assert second.levels == 2 and second.score(both).wrong_items == 0
    assert said(second.up_to(1)) == said(first)


def test_a_door_is_opened_by_the_action_that_unlocks_it():
    assert door(0) == {"uses": True, "opens": 1}


class Porch(gymnasium.Env):
    """Four ways lead home, where a cat greets whoever arrives, for as long as it is in."""

    sensor_names, action_names = ("home", "cat", "kettle"), (*"nesw", "leave", "boil")
    observation_space, action_space = spaces.MultiBinary(3), spaces.Discrete(6)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.home = self.is_in = False
        return np.zeros(3, np.int8), {}

    def step(self, action):
        greeted, boils = action < 4 and not self.home and self.is_in, action == 5 and self.home
        self.home = action < 4 or (self.home and action == 5)
        self.is_in ^= self.np_random.random() < 0.005
        return np.array([self.home, greeted, boils], np.int8), 0.0, False, False, {}


def test_a_composite_action_can_host_an_item(monkeypatch):
    # Graded items would explain the cat before any composite action had a map.
    monkeypatch.setattr(
        "clasm.latent.reification.add_graded_items", lambda residuals, *_: residuals
    )
    steps, fresh = (clasm.record(Porch(), 10_000, seed=seed) for seed in (0, 1))
    model = clasm.CLASM(levels=3, threads=1).fit(steps).model_
    assert "achieve(home)" in {item.host.action for item in model.synthetic_items}
    assert model.score(fresh).wrong_items < model.up_to(2).score(fresh).wrong_items


def test_only_a_composite_action_with_news_gets_a_map(microworld_model):
    mapped = {found.action for found in microworld_model.maps} & {
        *microworld_model.vocabulary.goals
    }
    assert len(mapped) < len(microworld_model.composite_actions) / 4
    drifting = with_distractors(clasm.record("door", 3000), 40, seed=0)
    assert len(clasm.CLASM(levels=2).fit(drifting).model_.maps) < 12


def test_the_command_goes_on_from_a_run(command):
    words = "learn", "tower", "--no-figures", "--threads", 1
    command(*words, "--explore", "random", "--steps", 4000, "--levels", 1, "--out", "one")
    table = command(*words, "--from", "one", "--steps", 9000, "--levels", 2, "--out", "two").stdout
    assert "floor=" in table.splitlines()[2] and "5,000" in table.splitlines()[2]
    plan = command("plan", "two", "--start", "floor=0", "--goal", "floor=2", "--json").stdout
    assert json.loads(plan)["steps"][1]["action"] == "achieve(floor=2)"
    assert "more levels" in command(*words, "--from", "two", "--levels", 2, status=2).stderr


def test_a_sweep_reports_each_level(tmp_path):
    settings = (
        'sources = "tower"\nexplore = "random"\nsteps = 8000\nseeds = 1\nfresh_steps = 1000\n'
    )
    (tmp_path / "study.toml").write_text(settings + "[settings]\nlevels = 2\n")
    clasm.sweep(tmp_path / "study.toml", jobs=1)
    table = pd.read_csv(tmp_path / "study-results" / "levels.csv")
    assert table["steps_taken"].tolist() == [4000, 8000]
    assert table["in_reach"].is_monotonic_increasing and table["in_reach"].is_unique
    assert (tmp_path / "study-results" / "tower-levels.png").exists()
