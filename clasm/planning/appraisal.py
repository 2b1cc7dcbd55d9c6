"""What a plan that the search found relies on, and how likely it is to work."""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel, part
from clasm.base.literals import item_of, literal_of, value_of
from clasm.core.dice import Cup, Focus, listen
from clasm.core.odds import setters_of
from clasm.core.rules import Dynamics, Groups
from clasm.core.transition import MINOR
from clasm.core.vocabulary import Ragged
from clasm.data.sensors import OFF, ON
from clasm.planning.search import CROWD, Index, Query, Room, Tree, advance, carry, share, state_in


class Appraisal(NamedTuple):
    actions: np.ndarray
    amounts: np.ndarray  # step x number
    nodes: np.ndarray  # where each action is taken
    needs: np.ndarray  # for the start and after each step: the literals that the rest relies on
    uses: np.ndarray  # step x schema

    @classmethod
    def of(
        cls, tree: Tree, settings: np.ndarray, node: int, literals: int, schemas: int
    ) -> Appraisal:
        path = [node]
        while path[-1]:
            path.append(tree.parents.item(path[-1]))
        nodes = np.array(path[::-1])
        needs, uses = (
            np.zeros((len(path), literals), bool),
            np.zeros((len(path) - 1, schemas), bool),
        )
        return cls(tree.moves[nodes[1:]], settings[tree.settings[nodes[1:]]], nodes, needs, uses)


@lean_kernel
def appraise(dynamics: Dynamics, index: Index, query: Query, room: Room, plan: Appraisal) -> float:
    """Walk back from the goal to fill in `plan`, and then forward to find its probability."""
    pool, cup, firsts, (actions, amounts, nodes, needs, uses) = (
        room.pool,
        room.cup,
        room.tree.firsts,
        plan,
    )
    variables = index.variables
    for literal in query.goal:
        needs[len(actions), literal] = True
    for step in range(len(actions) - 1, -1, -1):
        carry(amounts[step], cup)
        for at in range(len(index.number_items)):  # every effect on a number that matters is needed
            for item in range(index.number_items[at], len(pool.watched) * (pool.fineness[at] > 0)):
                needs[step + 1, literal_of(item, ON)] |= variables[item] == index.number_items[at]
        for row in range(firsts[nodes[step]], firsts[nodes[step] + 1]):
            listen(dynamics, state_in(pool, row), actions[step], cup)
            _regress(dynamics, actions[step], cup, needs[step : step + 2], uses[step])
    first, last, focus = 0, 1, Focus(room.relevant, query.sure, True, CROWD / 4)
    for step in range(len(actions)):
        _attend(dynamics.groups, dynamics.layout.ends, variables, needs[step + 1], focus.items)
        carry(amounts[step], cup)
        into = 1 + step % 2 * (CROWD + 1)
        first, last = into, advance(dynamics, (first, last, into), actions[step], focus, pool, cup)
    return min(1.0, share(pool, first, last, query))


@part
def _need(contexts: Ragged, index: int, needed: np.ndarray) -> None:
    for literal in contexts.values[contexts.starts[index] : contexts.starts[index + 1]]:
        needed[literal] = True


@part
def _regress(
    dynamics: Dynamics, action: int, cup: Cup, needs: np.ndarray, used: np.ndarray
) -> None:
    """From what is needed after a step to what is needed before it, and the schemas between."""
    layout, rules, groups = dynamics.layout, dynamics.rules, dynamics.groups
    before, after, was = needs[0], needs[1], cup.states[0]
    for literal in range(len(after)):
        before[literal] |= after[literal] and was[item_of(literal)] == value_of(literal)
    for sensor in range(len(cup.spoken)):
        first, last, leaves = layout.bounds[sensor], layout.bounds[sensor + 1], False
        for item in range(first, last):
            leaves |= after[literal_of(item, OFF)] and was[item] != OFF
        for item in range(first, last if cup.spoken[sensor] < 0 else first):
            speaker = cup.voices.speakers[0, item]
            if speaker >= 0 and (leaves or after[literal_of(item, value_of(speaker))]):
                used[item_of(speaker)] = True
                _need(rules.contexts, item_of(speaker), before)
    for group in range(len(groups.firsts)):
        for setter in setters_of(groups, group, action):
            target, results = literal_of(groups.items[groups.targets[setter]], ON), groups.results
            helps = after[target]
            for literal in results.values[results.starts[setter] : results.starts[setter + 1]]:
                helps |= after[literal]
            if helps and cup.voices.shares[setter] >= MINOR:
                used[len(rules.reliabilities) + setter] = True
                before[literal_of(groups.items[groups.sources[setter]], ON)] = True
                _need(groups.contexts, setter, before)


@part
def _attend(
    groups: Groups, ends: np.ndarray, variables: np.ndarray, needs: np.ndarray, focus: np.ndarray
) -> None:
    """All that is needed gets dice, however sure; so does what tells of a group that is."""
    for item in range(len(focus)):
        focus[item] = False
    for literal in range(len(needs)):
        focus[variables[item_of(literal)]] |= needs[literal]
    for item in ends:
        focus[item] = True
    for group in range(len(groups.firsts)):
        for at in range(groups.predicted.starts[group], groups.predicted.starts[group + 1]):
            focus[groups.predicted.values[at]] |= focus[groups.items[groups.bounds[group]]]
