"""Long plans

Boxes: twenty-four independent boxes of three steps each, from given schemas. AMLGym: each
domain is learned from its ten trajectories, and its ten problems go to `model.plan` and to
pyperplan's greedy search with hFF on the exported domain. Times are processor seconds over the
problems that both solve, from the problem's facts to the plan, grounding included. pyperplan is
stopped after one second, and clasm's plan counts only if it took no longer. DoorKey: fully
observed, learned from a random walk at 6x6; `Agent(reward=True)` then meets new 16x16 layouts,
with 150 steps for each.
"""

import logging
import re
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import gymnasium
import numpy as np
from amlgym import benchmarks
from minigrid.wrappers import FullyObsWrapper
from pyperplan.heuristics.relaxation import hFFHeuristic
from pyperplan.planner import search_plan
from pyperplan.search import greedy_best_first_search

import clasm
from clasm.agent.running import run
from clasm.core.vocabulary import Vocabulary
from clasm.data.sensors import Sensor
from experiments.common import OTHER_WALK, QUICK, seeds, timed, write_report

SECONDS, BOXES, LAYOUTS = 1.0, 24, 4
STAGES = "unlocked", "open", "empty"


def boxes(count: int = BOXES) -> tuple[clasm.Model, dict, dict]:
    """A model, a start and a goal."""
    names, schemas = [f"{stage} {chr(65 + box)}" for box in range(count) for stage in STAGES], []
    for at, name in enumerate(names):
        context = (clasm.Condition(names[at - 1], True),) * bool(at % len(STAGES))
        schemas.append(
            clasm.Schema(context, f"make {name}", (clasm.Condition(name, True),), 999, 999)
        )
    vocabulary = Vocabulary(tuple(map(Sensor, names)), tuple(s.action for s in schemas))
    goal = dict.fromkeys(names[len(STAGES) - 1 :: len(STAGES)], 1)
    return clasm.Model(vocabulary, tuple(schemas)), dict.fromkeys(names, 0), goal


def facts(text: str) -> list[str]:
    atoms = (atom.split() for atom in re.findall(r"\(([^():]+)\)", text))
    return [f"{name}({','.join(rest)})" if rest else name for name, *rest in atoms]


def limited(work, *arguments) -> float | None:
    """The seconds that it took to find a plan."""

    def stop(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        with suppress(TimeoutError, clasm.ClasmError):
            plan, seconds = timed(work, *arguments, clock=time.process_time)
            return seconds if plan is not None else None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def domain_row(domain: str, folder: str) -> dict:
    files = benchmarks.get_trajectories_path(domain)
    steps = clasm.read_log(files, signature=benchmarks.get_domain_path(domain))
    model, times = clasm.CLASM().fit(steps).model_, []
    learned = str(clasm.export(model, "pddl", folder, overwrite=True)[0])
    name, plain = (
        re.findall(r"domain ([^)]+)", Path(learned).read_text())[0],
        Path(folder, "p.pddl"),
    )
    for problem in benchmarks.get_problems_path(domain)[: 1 if QUICK else None]:
        text = Path(problem).read_text().lower()
        # pyperplan reads no requirements in a problem, and insists on the domain's own name.
        plain.write_text(f"(define (problem p) (:domain {name}) {text[text.index('(:objects') :]}")
        ours = limited(model.plan, *map(facts, text.split("(:init")[1].split("(:goal")))
        search = greedy_best_first_search, hFFHeuristic
        times.append((ours, limited(search_plan, learned, str(plain), *search)))
    both = np.reshape([pair for pair in times if None not in pair], (-1, 2)).sum(axis=0)
    solved = [sum(pair[at] is not None for pair in times) for at in (0, 1)]
    row = dict(
        zip(
            ("clasm solved", "pyperplan solved", "clasm (s)", "pyperplan (s)"),
            [*solved, *both],
            strict=True,
        )
    )
    print(domain, row, file=sys.stderr)
    return row


def doorkey(seed: int) -> int:
    small, large = (
        FullyObsWrapper(gymnasium.make(f"MiniGrid-DoorKey-{n}x{n}-v0", max_steps=m))
        for n, m in ((6, 360), (16, 150))
    )
    model = clasm.CLASM(seed=seed).fit(clasm.record(small, 100_000, seed=seed)).model_
    agent = clasm.Agent(large, model, reward=True, seed=seed)
    outcome = run(agent, large, sys.maxsize, seed + OTHER_WALK, episodes=LAYOUTS)
    print("DoorKey", outcome.returns, file=sys.stderr)
    return sum(earned > 0 for earned in outcome.returns)


def main() -> None:
    logging.disable()
    boxes()[0].plan(*boxes()[1:])  # compile before timing; few boxes would need no heuristic
    model, start, goal = boxes()
    plan, seconds = timed(model.plan, start, goal, clock=time.process_time)
    shipped = Path(benchmarks.__file__).parent / "trajectories" / "learning"
    domains = ["blocksworld"] if QUICK else sorted(f.name for f in shipped.iterdir() if f.is_dir())
    with tempfile.TemporaryDirectory() as folder:
        rows = {domain: domain_row(domain, f"{folder}/out") for domain in domains}
    rows["all"] = {name: sum(row[name] for row in rows.values()) for name in rows[domains[0]]}
    solved = [] if QUICK else [doorkey(seed) for seed in seeds(2)]  # a shorter walk finds no goal
    write_report(
        f"Boxes: {len(plan)} steps in {seconds:.2f} s.",
        [{"domain": domain} | row for domain, row in rows.items()],
        f"DoorKey: {sum(solved)} of {LAYOUTS * len(solved)} layouts, from {len(solved)} models.",
    )


if __name__ == "__main__":
    main()
