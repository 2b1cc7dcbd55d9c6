import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from test_model import model_of, schema, steps

import clasm
from clasm.core.schema import Tie

BITS = steps([[0, 0, 0]] * 3, actions=["one", "two", "go"])


def walk(move, sense, actions, first, count=4000, episode=4000, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for at in range(count + 1):
        state = first if at % episode == 0 else move(state, rows[-1]["action"], rng)  # noqa: F821
        rows.append({"episode": at // episode, **sense(state, rng), "action": rng.choice(actions)})
    return pd.DataFrame(rows)


def learned(*parts, **options):
    return clasm.CLASM().fit(clasm.read_log(walk(*parts, **options))).model_


def chances(model, start, action):
    transition = model.transition
    found = transition.outcomes(model.state(start), transition.vocabulary.action_index[action])
    return {"".join(map(str, o.state.items)): round(o.probability, 4) for o in found}


def test_a_plan_crosses_places_that_show_only_a_die():
    def sense(place, rng):
        return {"sight": {0: "home", 3: "flag"}.get(place) or f"die{rng.integers(6)}"}

    model = learned(
        lambda at, move, _: (at + (move == "go")) % 4, sense, ["go", "wait"], 0, 8000, 8000
    )
    plan = model.plan("sight=home", "sight=flag")
    assert plan.actions == ["go"] * 3
    assert plan.probability > 0.99
    last = model.simulate("sight=home", plan.actions)[-1]
    assert last.state == {"sight": "flag"}
    assert last.probability == pytest.approx(1 / 36, rel=0.4)


def test_a_plan_that_works_from_every_hidden_state_needs_no_start():
    order = ["HELO", "MAIL", "RCPT", "DATA"]

    def move(state, word, _):
        stage = state[0]
        if word == "HELO" or order.index(word) == stage:
            return (order.index(word) + 1) % 4, "go" if word == "DATA" else "ok"
        return stage, "no"

    model = learned(move, lambda state, _: {"reply": state[1]}, order, (0, "no"), 8000, 8000)
    plan = model.plan("reply=no", "reply=go")
    assert plan.actions == order
    assert plan.probability > 0.98


def test_branches_of_chance_that_meet_again_are_a_sure_plan():
    def move(at, _, rng):
        return {"a": rng.choice(["b", "c"]), "b": "d", "c": "d", "d": "a"}[at]

    plan = learned(move, lambda at, _: {"at": at}, ["go"], "a").plan("at=a", "at=d")
    assert (len(plan), plan.probability) == (2, pytest.approx(1, abs=0.01))


def test_results_come_together_or_exclude_each_other():
    one, other = schema("", "a b", 3, 10), schema("", "c", 6, 10)
    model = model_of(BITS, one, other)
    assert chances(model, "~a,~b,~c", "go") == {"001": 0.42, "000": 0.28, "111": 0.18, "110": 0.12}
    apart, together = (replace(model, ties=(Tie(one, other, way),)) for way in (False, True))
    assert chances(apart, "~a,~b,~c", "go") == {"001": 0.6, "110": 0.3, "000": 0.1}
    assert chances(together, "~a,~b,~c", "go") == {"000": 0.4, "111": 0.3, "001": 0.3}


def test_a_slip_along_one_of_two_axes_is_learned_as_such(tmp_path):
    def move(at, action, rng):
        return [0, 0] if action == "back" else np.maximum(at, rng.permutation([0, 1])).tolist()

    model = learned(move, lambda at, _: dict(zip("xy", at, strict=True)), ["go", "back"], [0, 0])
    model.save(tmp_path / "run")
    found = chances(clasm.load(tmp_path / "run"), "x=0,y=0", "go")
    assert found.get("01") == pytest.approx(0.5, abs=0.05) == found.get("10")
    assert found.get("11", 0) + found.get("00", 0) < 0.03


@pytest.mark.parametrize("world", ["gym:FrozenLake-v1", "float-reset", "door", "wumpus-random"])
def test_the_outcomes_add_up_to_the_predictions(world):
    model, fresh = (
        clasm.CLASM().fit(clasm.record(world, 5000)).model_,
        clasm.record(world, 60, seed=1),
    )
    fresh = fresh.aligned(model.vocabulary.sensors, model.vocabulary.primitive_actions)
    for step in np.arange(60)[(fresh.before >= 0).all(axis=1)]:
        state = model.state(fresh.before[step])
        outcomes = model.transition.outcomes(state, fresh.actions[step], most=100_000)
        mean = sum(o.probability * o.state.items[: len(fresh.items)] for o in outcomes)
        odds = model.probabilities(fresh[step : step + 1]).to_numpy()[0]
        np.testing.assert_allclose(mean, odds, atol=0.01)


def test_the_likeliest_course_need_not_take_the_likeliest_step():
    table = steps([[at] for at in "pqrst"], names=["at"])
    moves = [("p", "q", 60), ("p", "r", 40), ("q", "s", 50), ("q", "t", 50), ("r", "p", 100)]
    model = model_of(table, *(schema(f"at={a}", f"at={b}", n, 100) for a, b, n in moves))
    course = model.simulate("at=p", ["go", "go"])
    assert [(step.state["at"], step.probability) for step in course] == [("r", 0.4), ("p", 0.4)]
    drawn, again = (model.simulate("at=p", ["go", "go"], samples=400, seed=3) for _ in range(2))
    assert drawn == again
    assert np.mean([c[-1].state["at"] == "s" for c in drawn]) == pytest.approx(0.3, abs=0.07)


def test_why_names_the_deciding_and_the_overridden():
    general, specific = schema("a", "c", 90, 100), schema("a b", "c", 1, 10)
    model = model_of(BITS, general, specific)
    assert model.why("a,b,~c", "go") == [(("c", True), 0.1, [specific], [general])]
    assert model.why("a,~b,~c", "go") == [(("c", True), 0.9, [general], [])]
    assert model.why("a,b,c", "go") == []
    with pytest.raises(clasm.ClasmError, match="No primitive action is named 'fly'"):
        model.why("a", "fly")


def test_a_schema_for_any_action_yields_to_one_for_this_action():
    anyway = schema("a", "b", 99, 100, "*")
    model = model_of(BITS, anyway, schema("a", "b", 0, 5, "two"))
    assert [model.simulate("a,~b", [a])[0].state["b"] for a in ("one", "two", "go")] == [1, 0, 1]
    assert model.plan("a,~b", "b").schemas == [[anyway]]
    assert len(model.ground().schemas) == 3
    guarded = model_of(BITS, schema("a ~b", "b", 1, 100, "*"), schema("a", "b", 9, 9, "two"))
    assert guarded.simulate("a,~b", ["two"])[0].state["b"] == 1


def test_frames_and_the_command(command, room_log):
    command("learn", room_log, "--out", room_log.parent / "run", "--no-figures")
    model, frame = clasm.load(room_log.parent / "run"), pd.read_csv(room_log)
    assert model.predict(frame).equals(model.predict(clasm.read_log(room_log)))
    assert model.score(frame).wrong_items == 0
    ask = "simulate", "run", "--start", "door=shut,lamp=0", "--do", "switch", "--do", "push"
    last = json.loads(command(*ask, "--json").stdout)[-1]
    assert (last["state"], last["probability"]) == ({"door": "open", "lamp": 1}, 1)
    assert last["because"] == ["<lamp | push | door=open>"]
    assert command(*ask, "--samples", 3).stdout.count("door=open>") == 3
    assert "lamp Unknown" in command(*ask[:3], "door=shut", *ask[4:]).stderr
