"""Planning with learned schemas

Each model is default CLASM after 100,000 random steps with no reward; medians of five seeds. Taxi:
one plan from each of the 300 starts, run in the real environment and compared with the shortest
that its table allows. Blocksworld and ferry: 100 problems between random reachable states, solved
by pyperplan on the exported PDDL and checked against the true operators. Times are processor
milliseconds for a problem: all of `model.plan`, against pyperplan's breadth-first search alone,
without its parsing and grounding.

Ten blocks: the lifted export of the model of four blocks, and 5 problems between
random towers of ten, solved by pyperplan's greedy search and checked in the same way.
"""

import logging
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from pyperplan import grounding
from pyperplan.heuristics.relaxation import hFFHeuristic
from pyperplan.pddl.parser import Parser
from pyperplan.planner import search_plan
from pyperplan.search import breadth_first_search, greedy_best_first_search

import clasm
from clasm.core.conditions import read_conditions, read_state
from clasm.report.pddl import Pddl
from clasm.worlds.strips import Strips, blocksworld
from clasm.worlds.taxi import STANDS
from experiments.common import QUICK, SEEDS, grouped, timed, write_report

STEPS = 100_000  # in quick mode too: with fewer, some problems have no plan


def solve_both(model: clasm.Model, problems: list[tuple[dict, dict]]) -> tuple[list, list, dict]:
    """Our plans, pyperplan's, and the times."""
    pddl, ours, theirs, times = Pddl(model), [], [], []
    model.plan(*problems[0])  # compile before timing
    with tempfile.TemporaryDirectory() as folder:
        domain, problem = Path(folder, "domain.pddl"), Path(folder, "problem.pddl")
        domain.write_text(pddl.domain())
        parser = Parser(domain, problem)
        parsed = parser.parse_domain()
        for start, goal in problems:
            state = read_state(start, pddl.vocabulary)
            problem.write_text(pddl.problem(state, read_conditions(goal, pddl.vocabulary)))
            found, slow = timed(
                breadth_first_search,
                grounding.ground(parser.parse_problem(parsed)),
                clock=time.process_time,
            )
            plan, quick = timed(model.plan, start, goal, clock=time.process_time)
            ours.append(plan.actions)
            theirs.append(found and [pddl.operators[step.name.strip("( )")] for step in found])
            times.append((quick, slow))
    quick, slow = 1000 * np.mean(times, axis=0)
    return ours, theirs, {"ours (ms)": quick, "pyperplan (ms)": slow, "x pyperplan": slow / quick}


def taxi(model: clasm.Model) -> dict:
    world = clasm.make_world("taxi")
    real, names = world.unwrapped, model.vocabulary.primitive_actions
    starts = np.flatnonzero(real.initial_state_distrib).tolist()
    distance = dict.fromkeys(real.P, np.inf)
    for _ in range(30):
        for state, moves in real.P.items():
            distance[state] = min(
                1 if done else 1 + distance[to] for ((_, to, _, done),) in moves.values()
            )
    problems = []
    for state in starts:
        row, column, passenger, stand = real.decode(state)
        start = {"row": row, "column": column, "passenger": STANDS[passenger]}
        problems.append((start | {"destination": STANDS[stand]}, {"passenger": STANDS[stand]}))
    plans, _, times = solve_both(model, problems)
    solved = 0
    for state, plan in zip(starts, plans, strict=True):
        world.reset()
        real.s = state
        ends = [world.step(names.index(action))[2] for action in plan]
        solved += ends[-1] and len(plan) == distance[state]
    return {"problems": len(starts), "solved": solved, **times}


def classical(model: clasm.Model, name: str, seed: int, count: int = 100) -> dict:
    world = clasm.make_world(name).unwrapped
    states = np.unique(clasm.record(name, 30_000, seed=seed + 1).after, axis=0)
    rng = np.random.default_rng(seed)
    pairs = [states[rng.choice(len(states), 2, replace=False)].tolist() for _ in range(count)]
    problems = [
        (
            dict(zip(world.sensor_names, start, strict=True)),
            dict.fromkeys(np.compress(goal, world.sensor_names).tolist(), 1),
        )
        for start, goal in pairs
    ]
    _, plans, times = solve_both(model, problems)
    solved = sum(
        is_valid(world, {fact for fact in start if start[fact]}, plan, set(goal))
        for (start, goal), plan in zip(problems, plans, strict=True)
    )
    return {"problems": count, "solved": solved, **times}


def is_valid(world: Strips, facts: set[str], plan: list[str] | None, goal: set[str]) -> bool:
    for operator in map(world.operators.get, plan or ()):
        if not operator or not operator.needs <= facts:
            return False
        facts = facts - operator.deletes | operator.adds
    return plan is not None and goal <= facts


def towers(blocks: str, rng: np.random.Generator) -> set[str]:
    cuts = np.flatnonzero(rng.random(len(blocks) - 1) < 0.3) + 1
    facts = {"handempty"}
    for tower in np.split(rng.permutation(list(blocks)), cuts):
        facts |= {f"clear_{tower[0]}", f"ontable_{tower[-1]}"}
        facts |= {f"on_{upper}_{lower}" for upper, lower in pairwise(tower)}
    return facts


def more_blocks(model: clasm.Model, seed: int, count: int, blocks: str = "klmnopqrst") -> dict:
    """The domain is exported once, and knows nothing of the problems."""
    rng, solved = np.random.default_rng(seed), 0
    with tempfile.TemporaryDirectory() as folder:
        domain, problem = clasm.export(model, "pddl", folder)
        for _ in range(count):
            start, goal = towers(blocks, rng), {f for f in towers(blocks, rng) if f[:3] == "on_"}
            init, wanted = (
                " ".join(f"({fact.replace('_', ' ')})" for fact in sorted(facts))
                for facts in (start, goal)
            )
            problem.write_text(
                f"(define (problem ten) (:domain learned) (:objects {' '.join(blocks)})"
                f" (:init {init}) (:goal (and {wanted})))"
            )
            found = search_plan(str(domain), str(problem), greedy_best_first_search, hFFHeuristic)
            plan = found and ["_".join(step.name.strip("()").split()) for step in found]
            solved += is_valid(blocksworld(blocks), start, plan, goal)
    return {"problems": count, "solved": solved}


def doorkey(model: clasm.Model) -> dict:
    world = clasm.make_world("doorkey")
    world.reset()
    plan = model.plan(np.array(model.training.first_state), "cell=x3y3")
    rewards = [world.step(model.vocabulary.action_index[action])[1] for action in plan.actions]
    return {"problems": 1, "solved": int(rewards[-1] > 0)}


def main() -> None:
    logging.disable()
    rows = []
    for seed in SEEDS:
        for name in ("taxi", "blocksworld", "ferry", "doorkey"):
            model = clasm.CLASM(seed=seed).fit(clasm.record(name, STEPS, seed=seed)).model_
            check = {"taxi": taxi, "doorkey": doorkey}.get(name)
            row = {"world": name, "schemas": len(model.schemas)}
            rows.append(row | (check(model) if check else classical(model, name, seed)))
            if name == "blocksworld":
                ten = more_blocks(model, seed, count=1 if QUICK else 5)
                rows.append(row | {"world": "ten blocks"} | ten)
    write_report(grouped(rows, "world"))


if __name__ == "__main__":
    main()
