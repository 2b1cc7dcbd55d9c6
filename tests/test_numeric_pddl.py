"""Numeric fluents in PDDL, run by unified-planning's simulator against the true laws."""

import numpy as np
import pandas as pd
import pytest
from unified_planning.engines import UPSequentialSimulator
from unified_planning.io import PDDLReader

import clasm


def step_vats(state, action):
    """Every vat leaks at its own rate. A tank that belongs to no vat drains under `wait`."""
    verb, _, vat = action.partition("_")
    vats = [name.removeprefix("level_") for name in state if name.startswith("level_")]
    changes = {f"level_{v}": state[f"level_{v}"] - 0.5 * state[f"leak_{v}"] for v in vats}
    if verb == "open":
        changes[f"valve_{vat}"] = 1 - state[f"valve_{vat}"]
    if verb == "fill" and state[f"valve_{vat}"] and state[f"level_{vat}"] < 30:
        changes[f"level_{vat}"] = state[f"level_{vat}"] + 5
    if verb == "wait":
        changes["tank"] = max(0.0, state["tank"] - 2.5)
    return state | changes


def step_shop(state, action):
    if action == "buy" and state["cash"] >= 7:
        return {"stock": state["stock"] + 1, "cash": state["cash"] - 7, "bell": 1}
    if action == "sell" and state["stock"]:
        return {"stock": state["stock"] - 1, "cash": state["cash"] + 10, "bell": 0}
    return state


def draw_vats(vats, rng):
    state = {"tank": round(rng.uniform(0, 9), 2)}
    for vat in vats:
        state[f"level_{vat}"] = round(rng.uniform(15, 45), 2)
        state[f"leak_{vat}"] = round(rng.uniform(0.1, 0.9), 2)
        state[f"valve_{vat}"] = int(rng.integers(2))
    return state


def draw_shop(rng):
    return {"stock": int(rng.integers(15)), "cash": int(rng.integers(60)), "bell": 0}


def list_vat_actions(vats):
    return [f"{verb}_{vat}" for verb in ("fill", "open") for vat in vats] + ["wait"]


def fit_model(draw_state, step, actions):
    rng = np.random.default_rng(0)
    rows = []
    for episode in range(300):
        state = draw_state(rng)
        for action in rng.choice(actions, 20):
            rows.append({"episode": episode, **state, "action": action})
            state = step(state, action)
    return clasm.CLASM(threads=1).fit(clasm.read_log(pd.DataFrame(rows))).model_


def assert_follows_law(problem, state, step, actions):
    """Simulate `actions` in `problem`. An operator that is not applicable must change nothing."""

    def parse_name(name):
        head, *arguments = name.split("_")
        return head, [problem.object(argument) for argument in arguments]

    simulator = UPSequentialSimulator(problem)
    simulated = simulator.get_initial_state()
    for action in actions:
        verb, arguments = parse_name(action)
        if simulator.is_applicable(simulated, problem.action(verb), arguments):
            simulated = simulator.apply(simulated, problem.action(verb), arguments)
        state = step(state, action)
        for name, expected in state.items():
            fluent, arguments = parse_name(name)
            value = simulated.get_value(problem.fluent(fluent)(*arguments)).constant_value()
            assert float(value) == pytest.approx(expected), (action, name)


def test_objects_with_numbers_get_lifted_operators(tmp_path):
    model = fit_model(lambda rng: draw_vats("abc", rng), step_vats, list_vat_actions("abc"))
    rng = np.random.default_rng(1)
    start = draw_vats("abcde", rng)
    files = clasm.export(model, "pddl", tmp_path, start=start, goal="level_e>=31,valve_a")
    problem = PDDLReader().parse_problem(*map(str, files))
    arities = {action.name: len(action.parameters) for action in problem.actions}
    assert arities == {"fill": 1, "open": 1, "wait": 0}
    assert_follows_law(problem, start, step_vats, rng.choice(list_vat_actions("abcde"), 80))
    sample = clasm.export(model, "pddl", tmp_path / "sample")
    assert PDDLReader().parse_problem(*map(str, sample)).goals


def test_a_schema_with_several_effects_and_a_fact_keeps_them_all(tmp_path):
    model = fit_model(draw_shop, step_shop, ["buy", "sell"])
    start = {"stock": 1, "cash": 9, "bell": 0}
    files = clasm.export(model, "pddl", tmp_path, start=start, goal="stock>=4")
    problem = PDDLReader().parse_problem(*map(str, files))
    assert_follows_law(
        problem, start, step_shop, np.random.default_rng(1).choice(["buy", "sell"], 40)
    )


def test_a_hidden_state_gates_an_assignment(tmp_path):
    rng = np.random.default_rng(0)
    rows = []
    for episode in range(100):
        level = round(rng.uniform(0, 50), 2)
        is_unlocked = False
        for action in rng.choice(["turn", "pump"], 30):
            rows.append({"episode": episode, "level": level, "action": action})
            level += 5.5 * (action == "pump" and is_unlocked)
            is_unlocked ^= action == "turn"
    model = clasm.CLASM(threads=1).fit(clasm.read_log(pd.DataFrame(rows))).model_
    files = clasm.export(model, "pddl", tmp_path, start="level=10", goal="level>=15")
    problem = PDDLReader().parse_problem(*map(str, files))
    simulator = UPSequentialSimulator(problem)
    state = simulator.get_initial_state()
    levels = []
    for action in ["pump", "turn", "pump", "turn", "pump"]:
        state = simulator.apply(state, problem.action(action))
        levels.append(float(state.get_value(problem.fluent("level")()).constant_value()))
    assert levels == [10, 10, 15.5, 15.5, 15.5]
