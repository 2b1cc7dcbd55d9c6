"""Whether what CLASM claims holds outside its log

Default settings, five seeds, with maps and without.
"""

import logging
from functools import partial
from itertools import product

import numpy as np

import clasm
from clasm.base.intervals import mean_and_margin
from clasm.core.schema import RELIABLE
from clasm.core.trials import recount
from experiments import logs
from experiments.common import (
    OTHER_WALK,
    QUICK,
    SEEDS,
    in_parallel,
    sized,
    with_distractors,
    write_report,
)

HOLDS = 0.8  # of the time, for a claim not to be overrated
LEAST_TRIALS = 10  # in the true world, to judge a schema by
PROBLEMS = 4 if QUICK else 40
LEARNERS = {"with maps": True, "without": False}


def recorded(world: str, steps: int, seed: int) -> clasm.Experience:
    return clasm.record(world, sized(steps), seed=seed)


def coins(seed: int) -> clasm.Experience:
    rng = np.random.default_rng(seed)
    rows = rng.random((1001, 40)) < np.linspace(0.02, 0.5, 40)
    return logs.walk(rows, rng.integers(4, size=1000), [f"coin{n}" for n in range(40)])


PANEL = {
    "30 random walks, 8 switches": partial(logs.drifting, 30, sized(3000)),
    "100 random walks, in episodes": partial(logs.drifting, 100, sized(4000), episode=sized(400)),
    "300 random walks, 8 switches": partial(logs.drifting, 300, sized(2000)),
    "DoorKey-8x8, 10 layouts": partial(logs.layouts, 10),
    "DoorKey-8x8, 3 layouts": partial(logs.layouts, 3),
    "DoorKey-6x6, egocentric": partial(recorded, "gym:minigrid:MiniGrid-DoorKey-6x6-v0", 1000),
    "40 biased coins": coins,
    "lasting weather, a habit": partial(logs.weather, 1000, lasting=0.8),
    "microworld, 1,000 steps": partial(recorded, "microworld", 1000),
    "microworld, 30 distractors": lambda seed: with_distractors(
        recorded("microworld", 3000, seed), 30, seed
    ),
    "taxi, 5% misread": lambda seed: logs.misread(recorded("taxi", 3000, seed), 0.05, seed),
    "random caves": partial(recorded, "wumpus-random", 1000),
    "slippery lake, 8x8": partial(recorded, "gym:FrozenLake8x8-v1", 1000),
    "blocksworld, 300 random steps": partial(logs.played, "blocksworld", logs.at_random, 300),
    "ferry, an expert": partial(logs.played, "ferry", logs.expert, 500),
}
POLICIES = {"random": logs.at_random, "expert": logs.expert, "legal only": logs.legal}
WORLDS = ("taxi", "blocksworld", "ferry")
LENGTHS = (1000,) if QUICK else (1000, 3000, 20_000)


def against_no_change(name: str, seed: int) -> dict:
    logging.disable()
    seen, row = PANEL[name](seed), {}
    fresh = [PANEL[name](seed + OTHER_WALK * n) for n in (1, 2, 3)[: 1 if QUICK else 3]]
    for learner, use_maps in LEARNERS.items():
        model = clasm.CLASM(seed=seed, use_maps=use_maps, threads=1).fit(seen).model_
        scores = [model.score(steps) for steps in fresh]
        wrong = sum(score.wrong_items for score in scores)
        row[learner] = wrong / sum(score.no_change_wrong_items for score in scores)
        row[f"tied {learner}"] = sum(
            schema.action in model.vocabulary.primitive_actions
            and any(c.item.startswith("walk") for c in schema.context + schema.result)
            for schema in model.schemas
        )
    return row


def panel_row(name: str, rows: list[dict]) -> dict:
    row: dict[str, object] = {"log": name}
    for learner in LEARNERS:
        ratios = [one[learner] for one in rows]
        row[learner] = "{:.2f} ± {:.2f}".format(*mean_and_margin(ratios))
        row[f"worst seed, {learner}"] = max(ratios)
    if "random walks" in name:
        row["tied to actions"] = " and ".join(
            str(sum(one[f"tied {learner}"] for one in rows)) for learner in LEARNERS
        )
    return row


def overrated(model: clasm.Model, truth: clasm.Experience) -> tuple[int, int]:
    """Of the reliable schemas, how many fail in the true world, and how many were judged."""
    claims = [
        schema
        for schema in model.ground().schemas
        if schema.reliability >= RELIABLE and schema.action not in model.vocabulary.goals
    ]
    judged = [s for s in recount(claims, model.vocabulary, truth) if s.activations >= LEAST_TRIALS]
    return sum(schema.reliability < HOLDS for schema in judged), len(judged)


def failed_plans(model: clasm.Model, name: str, seed: int) -> tuple[int, int]:
    """Of the plans given as reliable, how many fail, and how many there were.

    A goal is what changed over ten legal moves. These worlds leave nothing to chance.
    """
    world, rng, failed, made = clasm.make_world(name), np.random.default_rng(seed), 0, 0
    sensors, actions = (world.get_wrapper_attr(f"{kind}_names") for kind in ("sensor", "action"))
    now, twin = world.reset(seed=seed)[0], clasm.make_world(name)
    for _ in range(PROBLEMS):
        was, inner = now, "s" if name == "taxi" else "facts"
        twin.reset()
        setattr(twin.unwrapped, inner, getattr(world.unwrapped, inner))
        for _ in range(10):
            now, _, ended, stopped, _ = world.step(logs.legal(world, rng))
            if ended or stopped:
                break
        moved, aim = np.flatnonzero(now != was), now
        now = world.reset()[0] if ended or stopped else now
        try:
            start = dict(zip(sensors, was.tolist(), strict=True))
            plan = model.plan(start, {sensors[at]: int(aim[at]) for at in moved}, budget=3000)
        except clasm.ClasmError:
            continue
        if plan.probability >= RELIABLE:
            reached = [twin.step(actions.index(action))[0] for action in plan.actions][-1]
            failed, made = failed + (reached[moved] != aim[moved]).any(), made + 1
    return int(failed), made


def under_policies(name: str, seed: int) -> list[dict]:
    logging.disable()
    truth, rows = logs.played(name, logs.at_random, sized(40_000), seed + OTHER_WALK), []
    for policy in POLICIES:
        seen = logs.played(name, POLICIES[policy], max(LENGTHS), seed)
        for steps, (learner, use_maps) in product(LENGTHS, LEARNERS.items()):
            model = clasm.CLASM(seed=seed, use_maps=use_maps, threads=1).fit(seen[:steps]).model_
            counts = *overrated(model, truth), *failed_plans(model, name, seed)
            rows.append({"key": (policy, steps), "learner": learner, "counts": counts})
    return rows


def policy_row(key: tuple[str, int], rows: list[dict]) -> dict:
    row: dict[str, object] = {"policy": key[0], "steps": key[1]}
    for learner in LEARNERS:
        own = [one["counts"] for one in rows if (one["key"], one["learner"]) == (key, learner)]
        for what, (bad, of) in zip(("schemas", "plans"), np.sum(own, 0).reshape(2, 2), strict=True):
            row[f"{what}, {learner}"] = f"{bad / max(1, of):.1%} of {of:,}"
    return row


def main() -> None:
    names = list(PANEL)[:: 3 if QUICK else 1]
    panel = iter(in_parallel(against_no_change, product(names, SEEDS)))
    judged = [row for rows in in_parallel(under_policies, product(WORLDS, SEEDS)) for row in rows]
    write_report(
        "Wrong items on fresh episodes, as a share of those of predicting no change: the mean and "
        'its 95% interval. "Tied to actions" counts the schemas, over all seeds, that name an '
        "action and a random walk, with maps and without.",
        [panel_row(name, [next(panel) for _ in SEEDS]) for name in names],
        "Schemas and plans given as at least 0.9 reliable that hold under 80% of the time, pooled "
        "over taxi, blocksworld, ferry and the seeds. Schemas are judged on 40,000 random steps. "
        f"Each model is asked for {PROBLEMS} plans, 600 a row, which are then carried out.",
        [policy_row(key, judged) for key in product(POLICIES, LENGTHS)],
    )


if __name__ == "__main__":
    main()
