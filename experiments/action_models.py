"""Operators from trajectories: AMLGym's domains

Each learner gets a domain's ten trajectories and its signature. Precision and recall are AMLGym's
syntactic ones. Fast Downward (lazy greedy search, 5 s) then takes the domain's ten unseen problems
with the learned operators; a plan is false if the true domain rejects it. Times are processor
milliseconds from the files to the PDDL text, in a warm process. clasm's figures are means of five
seeds, and its plans are the first seed's. It was developed on the domains marked *.

With noise, each fact that a trajectory mentions is flipped in each state with probability 0.1,
afresh for each seed. NOLAM is told that rate, and clasm is not. "NOLAM+" is NOLAM with its negative
preconditions turned off, which suits these domains.
"""

import importlib
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir, redirect_stdout
from functools import cache, partial
from pathlib import Path
from types import ModuleType

import amlgym
import numpy as np
import up_fast_downward
from amlgym import benchmarks, metrics
from amlgym.util.SimpleDomainReader import SimpleDomainReader
from amlgym.util.util import empty_domain
from nolam.algorithm import Configuration
from unified_planning.engines.plan_validator import SequentialPlanValidator
from unified_planning.io import PDDLReader

import clasm
from experiments.common import QUICK, SEEDS, timed, write_report

DEVELOPED_ON = "barman", "blocksworld", "depots", "floortile", "rovers", "sokoban", "transport"
NOISE = 0.1
SEARCH = "let(hff,ff(),let(hcea,cea(),lazy_greedy([hff,hcea],preferred=[hff,hcea])))"
DOWNWARD = Path(up_fast_downward.__file__).parent / "downward" / "fast-downward.py"
SECONDS = 5
READER = PDDLReader()


def ours(signature: str, files: list[str], seed: int = 0) -> str:
    model = clasm.CLASM(seed=seed).fit(clasm.read_log(files, signature=signature)).model_
    return clasm.export(model, "pddl", "ours", overwrite=True)[0].read_text()


def peer(name: str, signature: str, files: list[str], **options: float) -> str:
    # The package's own __init__ imports a further learner, which needs torch.
    package = sys.modules.setdefault("amlgym.algorithms", ModuleType("amlgym.algorithms"))
    package.__path__ = [str(Path(amlgym.__file__).parent / "algorithms")]
    learner = getattr(importlib.import_module(f"amlgym.algorithms.{name}"), name)(**options)
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        return learner.learn(signature, files)


def nolam(negative: bool, signature: str, files: list[str]) -> str:
    Configuration.ALLOW_PREC_NEG = negative
    return peer("NOLAM", signature, files, noise=NOISE)


@cache
def likeness(name: str, learned: str) -> dict[str, float]:
    Path("learned.pddl").write_text(learned)
    return {
        f"{name} precision": metrics.syntactic_precision("learned.pddl", "true.pddl")["mean"],
        f"{name} recall": metrics.syntactic_recall("learned.pddl", "true.pddl")["mean"],
    }


@cache
def true_task(domain: str, problem: str) -> object:
    return READER.parse_problem(benchmarks.get_domain_path(domain), problem)


def planning(name: str, learned: str, domain: str, known: dict[str, list[bool]]) -> dict[str, int]:
    """`known` has the verdicts on operators that were tried already, in whatever order."""
    Path("learned.pddl").write_text(learned)
    operators = sorted(
        (own.operator_name, *map(sorted, (own.precs_pos, own.precs_neg, own.eff_pos, own.eff_neg)))
        for own in SimpleDomainReader("learned.pddl").operators
    )
    if (key := repr(operators)) not in known:
        known[key] = validities(domain)
    return {f"{name} solved": sum(known[key]), f"{name} false": known[key].count(False)}


def validities(domain: str) -> list[bool]:
    """Of each plan that is found with learned.pddl."""
    verdicts = []
    for problem in benchmarks.get_problems_path(domain)[: 1 if QUICK else None]:
        Path("sas_plan").unlink(missing_ok=True)
        # One domain's problems misspell its name, which only Fast Downward minds.
        name = re.findall(r"\(domain\s+([^\s)]+)", Path("learned.pddl").read_text())[0]
        text = re.sub(r"\(:domain[^)]*", f"(:domain {name}", Path(problem).read_text())
        Path("problem.pddl").write_text(text)
        limit = "--overall-time-limit", str(SECONDS)
        command = (
            sys.executable,
            DOWNWARD,
            *limit,
            "learned.pddl",
            "problem.pddl",
            "--search",
            SEARCH,
        )
        subprocess.run(command, capture_output=True, check=False)
        if Path("sas_plan").exists():
            task = true_task(domain, problem)
            plan = READER.parse_plan(task, "sas_plan")
            verdicts.append(SequentialPlanValidator().validate(task, plan).status.name == "VALID")
    return verdicts


def noisy(files: list[str], seed: int) -> list[str]:
    rng, state = np.random.default_rng(seed), re.compile(r"\(:state .*")
    for number, file in enumerate(files):
        text = Path(file).read_text()
        facts = sorted(set(re.findall(r"\([^():]*\)", "".join(state.findall(text)))))

        def flipped(line: re.Match, facts: list[str] = facts) -> str:
            flips = {*np.compress(rng.random(len(facts)) < NOISE, facts).tolist()}
            true = set(re.findall(r"\([^():]*\)", line[0])) ^ flips
            return f"(:state {' '.join(sorted(true))})"

        Path(f"noisy{number}").write_text(state.sub(flipped, text))
    return [f"noisy{number}" for number in range(len(files))]


def means(rows: list[dict]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def exact(domain: str) -> dict[str, float]:
    files, row, known = benchmarks.get_trajectories_path(domain), {}, {}
    learners = {
        "clasm": [partial(ours, seed=seed) for seed in SEEDS],
        "OffLAM": [partial(peer, "OffLAM")],
    }
    for name, runs in learners.items():
        found = [timed(run, "empty.pddl", files, clock=time.process_time) for run in runs]
        row |= means([likeness(name, text) | {f"{name} ms": 1000 * s} for text, s in found])
        row |= planning(name, found[0][0], domain, known)
    return row


def with_noise(domain: str, seed: int) -> dict[str, float]:
    files, row = noisy(benchmarks.get_trajectories_path(domain), seed), {}
    learners = {
        "clasm": partial(ours, seed=seed),
        "NOLAM": partial(nolam, True),
        "NOLAM+": partial(nolam, False),
    }
    for name, learn in learners.items():
        row |= likeness(name, learn("empty.pddl", files))
    return row


def table(rows: dict[str, dict]) -> list[dict]:
    whole = means(list(rows.values()))
    for name in (name for name in whole if name.endswith(("solved", "false"))):
        whole[name] = sum(row[name] for row in rows.values())
    named = ({"domain": name + "*" * (name in DEVELOPED_ON)} | row for name, row in rows.items())
    return [*named, {"domain": "all"} | whole]


def main() -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    shipped = Path(benchmarks.__file__).parent / "trajectories" / "learning"
    domains = sorted(folder.name for folder in shipped.iterdir() if folder.is_dir())
    clean, flipped = {}, {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for domain in ["blocksworld"] if QUICK else domains:
            shutil.copy(benchmarks.get_domain_path(domain), "true.pddl")
            empty_domain("true.pddl", "empty.pddl")
            if not clean:  # imports and compilation are not timed
                ours("empty.pddl", benchmarks.get_trajectories_path(domain))
                peer("OffLAM", "empty.pddl", benchmarks.get_trajectories_path(domain))
            clean[domain] = exact(domain)
            flipped[domain] = means([with_noise(domain, seed) for seed in SEEDS])
            print(domain, clean[domain], flipped[domain], file=sys.stderr)
    write_report(table(clean), "With 10% of the facts flipped:", table(flipped))


if __name__ == "__main__":
    main()
