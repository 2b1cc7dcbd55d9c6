"""Policies: what to do in each state, so as to reach a goal most often."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from clasm.base.errors import ClasmError
from clasm.base.literals import literal_of
from clasm.core.dice import State
from clasm.core.terms import Conditions
from clasm.core.transition import Transition
from clasm.data.sensors import ON, UNKNOWN
from clasm.planning.aims import Aims
from clasm.planning.chart import Chart, charted
from clasm.planning.search import Index, move_names
from clasm.planning.successors import rows_of
from clasm.planning.values import solve

HORIZON = 100  # steps
HASTES = (4.0, 1.0, 0.25)  # over the horizon: what a step costs in each of the policies tried


@dataclass(frozen=True)
class Rule:
    state: dict[str, Any]  # what matters of it; a graded item has its probability
    action: str
    probability: float  # of reaching the goal from here within the horizon


@dataclass(frozen=True)
class Policy:
    rules: list[Rule]  # for the states that it may meet, the nearest first
    probability: float
    horizon: int
    complete: bool  # if not, the states were too many to list, and another policy may do better

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def verdict(self) -> str:
        best = "The best policy" if self.complete else "The best policy found"
        within = f"within {self.horizon:,} steps"
        return f"{best} gets there {within} with probability {self.probability:.3g}."


def best_policy(
    transition: Transition, index: Index, start: State, goal: Conditions, horizon: int = HORIZON
) -> Policy:
    if horizon < 1:
        raise ClasmError("The horizon must be at least 1.")
    aims = Aims(transition.vocabulary, goal)
    if aims.goal and aims.goal.holds(start):
        return Policy([], 1.0, horizon, True)
    chart, complete = charted(transition, index, aims, start)
    _, starts, shares = chart.locate(rows_of(start, None))
    values, tried = np.zeros(len(chart)), []
    for haste in HASTES:
        moves = solve(chart.edges, chart.payoffs, values, horizon / (horizon + haste)).argmax(
            axis=1
        )
        tried.append((_chances(chart, moves, horizon), moves))
    chances, moves = max(tried, key=lambda one: round(one[0][starts] @ shares, 6))
    met, names = [node for node in starts.tolist() if chances[node]], move_names(transition, index)
    listed = set(met)
    for node in met:
        for target, _ in chart.onward(node * chart.moves + moves[node]):
            if chances[target] and target not in listed:
                listed.add(target)
                met.append(target)
    rules = [Rule(_said(chart, node), names[moves[node]], float(chances[node])) for node in met]
    return Policy(rules, float(chances[starts] @ shares), horizon, complete)


def _chances(chart: Chart, moves: np.ndarray, horizon: int) -> np.ndarray:
    """For each node, the probability that these moves reach the goal in time."""
    nodes = np.arange(len(chart))
    first, last = chart.edges.spans[nodes * chart.moves + moves].T
    owners = np.repeat(nodes, last - first)
    edges = np.arange(len(owners)) + (last - np.cumsum(last - first))[owners]
    targets, odds = chart.edges.targets[edges], chart.edges.chances[edges]
    at_once, chances = chart.payoffs[nodes, moves], np.zeros(len(chart))
    for _ in range(horizon):
        earlier, chances = (
            chances,
            at_once + np.bincount(owners, odds * chances[targets], len(nodes)),
        )
        if (earlier == chances).all():
            break
    return chances.clip(0, 1)


def _said(chart: Chart, node: int) -> dict[str, Any]:
    vocabulary, (items, belief, numbers) = chart.transition.vocabulary, rows_of(chart.states, node)
    said: dict[str, Any] = {}
    for item in np.flatnonzero(chart.telling & (items != UNKNOWN)).tolist():
        condition = vocabulary.conditions[literal_of(item, ON)]
        if vocabulary.categories[item] < 0:
            said[str(condition.item)] = int(items[item])
        elif items[item] == ON:
            said[condition.term.name] = condition.value
    for at in chart.lattice.kept.tolist():
        said[list(vocabulary.numbers)[at]] = float(f"{numbers[at]:.4g}")
    for item, chance, matters in zip(
        chart.transition.dynamics.groups.items, belief.round(2), chart.believed, strict=True
    ):
        said |= {vocabulary.items[item]: float(chance)} if matters and chance else {}
    return said
