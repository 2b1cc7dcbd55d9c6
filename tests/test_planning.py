import csv
import json

import numpy as np
import pydot
import pytest
from pyperplan.planner import search_plan
from pyperplan.search import breadth_first_search
from test_model import model_of, schema, steps
from unified_planning.io import PDDLReader

import clasm
from experiments import planning

BITS = steps([[0, 0, 0]] * 3, actions=["one", "two", "go"])


@pytest.fixture(scope="module")
def taxi():
    return clasm.CLASM().fit(clasm.record("taxi", 60_000)).model_


def test_taxi_plans_are_as_short_as_the_true_optimum(taxi):
    assert planning.taxi(taxi)["solved"] == 300


@pytest.mark.parametrize("world", ["blocksworld", "ferry"])
def test_exported_plans_are_valid_in_the_true_domain(world):
    model = clasm.CLASM().fit(clasm.record(world, 100_000)).model_
    assert planning.classical(model, world, seed=0, count=20)["solved"] == 20


def test_doorkey_is_solved_from_the_model_alone():
    assert planning.doorkey(clasm.CLASM().fit(clasm.record("doorkey", 20_000)).model_)["solved"]


def test_a_goal_that_needs_two_schemas_in_the_right_order():
    model = model_of(
        BITS,
        schema("", "a ~b", 95, 100, "one"),
        schema("", "b", 9, 10, "two"),
        schema("", "c", 1, 2),
    )
    plan = model.plan("~a,~b", {"a": 1, "b": True})
    assert plan.actions == ["one", "two"]
    assert plan.probability == pytest.approx(95.5 / 101 * 9.5 / 11)
    assert plan.schemas == [[model.schemas[0]], [model.schemas[1]]]
    assert model.plan("a=yes", "a").actions == []
    with pytest.raises(clasm.NoPlan, match="do not lead"):
        model.plan("c", "~c")
    assert model.plan("~c", "c").probability == 1 - 0.5**4
    assert model.plan("~c", "c", reliability=0.5).actions == ["go"]


def test_a_doubtful_side_effect_is_not_relied_on():
    model = model_of(BITS, schema("", "a", action="one"), schema("", "~b", 1, 2, "one"))
    with pytest.raises(clasm.NoPlan):
        model.plan("~a,b", "a,b")


def test_each_failure_has_its_own_answer(taxi):
    start = "row=0,column=0,passenger=blue"
    with pytest.raises(clasm.NoPlan, match="budget") as spent:
        taxi.plan(start, "passenger=red", budget=5)
    assert spent.value.exhausted
    for goal, cause in [
        ("wings=1", "Unknown item"),
        ("row=9", "no value"),
        ("row=1,row=2", "contradict"),
    ]:
        with pytest.raises(clasm.ClasmError, match=cause):
            taxi.plan(start, goal)


def test_plans_go_through_hidden_state():
    model = clasm.CLASM().fit(clasm.record("flip", 3000)).model_
    plans = {model.plan(f"obs=0,{i.name}", "obs=1").actions[0] for i in model.synthetic_items}
    assert plans == {"l", "r"}


def test_a_hidden_switch_is_exported_with_its_opening_state(tmp_path):
    """`flip` toggles a hidden switch, which is Off when an episode starts; `press` shows it."""
    actions = np.random.default_rng(0).choice(["flip", "press"], (300, 12))
    switch, lamp = np.cumsum(actions == "flip", axis=1) % 2, np.zeros((300, 13), int)
    for step in range(12):
        lamp[:, step + 1] = np.where(actions[:, step] == "press", switch[:, step], lamp[:, step])
    parts = lamp[:, :-1].ravel(), actions.ravel(), lamp[:, 1:].ravel()
    walk = clasm.Experience.from_arrays(*parts, names=["lamp"], episodes=np.arange(3600) // 12)
    model = clasm.CLASM().fit(walk).model_
    files = clasm.export(model, "pddl", tmp_path, start="~lamp", goal="lamp")
    found = search_plan(*map(str, files), breadth_first_search, None)
    assert [step.name.strip("()").split("--")[0] for step in found] == ["flip", "press"]
    assert model.simulate("~lamp", ["press"])[0].state == {"lamp": 0}


def test_the_commands(command, room_log, tmp_path):
    command("learn", room_log, "--out", "run", "--no-figures")
    ask = "plan", "run", "--start", "door=shut,lamp=0", "--goal"
    found = json.loads(command(*ask, "door=open", "--json").stdout)
    assert found["actions"] == ["switch", "push"]
    assert 0.97 < found["probability"] < 1
    assert "No plan" in command(*ask[:3], "door=shut", "--goal", "door=open", status=1).stderr
    command("export", "run", "--format", "pddl", "--out", "task")
    task = PDDLReader().parse_problem(
        *(str(tmp_path / "task" / f"{n}.pddl") for n in ("domain", "problem"))
    )
    assert {action.name.split("--")[0] for action in task.actions} == {"push", "pull", "switch"}


def test_a_large_domain_uses_conditional_effects(tmp_path, monkeypatch, taxi, caplog):
    monkeypatch.setattr("clasm.report.pddl.MOST_CASES", 3)
    files = clasm.export(taxi, "pddl", tmp_path / "taxi.pddl")
    task = PDDLReader().parse_problem(*map(str, files))
    assert len(task.actions) == 6
    assert task.kind.has_conditional_effects()
    assert "conditional effects" in caplog.text


def test_odd_names_stay_text_in_exports(tmp_path):
    rng = np.random.default_rng(0)
    actions = rng.choice(["=SUM(A1)", 'say "hi"\n(', "Дверь", "and"], 200)
    after = np.stack([actions == "=SUM(A1)", actions == "and", actions == "Дверь"], axis=1)
    experience = clasm.Experience.from_arrays(
        after[:-1], actions[1:], after[1:], names=["-x", "X", "x"]
    )
    model = clasm.CLASM().fit(experience).model_
    task = PDDLReader().parse_problem(*map(str, clasm.export(model, "pddl", tmp_path)))
    assert len(task.fluents) == 6
    (graph,) = pydot.graph_from_dot_file(clasm.export(model, "dot", tmp_path / "g.dot")[0], "utf-8")
    reliable = [schema for schema in model.schemas if schema.reliability >= 0.9]
    assert len(graph.get_edges()) == sum(len(s.context) + len(s.result) for s in reliable)
    with clasm.export(model, "csv", tmp_path / "s.csv")[0].open(
        encoding="utf-8", newline=""
    ) as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=SUM(A1)" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "-"))]


def test_the_probability_counts_side_effects_on_what_is_needed():
    model = model_of(BITS, schema("", "b"), schema("a", "~a", 9, 100))
    assert model.plan("a,~b", "a,b").probability == pytest.approx(0.75 * 0.91)
    assert model.plan("a,~b", "b").probability == pytest.approx(0.75)
