"""One CLASM level on the microworld, beside decision trees

Medians of five seeds, one thread. Each model is scored on two sets of 50,000 fresh steps: the *same
walk* continued, and a *new walk* from another seed. "Overrated" is the share of schemas with
reliability at least 0.9 over 20 or more activations that hold less than 80% of the time on fresh
steps. Times are processor seconds.

A *claim* is one result that a person must read: a condition in a schema's result, or a change that
a leaf predicts. "Ground" spells general schemas out. Pruned entropy trees and LightGBM have a model
for each action and item, and multi-output trees one for each action. Each has the best of a few
settings on a further walk of 20,000 steps. LightGBM is run on the first seed alone. "No variables"
is `no_families="all"`, and "no map" is refinement that may choose from every condition.
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import clasm
from clasm.core.schema import RELIABLE
from clasm.core.trials import recount
from clasm.report.landmarks import landmarks
from clasm.report.style import bars, panels, save_figure
from experiments.common import (
    FIGURES,
    OTHER_WALK,
    QUICK,
    SEEDS,
    medians,
    sized,
    timed,
    write_report,
)
from experiments.trees import BASELINES, tuned

FRESH = sized(50_000)
SIZES = (sized(10_000), sized(100_000))
VARIANTS = {
    "CLASM": {},
    "no variables": {"no_families": "all"},
    "no map": {"use_maps": False},
    "published": {"published": True},
}


def overrated(model: clasm.Model, fresh: clasm.Experience) -> float:
    claimed = [s for s in model.schemas if s.reliability >= RELIABLE and s.activations >= 20]
    tried = [s for s in recount(claimed, model.vocabulary, fresh) if s.activations]
    return 100 * float(np.mean([s.reliability < 0.8 for s in tried])) if tried else np.nan


def measure(steps: int, seed: int, baselines: dict) -> tuple[dict[str, dict], dict[str, dict]]:
    walk = clasm.record("microworld", steps + FRESH, seed=seed)
    seen = walk[:steps]
    fresh = {
        "same walk": walk[steps:],
        "new walk": clasm.record("microworld", FRESH, seed=seed + OTHER_WALK),
    }
    rows, found = {}, {}
    for name, fit in baselines.items():
        if name != "LightGBM" or not seed:
            trees, seconds = timed(fit, seen, clock=time.process_time)
            rows[name] = {f"error, {walk}": trees.wrong_items(f) for walk, f in fresh.items()}
            rows[name] |= {"fit (s)": seconds}
            rows[name] |= {} if name == "LightGBM" else {"claims": trees.claims()}
    for name, options in VARIANTS.items():
        learner = clasm.CLASM(levels=1, seed=seed, threads=1, **options)
        seconds = timed(learner.fit, seen, clock=time.process_time)[1]
        model = learner.model_
        rows[name] = {
            **{f"error, {walk}": model.score(f).wrong_items for walk, f in fresh.items()},
            "fit (s)": seconds,
            "claims": sum(len(schema.result) for schema in model.schemas),
            "ground claims": sum(len(schema.result) for schema in model.ground().schemas),
            "schemas": len(model.schemas),
            "conditions": np.mean([len(schema.context) for schema in model.schemas]),
            **{f"overrated %, {walk}": overrated(model, f) for walk, f in fresh.items()},
        }
        if name == "CLASM":
            for walk, f in fresh.items():
                found[walk] = {k: 100 * a / b for k, (a, b) in landmarks(model, f).items()}
    rows["no change"] = {
        f"error, {walk}": (f.before != f.after).sum() / FRESH for walk, f in fresh.items()
    }
    return rows, found


def main() -> None:
    clasm.CLASM(levels=1).fit(clasm.record("microworld", 500))  # compile before timing
    threadpool_limits(1)
    walk, cut, table, families = (
        clasm.record("microworld", sized(30_000), seed=99),
        sized(20_000),
        [],
        [],
    )
    baselines = {
        name: settings[0] if QUICK else tuned(settings, walk[:cut], walk[cut:])
        for name, settings in BASELINES.items()
    }
    for steps in SIZES:
        runs, found = zip(*(measure(steps, seed, baselines) for seed in SEEDS), strict=True)
        table += [
            {"steps": steps, "learner": n} | medians(r[n] for r in runs if n in r) for n in runs[0]
        ]
        families += [{"steps": steps, "on": w} | medians(f[w] for f in found) for w in found[0]]
    figure, many = panels(1, 3, 3.4, 2.6)
    last = [row for row in table if row["steps"] == SIZES[-1] and "fit (s)" in row]
    titles = {
        "error, same walk": "wrong items a step",
        "claims": "claims",
        "fit (s)": "seconds to fit",
    }
    for ax, (column, title) in zip(many, titles.items(), strict=True):
        bars(ax, {row["learner"]: row[column] for row in last if column in row}, title)
    save_figure(figure, FIGURES / "microworld.png")
    write_report(table, "CLASM's landmarks, in percent found:", families, "![](microworld.png)")


if __name__ == "__main__":
    main()
