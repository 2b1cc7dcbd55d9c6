"""What CLASM's settings change

One setting at a time, on 30,000 microworld steps, scored on the 20,000 that follow; medians of five
seeds. The first value of each is the default. `sigma` and `least_sigma` are the neighbourhood at
the start and at the end. `most_drift` is the stability rule, on both of its measures. Only the
study of levels trains more than one. Schemas have no variables, so that the ground maps do it all.
"""

import logging

import numpy as np

import clasm
from clasm.report.landmarks import landmarks
from clasm.report.style import panels, save_figure
from clasm.som.stability import Schedule
from experiments.common import (
    FIGURES,
    SEEDS,
    curves,
    grouped,
    in_parallel,
    sized,
    write_report,
)

STEPS, FRESH = sized(30_000), sized(20_000)
STUDIES = {
    "side": (10, 3, 6, 15, 20),
    "sigma": (0.3, 0.1, 0.6),
    "least_sigma": (0.4, 0.2, 1.0),
    "threshold": (0.9, 0.7, 0.8, 0.95),
    "most_drift": (0.05, 1.0, 0.02),
    "levels": (1, 2, 3),
}


def judged(model: clasm.Model, fresh: clasm.Experience) -> dict:
    found = landmarks(model, fresh)
    return {
        "error": model.score(fresh).wrong_items,
        "schemas": len(model.schemas),
        "moves, of 48": found["hand moves"][0] + found["glance moves"][0],
    }


def settings(walk: clasm.Experience, seed: int) -> list[dict]:
    seen, fresh, rows = walk[:STEPS], walk[STEPS:], []
    for name, value in ((study, value) for study in STUDIES for value in STUDIES[study]):
        chosen = {"levels": 1, "threads": 1, "seed": seed, "no_families": "all"}
        if name == "most_drift":
            chosen["schedule"] = Schedule(most_drift=value, most_error_change=value)
        elif hasattr(Schedule, name):
            chosen["schedule"] = Schedule(**{name: value})
        else:
            chosen[name] = value
        model = clasm.CLASM(**chosen).fit(seen).model_
        row = {"setting": name, "value": value} | judged(model, fresh)
        row["epochs"] = np.median([trained.stability.epochs for trained in model.maps])
        if name != "levels":
            published = clasm.CLASM(published=True, **chosen).fit(seen).model_
            row["published: error"] = published.score(fresh).wrong_items
        rows.append(row)
    return rows


def measure(seed: int) -> list[dict]:
    logging.disable()
    walk = clasm.record("microworld", STEPS + FRESH, seed=seed)
    return settings(walk, seed)


def main() -> None:
    measured = in_parallel(measure, [(seed,) for seed in SEEDS])
    studies = [row for rows in measured for row in rows]
    figure, many = panels(2, 3, 2.9, 2.4)
    for ax, name in zip(many, STUDIES, strict=False):
        mine = [{name: row["value"]} | row for row in studies if row["setting"] == name]
        curves(ax, mine, name, "error", by="setting")
        ax.set(ylabel="wrong items a step", ylim=(0, None), xscale="log")
        ax.set_xticks(STUDIES[name], map(str, STUDIES[name]))
        ax.minorticks_off()
    save_figure(figure, FIGURES / "settings.png")
    write_report(
        grouped(studies, "setting", "value"),
        "Refined CLASM; the bands run from the best seed to the worst.\n\n![](settings.png)",
    )


if __name__ == "__main__":
    main()
