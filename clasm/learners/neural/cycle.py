"""One cycle of the network: activation forward, desirability backward, attention, and broadcast."""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import inlined, kernel
from clasm.base.literals import item_count, item_of, literal_count, literal_of
from clasm.core.vocabulary import Ragged
from clasm.data.sensors import OFF, ON, UNKNOWN
from clasm.learners.marginal.tables import NONE, Tables
from clasm.learners.neural.network import SLOPE_CYCLES, Network, Nodes

THRESHOLD = 0.5  # an item is On above this activation, Off below minus this, and otherwise Unknown
LOSS = 0.9  # what passes through a schema keeps this share, times its reliability
DECAY = 0.5
CONTEXT_WEIGHT = 0.2  # of a schema's context links, before desirability raises it
RESTLESS = 0.04  # the most that chance adds to that weight, which decides where little is desired
CAUTION = 8  # chance favours an action (1 - its risk) ** CAUTION times as often
RECRUITED = 0.02  # of its desirability, for a schema that does not apply: one that does comes first
DESIRABILITY_FACTOR = 0.2
PASSED_ON = 0.1  # of the attention at a link's far end
SPOTLIGHT = 0.3  # of the greatest attention


class Goals(NamedTuple):
    """Goal nodes: the drives, and for each target the desirability that was delegated to it."""

    targets: np.ndarray  # of the drives
    drives: np.ndarray
    delegated: np.ndarray


class Mood(NamedTuple):
    """What an agent brings to a cycle, for each primitive action."""

    freshness: np.ndarray  # the share of desirability that habituation has left
    whims: np.ndarray  # drawn from 0 to 1


class Options(NamedTuple):
    sweeps: int
    selective: bool
    broadcast: bool
    mood: Mood


class Flow(NamedTuple):
    """Room for a cycle's working."""

    holds: np.ndarray  # for each target
    reach: np.ndarray  # for each target: the activation that arrives at it
    want: np.ndarray  # for each target: the desirability that arrives at it
    support: np.ndarray  # for each schema: the activation of its whole context
    weights: np.ndarray  # for each schema: its result link's
    hardest: np.ndarray  # for each schema: the unmet condition to work on first

    @classmethod
    def of(cls, targets: int, schemas: int) -> Flow:
        reach, want = np.zeros((2, targets), np.float32)
        support, weights = np.zeros((2, schemas), np.float32)
        return cls(np.zeros(targets, bool), reach, want, support, weights, np.zeros(schemas, int))


class Brain(NamedTuple):
    network: Network
    nodes: Nodes
    flow: Flow
    tables: Tables
    goals: Goals


@kernel
def cycles(
    brain: Brain, states: np.ndarray, actions: np.ndarray, tick: int, options: Options
) -> None:
    """A cycle for each state. Entering compiled code takes longer than a small network's cycle."""
    for at in range(len(states)):
        _cycle(brain, states[at], actions[at], tick + at, options)


@inlined
def _cycle(brain: Brain, state: np.ndarray, action: int, tick: int, options: Options) -> None:
    """Take in the `state` that `action` led to (NONE at an episode's start)."""
    (network, nodes, flow, tables, goals), (sweeps, selective, broadcast, mood) = brain, options
    items, activation, holds = len(state), nodes.activation, flow.holds
    first, held = len(activation) - len(network.slots), holds.copy()
    for item in range(items):
        expected = flow.reach[literal_of(item, ON)] - flow.reach[literal_of(item, OFF)]
        activation[item] = (
            DECAY * expected if state[item] == UNKNOWN else 2 * (state[item] == ON) - 1
        )
        holds[literal_of(item, OFF)], holds[literal_of(item, ON)] = (
            activation[item] < -THRESHOLD,
            activation[item] > THRESHOLD,
        )
    for at in range(len(network.sets.starts) - 1):
        holds[literal_count(items) + at] = _share(holds, network.sets, at) == 1
    for node in range(items, len(activation)):
        nodes.trace[node] *= DECAY
    if action != NONE:  # the schemas that were just borne out stand out
        nodes.trace[items + action] = 1
        for schema in range(len(network.slots)):
            result, applied = network.results[schema], nodes.applicable[first + schema]
            if network.actions[schema] == action and applied and holds[result] and not held[result]:
                nodes.trace[first + schema] = 1
    _forward(network, nodes, flow, tables, sweeps)
    _backward(network, nodes, flow, goals, sweeps)
    _excite(network, nodes, flow, mood)
    total = np.float32(0)
    for node in range(len(activation)):
        total += abs(activation[node])
    if total > len(activation) / 2:
        for node in range(len(activation)):
            activation[node] *= len(activation) / 2 / total
    _attend(network, nodes, items, tick, selective)
    _link(network, nodes, tables, items)
    if broadcast:
        _broadcast(network, nodes, flow, items)


@inlined
def _share(flags: np.ndarray, sets: Ragged, index: int) -> float:
    """Of the literals in one of the sets, those that are flagged."""
    count = 0
    for at in range(sets.starts[index], sets.starts[index + 1]):
        count += flags[sets.values[at]]
    return count / (sets.starts[index + 1] - sets.starts[index])


@kernel
def _forward(network: Network, nodes: Nodes, flow: Flow, tables: Tables, sweeps: int) -> None:
    """Activation flows from items through schemas to their results: how near each is to hand."""
    slots, parents, conditions, results, _, priorities, _, wholes = network
    holds, reach, _, support, weights, hardest = flow
    schemas, applicable = tables.schemas, nodes.applicable[len(nodes.applicable) - len(slots) :]
    for schema in range(len(slots)):
        row, parent, condition = schemas[slots[schema]], parents[schema], conditions[schema]
        weights[schema] = LOSS * row.own_successes / (row.own_successes + row.own_failures + 1)
        met = condition == NONE or holds[condition]
        applicable[schema] = met and (parent == NONE or applicable[parent])
        if applicable[schema] and parent != NONE:
            weights[parent] = 0  # it defers to the more specific schema
    for literal in range(len(reach)):
        reach[literal] = holds[literal]
    for _ in range(sweeps):
        for schema in range(len(slots)):
            parent, condition = parents[schema], conditions[schema]
            support[schema] = 1 if parent == NONE else support[parent]
            hardest[schema] = NONE if parent == NONE else hardest[parent]
            if condition != NONE and not holds[condition]:
                support[schema] *= reach[condition]
                hardest[schema] = _harder(hardest[schema], condition, priorities, reach)
            arriving = max(support[schema], 0 if wholes[schema] == NONE else reach[wholes[schema]])
            reach[results[schema]] = max(reach[results[schema]], arriving * weights[schema])


@inlined
def _harder(one: int, other: int, priorities: np.ndarray, reach: np.ndarray) -> int:
    if one == NONE or (reach[one] == 0) != (reach[other] == 0):
        return one if one != NONE and reach[one] == 0 else other
    lead = priorities[item_of(one)] - priorities[item_of(other)]
    return one if lead > 0 or (lead == 0 and reach[one] <= reach[other]) else other


@kernel
def _backward(network: Network, nodes: Nodes, flow: Flow, goals: Goals, sweeps: int) -> None:
    """Desirability flows from goals through the schemas that lead to them, to their conditions."""
    if not len(goals.drives):
        return
    holds, _, want, support, weights, hardest = flow
    results, sets, literals = network.results, network.sets, literal_count(len(network.priorities))
    desirability = nodes.desirability[len(nodes.desirability) - len(results) :]
    for literal in range(len(want)):
        want[literal] = 0 if holds[literal] else goals.delegated[literal]
    for goal in range(len(goals.drives)):
        target, missing, unmet = goals.targets[goal], NONE, 0
        if target < literals:
            want[target] += goals.drives[goal] * (not holds[target])
            continue
        for at in range(sets.starts[target - literals], sets.starts[target - literals + 1]):
            if not holds[sets.values[at]]:
                missing, unmet = sets.values[at], unmet + 1
        if unmet == 1:  # leaving without the gold is no step toward leaving with it
            want[missing] += goals.drives[goal]
            want[target] += goals.drives[goal]
    for _ in range(sweeps):
        for schema in range(len(results) - 1, -1, -1):
            passed = desirability[schema] = want[results[schema]] * weights[schema]
            # Nothing is gained by wanting what is feared, or what is out of reach.
            if hardest[schema] != NONE and support[schema] > 0:
                for subgoal in (hardest[schema], network.wholes[schema]):
                    if subgoal != NONE and passed > want[subgoal] > -passed:
                        want[subgoal] = passed
    for item in range(item_count(literals)):
        nodes.desirability[item] = want[literal_of(item, ON)] - want[literal_of(item, OFF)]


@kernel
def _excite(network: Network, nodes: Nodes, flow: Flow, mood: Mood) -> None:
    """A schema's activation comes through its context links, whose weight desirability raises.

    What its action risks lowers that again. A broadcast reaches it without those links.
    """
    activation, actions = nodes.activation, len(mood.whims)
    first = len(activation) - len(network.slots)
    risks = urges(network, nodes, actions)[1]
    resting = CONTEXT_WEIGHT + RESTLESS * mood.whims ** (np.maximum(1 + risks, 0.01) ** -CAUTION)
    for action in range(actions):
        activation[first - actions + action] = resting[action]
    for schema in range(len(network.slots)):
        node, action = first + schema, network.actions[schema]
        received, kept = CONTEXT_WEIGHT * flow.support[schema], DECAY * activation[node]
        if action < actions:
            fresh = mood.freshness[action]
            desire = min(1, max(0, fresh * nodes.desirability[node] + risks[action]))
            kept *= fresh * (1 + risks[action])
            if nodes.applicable[node]:
                received = resting[action] + (1 - CONTEXT_WEIGHT - RESTLESS) * desire
            else:
                answer = nodes.responding[node] * (resting[action] + RECRUITED * desire)
                received, kept = max(received, answer), min(kept, CONTEXT_WEIGHT)
        activation[node] = max(kept, received)


@kernel
def _attend(network: Network, nodes: Nodes, items: int, tick: int, selective: bool) -> None:
    activation, attention = nodes.activation, nodes.attention
    earlier, first = nodes.earlier[tick % SLOPE_CYCLES], len(activation) - len(network.slots)
    passed = np.zeros(len(activation), np.float32)
    for schema in range(len(network.slots)):
        for literal in (network.conditions[schema], network.results[schema]):
            if 0 <= literal < literal_count(items):
                passed[first + schema] = max(passed[first + schema], attention[item_of(literal)])
                passed[item_of(literal)] = max(passed[item_of(literal)], attention[first + schema])
    greatest = np.float32(1e-9)
    for node in range(len(activation)):
        greatest = max(greatest, attention[node])
    carried, total, greatest = (
        PASSED_ON / SLOPE_CYCLES / greatest,
        np.float32(1e-9),
        np.float32(1e-9),
    )
    for node in range(len(activation)):
        level = activation[node] if node < items else max(activation[node], nodes.trace[node])
        slope = abs(level - earlier[node]) / SLOPE_CYCLES
        attention[node] = slope + DESIRABILITY_FACTOR * abs(nodes.desirability[node])
        attention[node] += carried * passed[node]
        earlier[node] = level
        total, greatest = total + attention[node], max(greatest, attention[node])
    for node in range(len(activation)):
        nodes.spotlit[node] = attention[node] >= SPOTLIGHT * greatest or not selective
        attention[node] /= total


@kernel
def _link(network: Network, nodes: Nodes, tables: Tables, items: int) -> None:
    """Link the schemas in the spotlight to the items in it."""
    spotlit, first = nodes.spotlit, len(nodes.spotlit) - len(network.slots)
    lit = np.zeros(tables.links.shape[1], np.uint64)
    for item in range(items):
        if spotlit[item]:
            lit[item // 64] |= np.uint64(1) << np.uint64(item % 64)
    for action in range(first - items):
        if spotlit[items + action]:
            _link_results(tables.results[action], spotlit[:items], network.sets)
    for literal in range(
        literal_count(items)
    ):  # a composite action is attended to when its goal is
        if tables.composite[literal] != NONE and spotlit[item_of(literal)]:
            _link_results(tables.results[tables.composite[literal]], spotlit[:items], network.sets)
    for schema in range(len(network.slots)):
        if spotlit[first + schema]:
            for word in range(len(lit)):
                tables.links[network.slots[schema], word] |= lit[word]


@inlined
def _link_results(results: np.ndarray, spotlit: np.ndarray, sets: Ragged) -> None:
    for item in range(len(spotlit)):
        if spotlit[item]:
            results[literal_of(item, OFF)].linked = results[literal_of(item, ON)].linked = True
    for index in range(len(sets.starts) - 1):
        for at in range(sets.starts[index], sets.starts[index + 1]):
            results[literal_count(len(spotlit)) + index].linked |= spotlit[item_of(sets.values[at])]


@kernel
def _broadcast(network: Network, nodes: Nodes, flow: Flow, items: int) -> None:
    """Recruit the schemas whose result is an item in the spotlight, or one that it asks for."""
    first = len(nodes.spotlit) - len(network.slots)
    sent = np.zeros(literal_count(items), np.bool_)
    for literal in range(literal_count(items)):
        sent[literal] = nodes.spotlit[item_of(literal)]
    for schema in range(len(network.slots)):
        above = schema if nodes.spotlit[first + schema] else NONE
        while above != NONE:
            if network.conditions[above] != NONE:
                sent[network.conditions[above]] = True
            above = network.parents[above]
    for schema in range(len(network.slots)):
        result = network.results[schema]
        share = (
            sent[result] if result < len(sent) else _share(sent, network.sets, result - len(sent))
        )
        nodes.responding[first + schema] = share * (not flow.holds[result])


@kernel
def urges(network: Network, nodes: Nodes, actions: int) -> np.ndarray:
    """For each action: the desirability of its most and its least desirable applicable schema."""
    found, first = np.zeros((2, actions), np.float32), len(nodes.spotlit) - len(network.slots)
    for schema in range(len(network.slots)):
        node, action = first + schema, network.actions[schema]
        if action < actions and nodes.applicable[node]:
            found[0, action] = max(found[0, action], nodes.desirability[node])
            found[1, action] = min(found[1, action], nodes.desirability[node])
    return found


@kernel
def select(network: Network, nodes: Nodes, allowed: np.ndarray) -> tuple[int, int]:
    """The most active schema that applies or answers the broadcast: its node, and its action."""
    activation, first = nodes.activation, len(nodes.spotlit) - len(network.slots)
    best, chosen = NONE, NONE
    for node in range(first - len(allowed), len(activation)):
        bare = node < first
        action = node - first + len(allowed) if bare else network.actions[node - first]
        may = bare or nodes.applicable[node] or nodes.responding[node] > 0
        may = may and action < len(allowed) and allowed[action]
        if may and (best == NONE or activation[node] > activation[best]):
            best, chosen = node, action
    return best, chosen
