"""The one search, breadth-first or guided, over the crowds of states that actions may lead to."""

from typing import NamedTuple

import numpy as np

from clasm.base.bits import pack
from clasm.base.compiled import inlined, lean_kernel, lowest_bit, part
from clasm.base.literals import item_of, literal_of, negated, value_of
from clasm.core.dice import ROUNDING, Cup, Focus, State, carve, cup_for, land, listen, measure
from clasm.core.odds import verdict
from clasm.core.rules import Dynamics, Scopes
from clasm.core.terms import Condition, Conditions
from clasm.core.tracking import grade
from clasm.core.transition import Transition
from clasm.core.vocabulary import Ragged
from clasm.data.amounts import settings
from clasm.data.sensors import OFF, ON, UNKNOWN
from clasm.data.spelling import spell
from clasm.planning.heap import pop, push
from clasm.planning.relaxation import NEVER, Relaxation, steps_left

UNREACHABLE, EXHAUSTED = -1, -2
# What the search makes of chance: Unknown; a crowd with its odds; or whichever outcome suits it.
SURE, WEIGHED, HOPEFUL = range(3)
CROWD = 128  # states: past this, the least likely are given up as lost
GRAIN = 20  # crowds whose probabilities agree to within one part in this many count as one


class Index(NamedTuple):
    """What spares the search from looking at every action and every item."""

    admits: np.ndarray  # word x item x (Unknown, Off, On): a bit for each result that it allows
    owners: np.ndarray  # each result's action
    always: np.ndarray  # for each action, whether a synthetic item follows it
    reads: Ragged  # for each schema, the items that bear on those that it `writes`
    writes: Ragged
    variables: np.ndarray  # for each item, the first of its alternatives
    number_items: np.ndarray  # for each number, the first of its effects
    grains: np.ndarray  # for each number: two values this close count as one
    settings: np.ndarray  # the amounts that are tried with each action: setting x number, or NaN

    @classmethod
    def of(cls, transition: Transition) -> Index:
        vocabulary, (_, rules, _, groups, upkeep) = transition.vocabulary, transition.dynamics
        items, every = len(vocabulary.items), pack(np.ones(len(rules.results.values), bool))
        admits = np.repeat(every, 3 * items).reshape(len(every), items, 3)
        _rule_out(rules.contexts, rules.results, admits)
        admits[:, vocabulary.is_outcome] = every[:, None, None]
        actions = np.repeat(np.arange(len(rules.firsts) - 1), np.diff(rules.firsts))
        # What a setter or a host senses also bears on what is believed.
        links = [(s.context + s.result, s.result) for s in transition.schemas[len(actions) :]]
        links += [(schema.context, schema.result) for schema in transition.rules]
        links += [
            (sum(transition.scopes.get(s.action, ()), ()), s.result)
            for s in transition.rules
            if s.action in transition.scopes
        ]
        for item in vocabulary.crisp:
            told = sum(item.evidence.signs, item.host.context + item.host.result)
            told = sum((setter.context for setter in item.evidence.setters), told)
            links.append((told, vocabulary.spelled([literal_of(vocabulary.place(item.name), ON)])))
        numbers = vocabulary.numbers

        def about(*names: str) -> Conditions:
            return tuple(Condition(numbers[name].items[0], True) for name in names)

        for sensor in vocabulary.sensors:
            factors = (
                name for e in sensor.effects for _, product in e.summands for name in product
            )
            links += [(about(*factors), about(sensor.name))] if sensor.effects else []
            if sensor.compares:
                links.append((about(sensor.compares.number), (Condition(sensor.name, True),)))
                admits[:, vocabulary.place(sensor.name)] = every[:, None]
        carried = settings(
            [s.scale[:2] for s in numbers.values() if s.role == "amount" and s.scale]
        )
        tried = np.full((len(carried), len(numbers)), np.nan)
        tried[:, transition.amounts] = carried
        return cls(
            admits,
            np.repeat(actions, np.diff(rules.results.starts)),
            np.diff(groups.firsts).sum(axis=0) + len(upkeep.items) > 0,
            vocabulary.ragged(reads for reads, _ in links),
            vocabulary.ragged(writes for _, writes in links),
            np.where(vocabulary.categories < 0, np.arange(items), vocabulary.categories),
            np.array([vocabulary.place(sensor.items[0]) for sensor in numbers.values()], np.int64),
            np.array([sensor.scale.grain for sensor in numbers.values() if sensor.scale], float),
            tried,
        )


def move_names(transition: Transition, index: Index) -> list[str]:
    """The primitive actions; or where an action is some numbers, each setting of them."""
    if not len(transition.amounts):
        return list(transition.vocabulary.primitive_actions)
    return [",".join(map(spell, own)) for own in index.settings[:, transition.amounts].tolist()]


class Query(NamedTuple):
    start: State
    goal: np.ndarray  # literals; without any, the search lists what is within reach
    bounds: np.ndarray  # for each number, the least and the most that the goal allows
    items: np.ndarray  # those that matter
    sure: float
    chance: int  # SURE, WEIGHED or HOPEFUL
    budget: int  # states
    guided: bool = False  # whether to go on from the crowd that seems nearest to the goal


class Pool(NamedTuple):
    """States with their probabilities. A crowd is a run of rows."""

    items: np.ndarray
    beliefs: np.ndarray
    numbers: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
    watched: np.ndarray  # for each item, a number to hash it by; 0 if it does not matter
    fineness: np.ndarray  # for each number, 1 over its grain; 0 if it does not matter


class Tree(NamedTuple):
    """For each crowd that was met."""

    firsts: np.ndarray  # its first row
    parents: np.ndarray
    moves: np.ndarray
    settings: np.ndarray


class Room(NamedTuple):
    """Where one search after another works."""

    pool: Pool
    tree: Tree
    cup: Cup
    seen: np.ndarray  # an open-addressed table of the crowds' keys
    live: np.ndarray  # for each action, whether it might change the crowd in hand
    helpful: np.ndarray  # for each action, whether the guide favours it there
    relevant: np.ndarray  # for each item
    waiting: np.ndarray  # a heap of the nodes that are still to be followed

    @classmethod
    def of(cls, transition: Transition, budget: int) -> Room:
        dynamics, items, rows = (
            transition.dynamics,
            len(transition.vocabulary.items),
            budget + 4 * CROWD,
        )
        pool = Pool(
            np.empty((rows, items), np.int8),
            np.empty((rows, len(dynamics.groups.items))),
            np.empty((rows, len(transition.vocabulary.numbers))),
            np.empty(rows),
            np.empty(rows, np.int64),
            np.empty(items, np.int64),
            np.empty(len(transition.vocabulary.numbers)),
        )
        seen = np.empty(2 << rows.bit_length(), np.int64)
        live, helpful = np.empty((2, len(dynamics.rules.firsts) - 1), bool)
        flags = live, helpful, np.empty(items, bool)
        tree, waiting = Tree(*np.empty((4, rows), np.int64)), np.empty(rows, np.int64)
        return cls(pool, tree, cup_for(dynamics, items), seen, *flags, waiting)


@lean_kernel
def _rule_out(contexts: Ragged, results: Ragged, admits: np.ndarray) -> None:
    for rule in range(len(results.starts) - 1):
        for at in range(results.starts[rule], results.starts[rule + 1]):
            word, others = at // 64, ~(np.uint64(1) << np.uint64(at % 64))
            admits[word, item_of(results.values[at]), 1 + value_of(results.values[at])] &= others
            for literal in contexts.values[contexts.starts[rule] : contexts.starts[rule + 1]]:
                admits[word, item_of(literal), 1 + UNKNOWN] &= others
                admits[word, item_of(literal), 1 + value_of(negated(literal))] &= others


@lean_kernel
def search(
    dynamics: Dynamics, index: Index, guide: Relaxation, query: Query, room: Room
) -> tuple[int, int]:
    """The node in which the goal holds, or why there is none; and the number of nodes."""
    pool, (firsts, parents, moves, settings), cup, seen, live, helpful, relevant, waiting = room
    for slot in range(len(seen)):
        seen[slot] = 0
    relevant_to(index, dynamics.layout.ends, query.items, relevant)
    focus = Focus(relevant, query.sure, False, 0.0 if query.chance == SURE else CROWD / 4)
    graded, ends = dynamics.groups.items, dynamics.layout.ends
    for item in range(len(pool.watched)):
        pool.items[0, item] = query.start.items[item]
        pool.watched[item] = _mixed(item + 1) * focus.items[item]
    for at in range(len(graded)):
        pool.beliefs[0, at], pool.watched[graded[at]] = query.start.belief[at], 0
    for at in range(len(index.grains)):
        pool.numbers[0, at], first = query.start.numbers[at], index.number_items[at]
        carried = not np.isnan(index.settings[0, at])
        pool.fineness[at] = relevant[first] * (not carried) / index.grains[at]
    for item in range(len(pool.watched) if len(index.grains) else 0):
        for first in index.number_items:  # how a number came about no longer matters
            pool.watched[item] *= index.variables[item] != first
    pool.weights[0], pool.keys[0] = 1, _key(pool, 0)
    firsts[0], firsts[1], parents[0], nodes, waiting[0] = 0, 1, -1, 1, 0
    _is_new(pool, graded, focus.items, 0, 1, seen)
    if share(pool, 0, 1, query) >= query.sure:
        return 0, 1
    push(waiting, 0, 0)
    while waiting[0]:
        node = pop(waiting)[1]
        far = steps_left(guide, pool.items[firsts[node]], query.goal) if query.guided else 0
        for action in range(len(live) * query.guided):
            helpful[action] = guide.helpful[action]
        _mark_live(index, ends, pool.items[firsts[node] : firsts[node + 1]], live)
        for move in range(len(live) * len(index.settings)):
            action, setting = divmod(move, len(index.settings))
            if not live[action]:
                continue
            carry(index.settings[setting], cup)
            row = firsts[nodes]
            end = advance(dynamics, (firsts[node], firsts[node + 1], row), action, focus, pool, cup)
            while row < end:
                first, last, row = firsts[nodes], end, row + 1
                if query.chance != HOPEFUL:
                    row = end
                elif pool.weights[row - 1] < query.sure:
                    continue
                else:
                    copy_row(pool, row - 1, first)
                    last, pool.weights[first] = first + 1, 1
                if _is_new(pool, graded, focus.items, first, last, seen):
                    if last > query.budget:
                        return EXHAUSTED, nodes
                    firsts[nodes + 1], parents[nodes], moves[nodes] = last, node, action
                    settings[nodes], nodes = setting, nodes + 1
                    if share(pool, first, last, query) >= query.sure - ROUNDING:
                        return nodes - 1, nodes
                    guess = (
                        min(NEVER, far + 1) * query.guided
                    )  # the others are judged in their turn
                    if query.guided and helpful[action]:
                        guess = steps_left(guide, pool.items[first], query.goal)
                    push(waiting, guess, nodes - 1)
    return UNREACHABLE, nodes


@inlined
def advance(
    dynamics: Dynamics, rows: tuple[int, int, int], action: int, focus: Focus, pool: Pool, cup: Cup
) -> int:
    """Take an action in the crowd `rows[0]:rows[1]`. What follows is `rows[2]` up to the result."""
    first, last, into = rows
    end = into
    for row in range(first, last):
        if _has_ended(dynamics.layout.ends, pool.items[row]):
            copy_row(pool, row, end)
            end = _gather(pool, dynamics.groups.items, into, end)
            continue
        if not _was_tried(dynamics.rules.scopes, action, pool.items[row]):
            continue  # nothing is known of it here, not even that things stay as they are
        listen(dynamics, state_in(pool, row), action, cup)
        faces, dice, kept = carve(dynamics, action, focus, cup)
        die = -1
        while die < dice:  # every throw in turn, as on an odometer
            pool.weights[end] = (
                pool.weights[row] * kept * (measure(cup, faces, dice) if dice else 1)
            )
            if pool.weights[end] > ROUNDING:
                for at in range(pool.beliefs.shape[1]):
                    pool.beliefs[end, at] = pool.beliefs[row, at]
                land(dynamics, action, cup, faces, state_in(pool, end))
                end = _gather(pool, dynamics.groups.items, into, end)
            die = 0
            while die < dice and cup.ends[die] >= 1:
                cup.draws[die], die = 0, die + 1
            if die < dice:
                cup.draws[die] = cup.ends[die]
    return end


@part
def _gather(pool: Pool, graded: np.ndarray, first: int, new: int) -> int:
    """Add the row after a crowd to it, as one with any that it equals. Returns the crowd's end."""
    pool.keys[new], weights, lightest = _key(pool, new), pool.weights, new
    for row in range(first, new):
        if pool.keys[row] == pool.keys[new]:
            weights[row] += weights[new]
            for at in range(len(graded)):
                pull = weights[new] / weights[row]
                pool.beliefs[row, at] += pull * (pool.beliefs[new, at] - pool.beliefs[row, at])
            grade(graded, pool.beliefs[row], pool.items[row])
            return new
        lightest = row if weights[row] < weights[lightest] else lightest
    if new - first < CROWD:
        return new + 1
    copy_row(pool, new, lightest)
    return new


@part
def copy_row(pool: Pool, row: int, into: int) -> None:
    for item in range(pool.items.shape[1]):
        pool.items[into, item] = pool.items[row, item]
    for at in range(pool.beliefs.shape[1]):
        pool.beliefs[into, at] = pool.beliefs[row, at]
    for at in range(pool.numbers.shape[1]):
        pool.numbers[into, at] = pool.numbers[row, at]
    pool.weights[into], pool.keys[into] = pool.weights[row], pool.keys[row]


@part
def share(pool: Pool, first: int, last: int, query: Query) -> float:
    """The probability that a goal holds in a crowd."""
    total, goal, bounds = 0.0, query.goal, query.bounds
    for row in range(first, last if len(goal) + len(bounds) else first):
        met = True
        for literal in goal:
            met &= pool.items[row, item_of(literal)] == value_of(literal)
        for at in range(len(bounds)):
            free = bounds[at, 0] == -np.inf and bounds[at, 1] == np.inf
            met &= free or bounds[at, 0] <= pool.numbers[row, at] <= bounds[at, 1]
        total += met * pool.weights[row]
    return total


@part
def state_in(pool: Pool, row: int) -> State:
    return State(pool.items[row], pool.beliefs[row], pool.numbers[row])


@part
def carry(amounts: np.ndarray, cup: Cup) -> None:
    for at in range(len(amounts)):
        cup.amounts[at] = amounts[at]


@part
def _was_tried(scopes: Scopes, action: int, state: np.ndarray) -> bool:
    tried = scopes.firsts[action] == scopes.firsts[action + 1]
    for alternative in range(scopes.firsts[action], scopes.firsts[action + 1]):
        tried |= verdict(state, scopes.alternatives, alternative) != OFF
    return tried


@part
def _has_ended(ends: np.ndarray, state: np.ndarray) -> bool:
    return len(ends) > 0 and state[ends[0]] != OFF


@lean_kernel
def relevant_to(index: Index, ends: np.ndarray, items: np.ndarray, relevant: np.ndarray) -> None:
    """Mark the items that bear on these, or on the end, however indirectly."""
    reads, writes, variables, grew = index.reads, index.writes, index.variables, True
    for item in range(len(relevant)):
        relevant[item] = False
    for item in ends:
        relevant[item] = True
    for item in items:
        relevant[variables[item]] = True
    while grew:
        grew = False
        for link in range(len(writes.starts) - 1):
            matters = False
            for literal in writes.values[writes.starts[link] : writes.starts[link + 1]]:
                matters |= relevant[variables[item_of(literal)]]
            for at in range(reads.starts[link], reads.starts[link + 1] * matters):
                grew |= not relevant[variables[item_of(reads.values[at])]]
                relevant[variables[item_of(reads.values[at])]] = True
    for item in range(len(relevant)):
        relevant[item] = relevant[variables[item]]


@part
def _mark_live(index: Index, ends: np.ndarray, crowd: np.ndarray, live: np.ndarray) -> None:
    """Mark the actions that might change a crowd. Most do nothing in most states."""
    admits, owners = index.admits, index.owners
    for action in range(len(live)):
        live[action] = index.always[action]
    for row in range(len(crowd)):
        for word in range(0 if _has_ended(ends, crowd[row]) else len(admits)):
            first, last = owners[64 * word], owners[min(64 * word + 64, len(owners)) - 1]
            if first == last and live[first]:
                continue
            left = ~np.uint64(0)
            for item in range(crowd.shape[1]):
                left &= admits[word, item, crowd[row, item] + 1]
            while left:
                live[owners[64 * word + lowest_bit(left)]] = True
                left &= left - np.uint64(1)


@part
def _mixed(number: int) -> int:
    """SplitMix64's finaliser."""
    bits = np.uint64(number)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ bits >> np.uint64(31))  # type: ignore[return-value]


@part
def _key(pool: Pool, row: int) -> int:
    key = 0
    for item in range(len(pool.watched)):
        key += pool.watched[item] * pool.items[row, item]
    for at in range(len(pool.fineness)):
        value = pool.numbers[row, at] * pool.fineness[at]
        key = _mixed(key) + (round(value) if abs(value) < 2.0**62 else -1)
    return key


@part
def _is_new(
    pool: Pool, graded: np.ndarray, relevant: np.ndarray, first: int, last: int, seen: np.ndarray
) -> bool:
    """Enter a crowd in the table, unless it is there."""
    key = 0
    for row in range(first, last):
        own = pool.keys[row] + round(GRAIN * pool.weights[row])
        for at in range(len(graded)):
            own = _mixed(own) + relevant[graded[at]] * round(GRAIN * pool.beliefs[row, at])
        key += _mixed(own) if GRAIN * pool.weights[row] > 0.5 else 0
    key |= 1  # an empty slot is 0
    slot = key >> 1 & len(seen) - 1
    while seen[slot] and seen[slot] != key:
        slot = (slot + 1) & (len(seen) - 1)
    new, seen[slot] = not seen[slot], key
    return new
