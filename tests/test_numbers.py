"""Numbers, against the laws that made the steps and against plain least squares."""

import logging
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import clasm
from clasm.induction.effects.regression import UNBOUNDED, RegressionTarget, fit_regression
from clasm.induction.effects.splitter import find_best_cut
from clasm.report.figures import save_figures
from clasm.report.numbers import pieces
from experiments.piecewise import Piecewise


def logged(start, law, actions, steps=2400, seed=0, length=60):
    """`law` gives the sensors that change. `actions` is a list of them, or draws one."""
    rng, rows, state = np.random.default_rng(seed), [], {}
    for step in range(steps):
        state = start(rng) if step % length == 0 else state
        action = actions(rng) if callable(actions) else actions[rng.integers(len(actions))]
        rows.append({"episode": step // length, **state, "action": action})
        state = state | law(state, action, rng)
    return clasm.read_log(pd.DataFrame(rows))


def learn(steps, **settings):
    return clasm.CLASM(threads=1, **settings).fit(steps).model_


def said(model):
    return {str(schema) for schema in model.schemas if schema.reliability > 0.9}


def tank(state, action, rng):
    level, changes = state["level"], {"alarm": int(state["level"] >= 80)}
    if action == "pump" and state["power"]:
        changes["level"] = level + (2.5 - 0.03 * level if level < 61.3 else 0.4)
    if action == "drain":
        changes["level"] = max(0.0, level - 3)
    return changes | ({"power": 1 - state["power"]} if action == "toggle" else {})


def tank_steps(seed):
    def start(rng):
        return {"level": rng.uniform(0, 100), "power": 1, "alarm": 0}

    return logged(start, tank, ["pump", "pump", "drain", "toggle"], 6000, seed, 15)


@cache
def tank_model():
    return learn(tank_steps(0))


def shop(state, action, rng):
    stock, cash = state["stock"], state["cash"]
    if action == "buy" and cash >= 7:
        return {"stock": stock + 1, "cash": cash - 7}
    return {"stock": stock - 1, "cash": cash + 10} if action == "sell" and stock else {}


@cache
def shop_model():
    def start(rng):
        return {"stock": int(rng.integers(15)), "cash": int(rng.integers(60))}

    return learn(logged(start, shop, ["buy", "sell", "wait"]))


def vats(names, seed=0):
    def law(state, action, rng):
        verb, own = action.split("_")
        levels = {n: state[f"level_{n}"] for n in names}
        changed = {f"level_{n}": 0.99 * level for n, level in levels.items()}
        if verb == "open":
            return changed | {f"valve_{own}": 1 - state[f"valve_{own}"]}
        rises = state[f"valve_{own}"] and levels[own] < 30
        return changed | ({f"level_{own}": levels[own] + 5} if rises else {})

    def start(rng):
        return {f"level_{n}": rng.uniform(1, 60) for n in names} | {f"valve_{n}": 1 for n in names}

    actions = [f"{verb}_{n}" for verb in ("fill", "open") for n in names]
    return logged(start, law, actions, 4000, seed, 20)


def test_thresholds_clipping_and_items_come_out_exactly():
    model = tank_model()
    assert said(model) == {
        "<power & level<61.3 | pump | level += 2.5 - 0.03 level>",
        "<power & level>=61.3 | pump | level += 0.4>",
        "< | drain | level -= 3 down to 0>",
        "<level>=80 | * | alarm>",
        "<level<80 | * | ~alarm>",
        "<power | toggle | ~power>",
        "<~power | toggle | power>",
    }
    assert not model.synthetic_items
    error, no_change = model.score(tank_steps(1)).numbers["level"]
    assert error < 1e-6 and no_change > 1


def test_whole_numbers_are_counted_and_planned_with():
    model = shop_model()
    assert said(model) == {
        "<cash>=7 | buy | stock += 1 & cash -= 7>",
        "< | sell | stock -= 1 down to 0>",
        "<stock>=1 | sell | cash += 10>",
    }
    state = model.simulate("stock=1,cash=0", ["sell", "sell", "buy"])[-1].state
    assert repr(state) == "{'stock': 1, 'cash': 3}"
    assert list(model.plan("stock=2,cash=0", "cash>15").actions) == ["sell", "sell"]


def test_a_goal_is_judged_on_the_reading():
    model = tank_model()
    assert list(model.plan("level=99,power=0", "level=93").actions) == ["drain", "drain"]
    assert not model.plan("level=99,power=0", "level>=99").actions
    with pytest.raises(clasm.NoPlan):
        model.plan("level=9,power=0", "level<0", budget=500)
    for goal in ("level=high", "level>5,level<4"):
        with pytest.raises(clasm.ClasmError):
            model.plan("level=9", goal)


@pytest.mark.parametrize("scale", [1e-7, 1, 1e6])
def test_a_noisy_law_holds_far_outside_the_log(scale, caplog):
    def law(state, action, rng):
        gain = 0.24 + 0.3 * (action == "heat") + rng.normal(0, 0.02)
        return {"temp": 0.98 * state["temp"] + scale * gain}

    model = learn(logged(lambda rng: {"temp": scale * rng.uniform(10, 30)}, law, ["heat", "off"]))
    assert len(model.schemas) == 2 and not model.synthetic_items
    assert model.schemas[0].to_json()["spread"]["temp"] == pytest.approx(0.02 * scale, rel=0.1)
    with caplog.at_level(logging.WARNING, "clasm"):
        far = model.simulate({"temp": 300 * scale}, ["heat"])[0].state["temp"]
    assert far / scale - 300 == pytest.approx(0.54 - 6, rel=0.02)
    assert "beyond what the log covered" in caplog.text


@pytest.mark.parametrize("draw", [lambda rng: 50 * rng.random(), lambda rng: int(rng.integers(51))])
def test_an_action_may_be_a_number(draw, tmp_path):
    def law(state, action, rng):
        return {"speed": 0.9 * state["speed"] + 0.2 * action}

    clasm.write_log(logged(lambda rng: {"speed": rng.random()}, law, draw), tmp_path / "log.csv")
    model = learn(clasm.read_log(tmp_path / "log.csv"))
    assert said(model) == {"< | action | speed += -0.1 speed + 0.2 action>"}
    assert model.simulate("speed=10", [7.5])[0].state["speed"] == pytest.approx(10.5)


def test_numbered_actions_stay_codes():
    gains = np.random.default_rng(0).permutation(16) + 0.5
    steps = logged(
        lambda rng: {"x": rng.random()}, lambda s, a, _: {"x": s["x"] / 2 + gains[a]}, range(16)
    )
    assert len(learn(steps).vocabulary.primitive_actions) == 16


def test_a_box_action_enters_the_law():
    model = learn(clasm.record("gym:Pendulum-v1", 1500))
    assert any("state_2 += 0.75 state_1 + 0.15 action" in text for text in said(model))
    errors = model.score(clasm.record("gym:Pendulum-v1", 600, seed=1)).numbers
    assert all(error < no_change / 10 for error, no_change in errors.values())


def test_any_action_has_exceptions():
    def law(state, action, rng):
        return {"wear": 0.0 if action == "service" else state["wear"] + 0.25}

    model = learn(logged(lambda rng: {"wear": rng.random()}, law, [*"abcdef", "service"]))
    assert said(model) == {"< | * | wear += 0.25>", "< | service | wear := 0>"}
    course = model.simulate("wear=3", ["c", "service", "a"])
    assert [step.state["wear"] for step in course] == [3.25, 0, 0.25]
    assert min(step.probability for step in course) > 0.99


@pytest.mark.parametrize(("few", "more"), [("0123", "012345"), ("abcd", "abcdef")])
def test_one_law_serves_a_family_of_any_size(few, more, tmp_path):
    learn(vats(few)).save(tmp_path / "run")
    model = clasm.load(tmp_path / "run")
    assert "<valve(?x) & level(?x)<30 | fill(?x) | level(?x) += 5>" in said(model)
    assert len(model.schemas) <= 8
    errors = model.score(vats(more, seed=1)).numbers
    assert len(errors) == 6 and all(error < idle / 10 for error, idle in errors.values())
    own = few[1]
    assert f"<valve_{own} & level_{own}<30 | fill_{own} | level_{own} += 5>" in said(model.ground())


def test_members_that_differ_keep_their_own_laws():
    def law(state, action, rng):
        return {
            name: (0.9 - 0.1 * at) * value + 1 for at, (name, value) in enumerate(state.items())
        }

    steps = logged(lambda rng: {f"t{at}": rng.random() for at in range(3)}, law, "ab", length=8)
    expected = "< | * | t0 += 1 - 0.1 t0 & t1 += 1 - 0.2 t1 & t2 += 1 - 0.3 t2>"
    assert expected in said(learn(steps))


def test_gaps_do_not_blur_a_law(tmp_path):
    clasm.write_log(tank_steps(0), tmp_path / "log.csv")
    log = pd.read_csv(tmp_path / "log.csv")
    log.loc[np.random.default_rng(0).random(len(log)) < 0.1, "level"] = np.nan
    model = learn(clasm.read_log(log))
    assert "< | drain | level -= 3 down to 0>" in said(model)
    assert len(model.schemas) == 7 and model.predict(log)["level"].notna().all()


@pytest.mark.parametrize("seed", range(3))
def test_pieces_are_found_among_irrelevant_sensors(seed):
    system = Piecewise(4, 10, seed)
    model = learn(system.steps(6000, seed))
    assert system.worst_threshold(model) < 0.01
    assert not system.irrelevant_schemas(model)
    # Steps misread across an edge must not widen the spread, which is that of two readings.
    spreads = [schema.to_json()["spread"]["x0"] for schema in model.schemas]
    assert spreads == pytest.approx([0.14] * len(spreads), abs=0.03)


@pytest.mark.parametrize("seed", range(25))
def test_a_fit_is_least_squares_on_the_true_summands(seed):
    rng = np.random.default_rng(seed)
    scales = 10.0 ** rng.integers(-4, 5, 5)
    inputs = np.asfortranarray(rng.normal(size=(500, 5)) * scales)
    factors = rng.permutation(5).tolist()
    true = [(), *sorted([(factors[0],), (factors[1],)]), tuple(sorted(factors[2:4]))]
    columns = np.column_stack([inputs[:, list(product)].prod(axis=1) for product in true])
    sizes = rng.uniform(1, 2, 4) / np.abs(columns).mean(axis=0)
    changes = columns @ sizes + rng.normal(0, 0.05, 500)
    target = RegressionTarget(inputs, changes, -1, UNBOUNDED, 1e-6, 2, tuple(range(5)))
    found, error = fit_regression(target, np.arange(500))
    reference, (least,), *_ = np.linalg.lstsq(columns * sizes, changes)
    assert list(found.terms) == true
    assert (*found.coefficients / sizes, error) == pytest.approx((*reference, least))


@pytest.mark.parametrize("seed", range(5))
def test_the_best_cut_is_that_of_a_full_search(seed):
    rng = np.random.default_rng(seed)
    values, features = rng.random(300), np.c_[np.ones(300), rng.normal(size=300)]
    misses = (values > rng.uniform(0.2, 0.8)) * (2 + features[:, 1]) + rng.normal(0, 0.1, 300)

    def left(rows):
        return np.linalg.lstsq(np.c_[features, values][rows], misses[rows])[1][0]

    least, edge = min((left(values < e) + left(values >= e), e) for e in np.sort(values)[5:-5])
    gain, _, above = find_best_cut(features, misses, values, 5, True, True)
    assert (gain, above) == pytest.approx((left(values >= 0) - least, edge))


def test_a_saved_run_predicts_and_draws_the_same(tmp_path):
    tank_model().save(tmp_path / "run")
    model, fresh = clasm.load(tmp_path / "run"), tank_steps(1)
    assert model.predict(fresh).equals(tank_model().predict(fresh))
    ax = pieces(model, "level", Figure().subplots())
    titles = [text.get_text() for text in ax.get_legend().get_texts()]
    at = titles.index("power & level<61.3 | pump")
    for line in ax.lines[2 * at : 2 * at + 2]:  # the steps, and the piece
        assert line.get_ydata() == pytest.approx(2.5 - 0.03 * line.get_xdata(), abs=1e-4)
    assert "number-level.png" in [path.name for path in save_figures(model, tmp_path, item="level")]
    with pytest.raises(clasm.ClasmError, match="Try level"):
        pieces(model, "power")


def test_pddl_fluents_follow_the_true_law(tmp_path):
    from unified_planning.engines import UPSequentialSimulator
    from unified_planning.io import PDDLReader

    state = {"level": 58.0, "power": 1, "alarm": 0}
    files = clasm.export(tank_model(), "pddl", tmp_path, start=state, goal="level<=0,~power")
    problem = PDDLReader().parse_problem(*map(str, files))
    simulator = UPSequentialSimulator(problem)
    theirs = simulator.get_initial_state()
    for action in ["pump"] * 7 + ["toggle", "pump"] + ["drain"] * 21:
        assert not simulator.is_goal(theirs)
        theirs = simulator.apply(theirs, problem.action(action))
        state |= tank(state, action, None)
        level = theirs.get_value(problem.fluent("level")())
        assert float(level.constant_value()) == pytest.approx(state["level"])
    assert simulator.is_goal(theirs)


def test_a_whole_number_that_changes_by_chance_keeps_whole_outcomes():
    def law(state, action, rng):
        return {"queue": max(0, state["queue"] - 2 * (action == "serve")) + int(rng.random() < 0.8)}

    model = learn(logged(lambda rng: {"queue": int(rng.integers(20))}, law, ["serve", "idle"]))
    for start, outcomes in ((0, (0, 1)), (1, (0, 1)), (9, (7, 8))):
        courses = model.simulate({"queue": start}, ["serve"], samples=300)
        ends = [course[0].state["queue"] for course in courses]
        assert {*ends} == {*outcomes}
        assert np.mean(ends) == pytest.approx(outcomes[0] + 0.8, abs=0.1)
