"""CLASM beside marginal attribution and focus of attention

All four learn from the same microworld walks, on one thread, and are scored on 20,000 steps that
follow in the same walk. Medians of three seeds; CLASM has one level. "Moves" are the 48 hand and
glance moves. "Schemas" and "stepping stones" are those of primitive actions. "Updates" are
extended-context and extended-result counters touched in a step. In the second table, distractor
items join the 141 for 10,000 steps, and the error counts the 141 alone. In the third, one more item
is always On. In the last, focus of attention has 60,000 steps, with objects
of other looks and places.
"""

import logging
from multiprocessing import get_context

import numpy as np

import clasm
from clasm.data.experience import Experience
from clasm.report.comparison_figure import draw_comparison
from clasm.report.landmarks import landmarks
from clasm.report.matching import claims, stepping_stones
from clasm.report.style import panels, save_figure
from clasm.worlds.microworld import Microworld
from experiments import common
from experiments.common import FIGURES, OTHER_WALK, curves, grouped, seeds, sized, with_distractors

SEEDS = seeds(3)
LEARNERS = {
    "refined CLASM": lambda seed: clasm.CLASM(levels=1, threads=1, seed=seed),
    "published CLASM": lambda seed: clasm.CLASM(levels=1, threads=1, seed=seed, published=True),
    "marginal": lambda seed: clasm.MarginalAttribution(),
    "focus": lambda seed: clasm.MarginalAttribution(focus=True),
}


def measure(name: str, seed: int, seen: Experience, fresh: Experience) -> dict:
    model = LEARNERS[name](seed).fit(seen).model_
    found = landmarks(model, fresh)
    primitive = [s for s in model.schemas if s.action not in model.vocabulary.goals]
    wrong = model.predict(fresh).to_numpy() != fresh.after
    return {
        "steps": len(seen),
        "items": len(seen.items),
        "learner": name,
        "wrong items a step": wrong[:, :141].sum() / len(fresh),
        "moves": found["hand moves"][0] + found["glance moves"][0],
        "schemas": len(primitive),
        "stepping stones": stepping_stones(
            claims(clasm.Model(model.vocabulary, tuple(primitive)), fresh[:1])
        ),
        "µs a step": model.training.seconds / len(seen) * 1e6,
        "updates": (model.training.counter_updates or 0) / len(seen),
    }


def always_on(walk: Experience) -> list[dict]:
    before, after = (
        np.pad(s, ((0, 0), (0, 1)), constant_values=1) for s in (walk.before, walk.after)
    )
    seen = Experience.from_arrays(before, walk.actions, after, names=[*walk.items, "always"])
    models = {name: make(0).fit(seen).model_ for name, make in LEARNERS.items()}
    return [
        {
            "learner": name,
            "% of schemas that name it": 100 * len(m.select(item="always")) / len(m.schemas),
        }
        for name, m in models.items()
    ]


class OtherObjects(Microworld):
    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        rng, free = self.np_random, [(x, y) for x in (0, 1, 5, 6) for y in range(2, 6)]
        for thing, cell in zip(self.objects, rng.permutation(free).tolist(), strict=False):
            thing.cell, thing.looks = tuple(cell), rng.integers(2, size=16, dtype=np.int8)
        return self._sense(), {}


def moves_in_focus(seed: int) -> int:
    """Scored on new walks, since an object that parks in one makes some moves impossible."""
    model = (
        LEARNERS["focus"](seed).fit(clasm.record(OtherObjects(), sized(60_000), seed=seed)).model_
    )
    walks = [clasm.record(OtherObjects(), sized(4000), seed=OTHER_WALK + n) for n in range(5)]
    found = landmarks(model, Experience.concatenate(walks))
    return found["hand moves"][0] + found["glance moves"][0]


def warm_up(name: str) -> None:
    """Silence the learner, and compile it before it is timed."""
    logging.disable()
    LEARNERS[name](0).fit(clasm.record("microworld", 2000))


def fitted(name: str, seen: Experience) -> clasm.Model:
    warm_up(name)
    return LEARNERS[name](0).fit(seen).model_


def side_by_side() -> None:
    """Call this first, since a child process inherits its parent's peak memory."""
    names, steps = list(LEARNERS)[:3], sized(30_000)
    walk = clasm.record("microworld", steps + sized(20_000))
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        models = {name: pool.apply(fitted, (name, walk[:steps])) for name in names}
    save_figure(draw_comparison(clasm.compare(models, on=walk[steps:])), FIGURES / "comparison.png")


def main() -> None:
    side_by_side()
    for name in LEARNERS:
        warm_up(name)
    by_steps, by_items = [], []
    for seed in SEEDS:
        walk = clasm.record("microworld", sized(120_000), seed=seed)
        for steps in map(sized, (7_500, 15_000, 30_000, 60_000, 100_000)):
            fresh = walk[steps : steps + sized(20_000)]
            by_steps += [measure(name, seed, walk[:steps], fresh) for name in LEARNERS]
        for times in (1, 3, 10):
            wide = with_distractors(walk[: sized(30_000)], 141 * (times - 1), seed)
            by_items += [
                measure(name, seed, wide[: sized(10_000)], wide[sized(10_000) :])
                for name in LEARNERS
            ]
    figure, many = panels(2, 4, 3.2, 2.7)
    for rows, x, axes in ((by_steps, "steps", many[:4]), (by_items, "items", many[4:])):
        for ax, y in zip(
            axes, ("wrong items a step", "moves", "schemas", "µs a step"), strict=True
        ):
            curves(ax, rows, x, y)
            ax.set(xscale="log", yscale="linear" if y == "moves" else "log")
            ax.tick_params(axis="x", which="minor", labelbottom=False)
    many[1].legend(frameon=False, fontsize=8, loc="center right")
    save_figure(figure, FIGURES / "mechanisms.png")
    common.write_report(
        "![](mechanisms.png)",
        grouped(by_steps, "steps", "learner"),
        grouped(by_items, "items", "learner"),
        always_on(walk[: sized(10_000)]),
        [{"seed": "moves in focus"} | {str(seed): moves_in_focus(seed) for seed in seeds(10)}],
        "`clasm.compare` after 30,000 steps. Each learned in a process of its own.",
        "![](comparison.png)",
    )


if __name__ == "__main__":
    main()
