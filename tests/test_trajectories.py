import json

import numpy as np
import pytest
from domains import POST, flipped, post, walk, write_trajectory
from unified_planning.io import PDDLReader

import clasm

WORLDS = (["v1"], ["p1", "p2"], ["ash", "elm"]), (["v2", "v3"], ["p2", "p3"], ["oak", "yew", "ash"])
LAWS = {
    "arm(?v)": ("", "alarmed(?v)"),
    "disarm(?v)": ("alarmed(?v)", "~alarmed(?v)"),
    "drive(?v,?from,?to)": (
        "at(?v,?from) road(?from,?to) ~alarmed(?v)",
        "at(?v,?to) ~at(?v,?from)",
    ),
    "load(?p,?v,?w)": ("at(?p,?w) at(?v,?w)", "in(?p,?v) ~at(?p,?w)"),
    "seal(?p)": ("at(?p,office)", "sealed(?p)"),
    "set-down(?p,?v,?w)": ("at(?v,?w) in(?p,?v)", "at(?p,?w) ~in(?p,?v)"),
    "unseal(?p)": ("sealed(?p)", "~sealed(?p)"),
}
TWO_STEPS = """(:trajectory (:state (on a b) (free)) (:action (lift a b))
(:state (held a)) (:action (drop)) (:state (free)))"""


def laws(model):
    return {
        str(s.action): tuple(" ".join(sorted(map(str, side))) for side in (s.context, s.result))
        for s in model.schemas
        if s.has_variables
    }


def logs(folder, noise=0.0):
    (folder / "post.pddl").write_text(POST)
    courses = (flipped(walk(*post(*world), 400), noise) for world in WORLDS)
    return [write_trajectory(folder / f"{n}.log", course) for n, course in enumerate(courses)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("post")
    return clasm.CLASM().fit(clasm.read_log(logs(folder), signature=folder / "post.pddl")).model_


def test_legal_moves_among_different_objects_give_the_true_operators(model):
    assert laws(model) == LAWS
    assert {found.frame for found in model.maps} == {"arguments"}
    assert all(schema.nodes for schema in model.schemas if schema.has_variables)


def test_a_constant_and_a_ban_are_found_without_a_signature(tmp_path):
    found = laws(clasm.CLASM().fit(clasm.read_log(logs(tmp_path))).model_)
    assert "at(?x,office)" in found["seal(?x)"][0]
    assert "~alarmed(?x)" in found["drive(?x,?y,?z)"][0]


def test_a_tenth_of_the_facts_may_be_wrong(tmp_path):
    steps = clasm.read_log(logs(tmp_path, noise=0.1), signature=tmp_path / "post.pddl")
    model = clasm.CLASM().fit(steps).model_
    assert laws(model) == LAWS
    assert min(schema.reliability for schema in model.schemas) > 0.9


def test_files_may_come_one_by_one(tmp_path, model):
    learner = clasm.CLASM()
    for log in logs(tmp_path):
        learner.partial_fit(clasm.read_log(log, signature=tmp_path / "post.pddl"))
    assert learner.model_.schemas == model.schemas


def test_a_saved_model_serves_other_objects(model, tmp_path):
    model.save(tmp_path / "run")
    model = clasm.load(tmp_path / "run")
    course = walk(*post(["u", "w"], ["q", "r", "s"], ["fir"]), 200)
    score = model.score(clasm.read_log(write_trajectory(tmp_path / "new", course)))
    assert score.wrong_items == 0 < score.no_change_wrong_items
    start = "at(u,fir),alarmed(u),in(q,u),road(fir,office),road(office,fir)"
    plan = model.plan(start, "sealed(q)").actions
    assert plan == ["disarm(u)", "drive(u,fir,office)", "set-down(q,u,office)", "seal(q)"]
    state = model.simulate(start, plan)[-1].state
    assert {fact for fact in state if state[fact] != 0} == {
        *("at(u,office)", "at(q,office)", "sealed(q)", "road(fir,office)", "road(office,fir)")
    }


def test_the_export_keeps_the_signature(model, tmp_path, caplog):
    task = PDDLReader().parse_problem(*map(str, clasm.export(model, "pddl", tmp_path)))
    drive = task.action("drive")
    assert [(p.name, p.type.name) for p in drive.parameters] == [
        *(("v", "van"), ("from", "town"), ("to", "town"))
    ]
    assert "(not alarmed(v))" in str(drive.preconditions)
    assert task.object("office").type.name == "town"
    assert not task.action("scrap").effects
    assert "No sure effect was seen for scrap" in caplog.text


def test_an_action_may_change_every_object_of_some_sort(tmp_path):
    rng, state = np.random.default_rng(0), {f"bulb|{bulb}" for bulb in "abcd"}
    course = [state]
    for action in rng.choice(["reset", *(f"light|{bulb}" for bulb in "abcd")], 200).tolist():
        lit = {action.replace("light", "lit")}
        state = {fact for fact in state if "lit" not in fact} if action == "reset" else state | lit
        course += [action, state]
    model = clasm.CLASM().fit(clasm.read_log(write_trajectory(tmp_path / "log", course))).model_
    assert model.plan("bulb(p),bulb(q),lit(p),lit(q)", "~lit(p),~lit(q)").actions == ["reset"]
    task = PDDLReader().parse_problem(*map(str, clasm.export(model, "pddl", tmp_path)))
    assert not task.action("reset").parameters
    assert task.action("reset").effects[0].is_forall()


def test_the_commands(command, tmp_path):
    command("learn", *logs(tmp_path), "--signature", "post.pddl", "--out", "run", "--no-figures")
    shown = json.loads(command("show", "run", "--json").stdout)
    assert {schema["action"] for schema in shown} == set(LAWS)
    command("predict", "run", "0.log", "--out", "next.csv")
    command("export", "run", "--format", "pddl", "--out", "task")
    assert "(domain post)" in (tmp_path / "task" / "domain.pddl").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff; by hand (a remark\r\n" + TWO_STEPS.upper().replace("\n", "\r\n"),
        TWO_STEPS.replace("(", "( ").replace(")", "\t)"),
        TWO_STEPS.replace("(held a)", "(and (held a) (not (free))) (= (fuel) 3)"),
        TWO_STEPS.replace("(:state (on", "(:objects a b - block) (:init (on"),
        TWO_STEPS[:-1] + " (:action (lift b a)))",
    ],
)
def test_spellings_of_one_trajectory(text, tmp_path):
    (tmp_path / "steps.csv").write_bytes(text.encode())
    steps = clasm.read_log(tmp_path / "steps.csv")
    assert steps.items == ("free", "held(a)", "on(a,b)")
    assert [steps.action_names[action] for action in steps.actions] == ["lift(a,b)", "drop"]
    assert np.vstack([steps.before, steps.after[-1]]).tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    ("text", "signature", "cause"),
    [
        (TWO_STEPS[:-3], None, "never closed|do not pair"),
        (TWO_STEPS.replace("(:action (drop))", ""), None, "no action follows state 2"),
        (TWO_STEPS.replace("(:state (held a))", ""), None, "no state comes before action 2"),
        (TWO_STEPS.replace("(held a)", "held a"), None, "in state 2, held is not"),
        (TWO_STEPS.replace("(on a b)", "(on a b) stray"), None, "in state 1, stray is not"),
        (TWO_STEPS.replace("(on a b)", "(on a,b)"), None, r"\(on a,b\) is not"),
        ("(:trajectory (:state (free)))", None, "no step"),
        (TWO_STEPS, POST, "no predicate 'free'"),
        (TWO_STEPS, "(define (domain d) (:predicates (free) (held ?x) (on ?x)))", "1 object"),
        (TWO_STEPS, "(define (problem p))", "a signature is a PDDL domain"),
        (TWO_STEPS, "(define (domain d) (:types a - b b - a))", "descends from itself"),
        ("lamp,action\n0,go\n1,\n", POST, "only .:trajectory"),
    ],
)
def test_bad_files_name_their_cause(text, signature, cause, tmp_path):
    (tmp_path / "log").write_text(text)
    (tmp_path / "domain").write_text(signature or "")
    with pytest.raises(clasm.ClasmError, match=cause):
        clasm.read_log(tmp_path / "log", signature=signature and tmp_path / "domain")


def test_past_the_limit_only_facts_that_an_action_is_about_are_read(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(clasm.base.errors.LIMITS, "items", 3)
    (tmp_path / "log").write_text(TWO_STEPS.replace("(free)", "(free) (on b c)"))
    assert clasm.read_log(tmp_path / "log").items == ("free", "held(a)", "on(a,b)")
    assert "Of 4 facts, only the 3" in caplog.text
