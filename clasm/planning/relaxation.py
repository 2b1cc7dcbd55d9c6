"""How far a goal is if no schema undid anything: the FF heuristic, on chains of schemas."""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel, part
from clasm.base.literals import item_of, literal_count, literal_of, value_of
from clasm.core.transition import Transition
from clasm.core.vocabulary import Ragged
from clasm.data.sensors import OFF, ON
from clasm.planning.heap import pop, push

NEVER = 2**30  # steps


class Relaxation(NamedTuple):
    contexts: Ragged  # of the schemas that may be counted on
    results: Ragged
    readers: Ragged  # for each literal, the schemas with it in their contexts
    actions: np.ndarray  # for each schema
    free: np.ndarray  # for each item: no schema sets it, yet it changes, so it is taken as given
    # The rest is room to work in.
    costs: np.ndarray  # for each literal
    makers: np.ndarray  # for each literal, the schema that brings it about most cheaply
    unmet: np.ndarray  # for each schema
    sums: np.ndarray  # for each schema, the cost of its context
    heap: np.ndarray
    helpful: np.ndarray  # for each action: whether it begins one of the latest cheapest chains
    usable: np.ndarray  # a count, and then the schemas that the search's start can lead to

    @classmethod
    def of(cls, transition: Transition | None = None, reliability: float = 0.0) -> Relaxation:
        """Without a transition, an empty one, for a search that is not guided."""
        contexts, results, actions, free = [], [], [], np.zeros(0, bool)
        if transition:
            vocabulary, dynamics = transition.vocabulary, transition.dynamics
            for schema in transition.rules:
                if schema.reliability >= reliability:
                    contexts.append(vocabulary.literals(schema.context))
                    actions.append(vocabulary.action_index[schema.action])
                    made = vocabulary.literals(schema.result)
                    results.append(made + _displaced(contexts[-1], made, vocabulary.alternatives))
            free = np.arange(len(vocabulary.items)) >= len(vocabulary.primitive_items)
            free[dynamics.rules.arithmetic.thresholds["item"]] = True
            free[dynamics.groups.predicted.values] = True
        readers: list[list[int]] = [[] for _ in range(literal_count(len(free)))]
        for rule, context in enumerate(contexts):
            for literal in context:
                readers[literal].append(rule)
        sizes = (
            *[len(readers)] * 2,
            *[len(contexts)] * 2,
            len(readers) + sum(map(len, contexts + results)),
        )
        count = len(transition.vocabulary.primitive_actions) if transition else 0
        room = (np.zeros(size + 1, np.int64) for size in (*sizes, count, len(contexts)))
        lists = map(Ragged.of, (contexts, results, readers))
        return cls(*lists, np.array(actions, np.int64), free, *room)  # type: ignore


def _displaced(context: list[int], result: list[int], alternatives: list[slice]) -> list[int]:
    """A sensor that takes a value leaves the one that the context names, or else any other."""
    held, found = {item_of(literal) for literal in context if value_of(literal)}, []
    for item in (item_of(literal) for literal in result if value_of(literal)):
        others = set(range(alternatives[item].start, alternatives[item].stop)) - {item}
        found += [literal_of(other, OFF) for other in sorted(others & held or others)]
    return found


@lean_kernel
def narrow(guide: Relaxation, start: np.ndarray, goal: np.ndarray) -> None:
    """Leave out the schemas whose contexts no chain from the start brings about."""
    usable, count = guide.usable, len(guide.actions)
    for rule in range(count):
        usable[rule + 1] = rule
    usable[0] = count
    steps_left(guide, start, goal)
    usable[0] = 0
    for rule in range(count):
        if guide.unmet[rule]:
            guide.unmet[rule] = NEVER * NEVER
        else:
            usable[0] += 1
            usable[usable[0]] = rule


@lean_kernel
def steps_left(guide: Relaxation, state: np.ndarray, goal: np.ndarray) -> int:
    """The schemas in the cheapest chains to a goal, or NEVER."""
    contexts, _, readers, actions, free, costs, makers, unmet, sums, heap, helpful, usable = guide
    for action in range(len(helpful)):
        helpful[action] = False
    heap[0] = 0
    for item in range(len(state)):
        for value in (OFF, ON):
            costs[literal_of(item, value)] = 0 if free[item] or state[item] == value else NEVER
    for place in range(usable[0]):
        rule, missing = usable[place + 1], 0
        for at in range(contexts.starts[rule], contexts.starts[rule + 1]):
            missing += costs[contexts.values[at]] > 0
        unmet[rule], sums[rule] = missing, 1
        if not missing:
            _apply(guide, rule)
    while heap[0]:
        cost, literal = pop(heap)
        for at in range(readers.starts[literal], readers.starts[literal + 1]):
            if cost == costs[literal]:
                rule = readers.values[at]
                unmet[rule], sums[rule] = unmet[rule] - 1, sums[rule] + cost
                if not unmet[rule]:
                    _apply(guide, rule)
    steps, waiting = 0, len(goal)  # the heap is empty, and now serves as a stack
    for at in range(len(goal)):
        heap[at] = goal[at]
    while waiting:
        waiting -= 1
        literal = heap[waiting]
        if costs[literal] == NEVER:
            return NEVER
        rule = makers[literal]
        if costs[literal] and sums[rule]:
            helpful[actions[rule]] |= sums[rule] == 1
            steps, sums[rule] = steps + 1, 0  # counted
            for at in range(contexts.starts[rule], contexts.starts[rule + 1]):
                heap[waiting], waiting = contexts.values[at], waiting + 1
    return steps


@part
def _apply(guide: Relaxation, rule: int) -> None:
    results, cost = guide.results, min(guide.sums[rule], NEVER - 1)
    for at in range(results.starts[rule], results.starts[rule + 1]):
        literal = results.values[at]
        if cost < guide.costs[literal]:
            guide.costs[literal], guide.makers[literal] = cost, rule
            push(guide.heap, cost, np.int64(literal))  # type: ignore[arg-type]
