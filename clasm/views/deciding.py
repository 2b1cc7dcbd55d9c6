"""Policies, and what an agent did, as text."""

from collections.abc import Iterator, Sequence
from typing import Any

from clasm.base.errors import printable, some
from clasm.views.text import plan_table, shortened, table

MOST_RULES = 50  # of a policy; its JSON has them all
MOST_SAID = 12  # sensors of one state


def plan_report(plan: Any) -> str:
    steps = plan_table(plan) + ("" if plan.shortest else "; a shorter plan may exist")
    if plan.steps == plan.actions:
        return steps  # none of them carries out a composite action
    return "\n".join([*_outline(plan.steps), "", steps])


def _outline(steps: Sequence[Any], indent: str = "") -> Iterator[str]:
    for step in steps:
        if isinstance(step, str):
            yield indent + printable(step)
        elif all(isinstance(part, str) for part in step.steps):
            yield indent + printable(f"{step.action}: {', '.join(step.steps)}")
        else:
            yield indent + printable(f"{step.action}:")
            yield from _outline(step.steps, indent + "  ")


def policy_table(policy: Any) -> str:
    if not policy.rules:
        return "The goal holds already." if policy.probability else policy.verdict()
    rows = [
        (
            some((f"{n}={v}" for n, v in rule.state.items()), MOST_SAID),
            rule.action,
            f"{rule.probability:.3f}",
        )
        for rule in policy.rules[:MOST_RULES]
    ]
    more = len(policy.rules) - len(rows)
    lines = [table(("state", "action", "probability"), rows, left=[0, 1])]
    lines += [f"and {more:,} more states; --json lists them all"] * (more > 0)
    return "\n".join([*lines, policy.verdict()])


def choice_table(choices: Sequence[Any]) -> str:
    rows: list[tuple] = []
    for step, choice in enumerate(choices, start=1):
        ranked = sorted(choice.values.items(), key=lambda pair: -pair[1])
        values = some((f"{action} {value:.4g}" for action, value in ranked), 3)
        rows.append((step, choice.action, values, choice.motive))
        rows += [("", "", "", shortened(schema)) for schema in choice.because]
    return table(("step", "action", "expected returns", "because"), rows, left=[1, 2, 3])


def outcome_table(summaries: dict[str, dict[str, Any]]) -> str:
    """A row for each agent. Successes are shown only where there was a goal."""
    header, rows = ["", "steps", "episodes", "mean return", "95% interval", "reward a step"], []
    for name, own in summaries.items():
        mean = "-" if own["mean_return"] is None else f"{own['mean_return']:.4g}"
        interval = "{:.4g} to {:.4g}".format(*own["interval"]) if own["interval"] else "-"
        counts = f"{own['steps']:,}", f"{own['episodes']:,}"
        rows.append([name, *counts, mean, interval, f"{own['reward'] / own['steps']:.4g}"])
        rows[-1] += [] if own["successes"] is None else [f"{own['successes']:,}"]
    return table([*header, "successes"][: len(rows[0])], rows, left=[0])
