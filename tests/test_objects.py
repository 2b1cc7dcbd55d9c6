from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pyperplan.planner import search_plan
from pyperplan.search import breadth_first_search
from unified_planning.io import PDDLReader

import clasm
from clasm.worlds.strips import blocksworld
from experiments import planning
from experiments.common import with_noise

STACK = (
    {"holding(?x)", "clear(?y)"},
    {*("on(?x,?y)", "clear(?x)", "handempty", "~holding(?x)", "~clear(?y)")},
)


def general(model):
    found = [s for s in model.schemas if s.frame == "arguments"]
    return [(str(s.action), ({*map(str, s.context)}, {*map(str, s.result)})) for s in found]


def renamed(steps, fact, action=None):
    """`fact` and `action` make a name from the words of a built-in one."""
    actions = np.array([(action or fact)(*name.split("_")) for name in steps.action_names])
    names = [fact(*name.split("_")) if "_" in name else name for name in steps.items]
    return clasm.Experience.from_arrays(
        steps.before, actions[steps.actions], steps.after, names=names
    )


def table_walk(first, actions, step, length=600):
    rng, state, rows = np.random.default_rng(0), dict(first), []
    for action in rng.choice(actions, length).tolist():
        rows.append(state | {"action": action})
        step(state, *action.split("_"))
    return clasm.read_log(pd.DataFrame(rows))


def lamps(wiring):
    def switch(state, _, name):
        if name in wiring:
            state[f"lamp_{wiring[name]}"] ^= 1

    return table_walk({f"lamp_{n}": 0 for n in "abcd"}, [f"switch_{n}" for n in "abcd"], switch)


@pytest.fixture(scope="module")
def blocks():
    return clasm.record("blocksworld", 3000)


@pytest.fixture(scope="module")
def model(blocks):
    return clasm.CLASM().fit(blocks).model_


def test_four_schemas_from_four_blocks_solve_problems_with_ten(model):
    assert len(model.schemas) == 4
    assert dict(general(model))["stack(?x,?y)"] == STACK
    assert planning.more_blocks(model, seed=0, count=2)["solved"] == 2


@pytest.mark.parametrize("names", ["abcdefg", "xy"])
def test_other_blocks_are_predicted(model, names):
    score = model.score(clasm.record(blocksworld(names), 2000))
    assert score.wrong_items == 0 < score.no_change_wrong_items


def test_a_start_may_name_new_objects(model):
    start = "on_p_q,clear_p,ontable_q,handempty"
    plan = model.plan(start, "on_q_p").actions
    assert plan == ["unstack_p_q", "putdown_p", "pickup_q", "stack_q_p"]
    assert model.simulate(start, plan)[-1].state["on_q_p"] == 1


@pytest.mark.parametrize(
    "name",
    [
        lambda verb, *objects: f"{verb}({', '.join(objects)})",
        lambda verb, *objects: f"({verb} {' '.join(objects)})",
        lambda verb, *objects: "-".join([verb, *objects]),
        lambda verb, first, *rest: ".".join([first, verb, *rest]),
        lambda verb, *objects: verb + "_".join(str(ord(one) - 96) for one in objects),
        lambda verb, *objects: "_".join([verb.replace("ont", "on_t"), *objects]),
    ],
)
def test_other_namings(blocks, name):
    model = clasm.CLASM().fit(renamed(blocks, name)).model_
    assert len(model.schemas) == len(general(model)) == 4
    assert model.score(renamed(clasm.record(blocksworld("efghi"), 1000), name)).wrong_items == 0


def test_objects_that_facts_pick_out_join_the_frame(blocks, tmp_path):
    def fact(verb, *objects):
        return f"{verb}({','.join(objects)})"

    def action(verb, *objects):
        short = {"stack": fact(verb, objects[-1]), "putdown": verb}
        return short.get(verb, fact(verb, objects[0]))

    legal = (blocks.before != blocks.after).any(axis=1)
    steps = {part: getattr(blocks, part)[legal] for part in ("before", "actions", "after")}
    model = clasm.CLASM().fit(renamed(replace(blocks, **steps), fact, action)).model_
    found = dict(general(model))
    assert found["putdown"][0] == {"holding(?x)"}
    assert {"clear(?y)", "~on(?x,?y)"} < found["unstack(?x)"][1]
    start = "on(p,q),clear(p),ontable(q),handempty"
    assert model.plan(start, "on(q,p)").actions == [
        "unstack(p)",
        "putdown",
        "pickup(q)",
        "stack(p)",
    ]
    files = clasm.export(model, "pddl", tmp_path, start=start, goal="on(q,p)")
    assert search_plan(*map(str, files), breadth_first_search, None)[-1].name == "(stack p q)"


def test_a_noisy_random_walk_gives_the_same_laws(model):
    steps = with_noise(clasm.record("blocksworld", 10_000), 0.03, 0)
    noisy = clasm.CLASM().fit(steps).model_
    assert general(noisy) == general(model)
    assert len(noisy.schemas) == 4


@pytest.mark.parametrize("wiring", [dict(zip("abcd", "bcda", strict=True)), {"a": "a", "b": "c"}])
def test_names_alone_make_no_family(wiring):
    model = clasm.CLASM().fit(steps := lamps(wiring)).model_
    assert not general(model)
    assert model.score(steps).wrong_items == 0


def test_an_exception_is_still_predicted():
    model = clasm.CLASM().fit(steps := lamps({name: name for name in "abc"})).model_
    assert model.score(steps).wrong_items == 0


def test_an_export_for_one_problem_stays_plain_strips(tmp_path, caplog):
    model = clasm.CLASM().fit(lamps({name: name for name in "abcd"})).model_
    task = PDDLReader().parse_problem(*map(str, clasm.export(model, "pddl", tmp_path / "any")))
    assert [len(action.parameters) for action in task.actions] == [1]
    assert "needs a planner with" in caplog.text
    files = clasm.export(model, "pddl", tmp_path / "one", start="lamp_z", goal="~lamp_z")
    assert len(search_plan(*map(str, files), breadth_first_search, None)) == 1


def test_members_may_be_categorical_and_oddly_named(tmp_path):
    def paint(state, colour, thing):
        if colour == "and" or state[f"coat;1_{thing}"] == "bare )":
            state[f"coat;1_{thing}"] = "bare )" if colour == "and" else colour

    actions = [f"{verb}_{thing}" for verb in ("red", "blue", "and") for thing in "abc"]
    steps = table_walk({f"coat;1_{thing}": "red" for thing in "abc"}, actions, paint)
    model = clasm.CLASM().fit(steps).model_
    start, goal = {"coat;1_é": "red"}, {"coat;1_é": "blue"}
    assert model.plan(start, goal).actions == ["and_é", "blue_é"]
    files = clasm.export(model, "pddl", tmp_path, start=start, goal=goal)
    assert len(search_plan(*map(str, files), breadth_first_search, None)) == 2


def test_an_argument_that_no_condition_names_keeps_to_its_kind(tmp_path):
    model = clasm.CLASM().fit(clasm.record("ferry", 3000)).model_
    start = "ferry_p,empty,car7_s"
    sails = {a for a in model.for_conditions(start).vocabulary.actions if a.startswith("sail")}
    assert "sail_p_s" in sails and "sail_p_car7" not in sails
    _, problem = clasm.export(model, "pddl", tmp_path, start=start, goal="car7_p")
    assert "(fits-sail-2 s)" in problem.read_text()
    assert "(fits-sail-2 car7)" not in problem.read_text()
