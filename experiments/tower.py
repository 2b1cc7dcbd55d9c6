"""Levels that build on each other: the tower, and the door with a key

Ten seeds, each with other codes, and at most 100,000 steps. A floor counts if an agent with that
goal reaches it, and each one below, in 18 of 20 fresh episodes. The first two rows stop at the
top. The other learners that act explore as `--explore random` does. "Plans" are those from the
ground to the top that get there when they are carried out.
"""

import logging
from collections.abc import Iterator

import gymnasium
import numpy as np

import clasm
from clasm.agent.running import run
from clasm.base.errors import UnseenValue
from clasm.report.style import COLOURS, panels, plain, save_figure
from experiments.common import FIGURES, OTHER_WALK, QUICK, in_parallel, seeds, sized, write_report

STEPS, TRIES = sized(100_000), 4 if QUICK else 20
WAYS = {
    "--explore curious": {"explore": "curious"},
    "--explore random": {},
    "random walk": None,
    "no synthetic items": {"synthetic_items": False},
    "no composite actions": {"composite_actions": False},
    "--published": {"published": True},
    "marginal attribution": None,
}
OTHER_TOWERS = [
    {"floors": 10, "keys": 6, "length": 2},
    {"floors": 6, "keys": 3, "length": 5},
    {"floors": 6, "keys": 5, "length": 4},
]


def levels(way: str, env: gymnasium.Env, seed: int) -> Iterator[clasm.Model]:
    if way == "random walk":
        yield from clasm.CLASM(seed=seed, threads=1).stages(clasm.record(env, STEPS, seed=seed))
    elif way == "marginal attribution":
        agent = clasm.Agent(env, learner=clasm.MarginalAttribution(), explore="random", seed=seed)
        run(agent, env, STEPS, seed)
        yield clasm.MarginalAttribution().fit(agent.experience).model_
    else:
        settings = dict(WAYS[way])
        explore = settings.pop("explore", "random")
        learner = clasm.CLASM(seed=seed, threads=1, **settings)
        yield from clasm.develop(env, learner, STEPS, explore=explore)


def highest(model: clasm.Model, env: gymnasium.Env, seed: int) -> int:
    for floor in range(1, env.observation_space.n):
        try:
            agent = clasm.Agent(env, model, goal=f"floor={floor}", explore="random", seed=seed)
        except UnseenValue:
            return floor - 1
        if run(agent, env, 10**6, seed + OTHER_WALK, episodes=TRIES).successes < 0.9 * TRIES:
            return floor - 1
    return floor


def last_seen(plan: list[str], env: gymnasium.Env, seed: int) -> object:
    observation, _ = env.reset(seed=seed)
    for action in plan:
        observation, *_ = env.step(env.unwrapped.action_names.index(action))
    return observation


def climb(way: str, seed: int, shape: dict[str, int]) -> dict:
    logging.disable()
    env, trial = (clasm.make_world("tower", seed=seed, **shape) for _ in range(2))
    top, floors = env.observation_space.n - 1, []
    for model in levels(way, env, seed):
        floors.append(highest(model, trial, seed))
        if floors[-1] == top:
            break
    try:
        planned = last_seen(model.plan("floor=0", f"floor={top}").actions, trial, seed) == top
    except clasm.ClasmError:
        planned = False
    return {"floors": floors, "top": top, "steps": model.training.steps, "planned": planned}


def summary(runs: list[dict]) -> dict:
    def spread(values: list[int]) -> str:
        return f"{np.median(values):,g} ({min(values):,} to {max(values):,})"

    steady = sum(bool((np.diff([0, *one["floors"]]) > 0).all()) for one in runs)
    return {
        "highest floor": spread([one["floors"][-1] for one in runs]),
        "at the top": f"{sum(one['floors'][-1] == one['top'] for one in runs)} of {len(runs)}",
        "every level adds a floor": steady,
        "plans": sum(int(one["planned"]) for one in runs),
        "levels": spread([len(one["floors"]) for one in runs]),
        "steps": spread([one["steps"] for one in runs]),
    }


def door(seed: int) -> dict:
    env = clasm.make_world("locked-door")
    model = clasm.CLASM(seed=seed, threads=1).fit(clasm.record(env, 10_000, seed=seed)).model_
    plan = model.plan("at_door=0,open=0,has_key=0", "open")
    goals = [model.vocabulary.goals.get(getattr(step, "action", "")) for step in plan.steps]
    hidden = {item.name for item in model.synthetic_items}
    return {
        "uses": any(goal and goal.item in hidden for goal in goals),
        "opens": np.mean([last_seen(plan.actions, env, OTHER_WALK + n)[1] for n in range(100)]),
    }


def draw(found: dict[str, list[dict]]) -> None:
    figure, (left, right) = panels(1, 2, 4.8, 3.4)
    for at, one in enumerate(found["--explore curious"]):
        floors = np.array([0, *one["floors"]]) + 0.025 * (at - 4.5)  # so that none hides another
        left.plot(floors, "o-", color=COLOURS[0], alpha=0.5, ms=3, lw=1)
    left.set(xlabel="level", ylabel="highest floor", title="--explore curious, by seed")
    for row, runs in enumerate(found.values()):
        floors, counts = np.unique([one["floors"][-1] for one in runs], return_counts=True)
        right.scatter(floors, [row] * len(floors), 18 * counts, COLOURS[0])
    right.set_yticks(range(len(found)), found)
    right.set(xlabel="highest floor", xlim=(-0.5, 6.5), ylim=(len(found) - 0.5, -0.5))
    right.set_title("in the end; area shows seeds")
    plain(left, right)
    save_figure(figure, FIGURES / "tower.png")


def main() -> None:
    found = {way: in_parallel(climb, [(way, s, {}) for s in seeds(10)]) for way in WAYS}
    draw(found)
    others = [
        shape | summary(in_parallel(climb, [("--explore curious", s, shape) for s in seeds(3)]))
        for shape in OTHER_TOWERS[: 1 if QUICK else None]
    ]
    doors = in_parallel(door, [(seed,) for seed in seeds(10)])
    write_report(
        [{"way": way} | summary(runs) for way, runs in found.items()],
        "Cells are medians, with the range.",
        "![](tower.png)",
        "Other towers, with `--explore curious` and three seeds:",
        others,
        f"In `locked-door`, after 10,000 random steps, {sum(one['uses'] for one in doors)} of "
        f"{len(doors)} plans to open it have a step that achieves a synthetic item. Carried out "
        f"100 times, the worst plan opens it in {min(one['opens'] for one in doors):.0%}.",
    )


if __name__ == "__main__":
    main()
