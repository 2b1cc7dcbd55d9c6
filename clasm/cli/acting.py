"""Commands that put a run's schemas to use."""

import json
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from clasm.base.errors import ClasmError, NoPlan
from clasm.base.files import refuse_existing, staged
from clasm.cli import options

CONDITIONS = 'such as "door=open,lamp=0"'
STEPS, PATIENCE = 1000, 200


def plan(
    run: options.Run,
    start: Annotated[str, Option(help=f"What holds now, {CONDITIONS}. The rest is Unknown.")],
    goal: Annotated[str, Option(help=f"What should hold, {CONDITIONS}.")],
    reliability: Annotated[float, Option(help="The least for a change to count on.")] = 0.9,
    budget: Annotated[int, Option(help="The most states to search.")] = 200_000,
    shortest: Annotated[bool, Option("--shortest", help="Search without a heuristic.")] = False,
    policy: Annotated[
        bool, Option("--policy", help="Say what to do in each state instead.")
    ] = False,
    horizon: Annotated[int, Option(min=1, help="The steps that a policy has.")] = 100,
    as_json: options.Json = False,
) -> None:
    """Find a reliable plan from a state to a goal, or the policy that gets there most often."""
    from clasm.model.model import load
    from clasm.views.deciding import plan_report, policy_table

    if policy:
        best = load(run).policy(start, goal, horizon=horizon)
        if not best.probability:
            raise NoPlan(f"No policy. {best.verdict()}", not best.complete)
        print(json.dumps(best.to_json()) if as_json else policy_table(best))
        return
    found = load(run).plan(start, goal, reliability=reliability, budget=budget, shortest=shortest)
    print(json.dumps(found.to_json()) if as_json else plan_report(found))


def simulate(
    run: options.Run,
    start: Annotated[str, Option(help=f"What holds now, {CONDITIONS}. The rest is Unknown.")],
    do: Annotated[list[str], Option(help="An action; repeat the option for each step.")],
    samples: Annotated[int | None, Option(min=1, help="Draw this many courses instead.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Give the most probable course of some actions, with its odds and reasons."""
    from clasm.model.model import load
    from clasm.views.text import course_table

    found: Any = load(run).simulate(start, do, samples=samples, seed=seed)
    if as_json:
        print(json.dumps(found, default=lambda step: step.to_json()))
    else:
        print(*map(course_table, found if samples else [found]), sep="\n\n")
    if not samples and len(found) < len(do):
        options.say(f"The episode ends after step {len(found)}.")


def act(
    run: options.Run,
    world: options.World,
    goal: Annotated[str | None, Option(help=f"Conditions {CONDITIONS} [default: reward].")] = None,
    steps: Annotated[
        int | None, Option(min=1, help=f"Steps to take in all [default: {STEPS}].")
    ] = None,
    episodes: Annotated[int | None, Option(min=1, help="Episodes to finish instead.")] = None,
    patience: Annotated[
        int | None,
        Option(
            min=1, help=f"Steps before an episode is given up [default: {PATIENCE} with a goal]."
        ),
    ] = None,
    why: Annotated[bool, Option("--why", help="Say why each action was chosen.")] = False,
    seed: options.Seed = 0,
    masked: options.Masked = False,
    animation: Annotated[Path | None, Option(help="Save the first steps as a GIF.")] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Act on a run's schemas in a world, and compare the return with a random agent's."""
    from clasm.agent.agent import Agent
    from clasm.agent.running import Aimless
    from clasm.agent.running import run as run_agent
    from clasm.model.model import load
    from clasm.views.deciding import choice_table, outcome_table
    from clasm.worlds import make_world

    if steps and episodes:
        raise ClasmError("Give --steps or --episodes, not both.")
    if goal is not None and not goal.strip(" ,"):
        raise ClasmError("The goal is empty.")
    model = load(run)
    drawn = {}
    if animation:
        refuse_existing(animation, overwrite)
        _check_picture(world)
        drawn = {"render_mode": "rgb_array"}
    with closing(make_world(world, **drawn)) as env:
        patience = patience or (PATIENCE if goal else None)
        if episodes and not patience and not (env.spec and env.spec.max_episode_steps):
            patience = STEPS
            options.say(f"An episode is given up after {STEPS:,} steps; --patience changes that.")
        limit = sys.maxsize if episodes else steps or STEPS
        take = partial(
            run_agent,
            env=env,
            steps=limit,
            seed=seed,
            patience=patience,
            masked=masked,
            episodes=episodes,
        )
        agent = Agent(env, model, goal=goal, reward=not goal, seed=seed)
        outcome = take(agent, film=bool(animation), explain=why)
        chance = take(Aimless(env, model, goal=goal, explore="random", seed=seed))
    summary, random = outcome.summary(bool(goal)), chance.summary(bool(goal))
    if as_json:
        choices = {"choices": [choice.to_json() for choice in outcome.choices]} if why else {}
        print(json.dumps(summary | {"random": random} | choices))
    else:
        tables = [choice_table(outcome.choices)] if why else []
        print(*tables, outcome_table({"agent": summary, "random": random}), sep="\n\n")
    if animation:
        _save_gif(outcome.frames, animation)


def export(
    run: options.Run,
    kind: Annotated[str, Option("--format", help="pddl, dot, machine or csv.")],
    out: Annotated[Path, Option(help="The file to write; for pddl, a folder or a .pddl file.")],
    start: Annotated[str | None, Option(help="The PDDL problem's start.")] = None,
    goal: Annotated[str | None, Option(help="The PDDL problem's goal.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a run's schemas for a planner, Graphviz or a spreadsheet."""
    from clasm.model.model import load
    from clasm.report.exports import export

    model = load(run)
    print(*export(model, kind, out, start=start, goal=goal, overwrite=overwrite), sep="\n")


def _check_picture(world: str) -> None:
    from gymnasium.error import DependencyNotInstalled

    from clasm.worlds import make_world

    with closing(make_world(world)) as env:
        if "rgb_array" not in env.metadata["render_modes"]:
            raise ClasmError(f"{world} has no picture to animate.")
    with closing(make_world(world, render_mode="rgb_array")) as env:
        env.reset()
        try:
            env.render()
        except DependencyNotInstalled as error:
            raise ClasmError(f"Cannot draw {world}: {error}") from error


def _save_gif(frames: list[Any], path: Path) -> None:
    from PIL import Image

    first, *rest = map(Image.fromarray, frames)
    with staged(path) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=250, loop=0)
