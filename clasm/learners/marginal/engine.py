"""The compiled loop of marginal attribution (the paper's Figures 11 and 13)."""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import inlined, kernel, lowest_bit, popcount
from clasm.base.literals import item_count, item_of, literal_count, literal_of
from clasm.core.odds import verdict
from clasm.core.schema import RELIABLE
from clasm.core.tracking import Stretch
from clasm.core.vocabulary import Ragged
from clasm.data.sensors import OFF, ON, UNKNOWN
from clasm.learners.marginal.spinoffs import count_result, count_trial, spin_off
from clasm.learners.marginal.tables import NONE, Criteria, Tables

MOST_TRIALS = 65_000  # context counters have 16 bits, since memory traffic sets the engine's speed
TRUSTED_AFTER = 10  # trials before a schema can explain a result


class Step(NamedTuple):
    """Whether each target held before and after, and room to queue the schemas that learn."""

    was: np.ndarray
    now: np.ndarray
    queue: np.ndarray


@kernel
def attribute(
    tables: Tables,
    criteria: Criteria,
    conjunctions: Ragged,
    steps: Stretch,
    last_change: np.ndarray,
) -> None:
    """Learn from each step in turn. `last_change` holds when each item last changed."""
    before, actions, after, _ = steps
    totals, targets, items = tables.totals[0], len(tables.changes), before.shape[1]
    was, now = np.zeros(targets, np.int8), np.zeros(targets, np.int8)
    explained, arrived = np.zeros(targets, np.bool_), np.zeros(targets, np.int64)
    taken, attended = np.zeros(targets + 1, np.int64), np.zeros(items, np.int64)
    unheeded = explained.copy()
    holding, queue = (
        np.zeros(literal_count(items), np.uint16),
        np.zeros(len(tables.schemas), np.int64),
    )
    this = Step(was, now, queue)
    for step in range(len(actions)):
        totals.steps += 1
        _evaluate(before[step], conjunctions, was)
        _evaluate(after[step], conjunctions, now)
        noticed = 0
        for item in range(items):
            if before[step, item] != after[step, item]:
                last_change[item] = totals.steps
            holding[literal_of(item, OFF)], holding[literal_of(item, ON)] = (
                was[literal_of(item, OFF)] == ON,
                was[literal_of(item, ON)] == ON,
            )
            if before[step, item] != UNKNOWN and totals.steps - last_change[item] < 2:
                attended[noticed] = literal_of(item, before[step, item])
                noticed += 1

        for literal in range(literal_count(items)):
            tables.frequencies[literal] += holding[literal]

        taken[0], acts, arrivals = actions[step], 1, 0
        for target in range(targets):
            explained[target] = False
            if now[target] == ON and (was[target] == OFF or criteria.by_value):
                arrived[arrivals] = target
                arrivals += 1
                if tables.composite[target] != NONE:
                    taken[acts] = tables.composite[target]
                    acts += 1

        # A goal that came about is no cause, so only the primitive action's schemas explain.
        queued = _activate(tables, criteria, taken[0], this, explained, 0)
        for act in range(1, acts):
            queued = _activate(tables, criteria, taken[act], this, unheeded, queued)
        for arrival in range(arrivals):
            target = arrived[arrival]
            if tables.may_result[target] and not (criteria.embellished and explained[target]):
                queued = count_result(tables, criteria, taken[:acts], target, queue, queued)
        if criteria.focus:
            _attend(tables, criteria, queue[:queued], now, attended[:noticed], last_change)
        else:
            _count_contexts(tables, criteria, queue[:queued], now, holding)


@kernel
def _evaluate(state: np.ndarray, conjunctions: Ragged, values: np.ndarray) -> None:
    """Whether each target holds in a state."""
    for item in range(len(state)):
        values[literal_of(item, OFF)] = UNKNOWN if state[item] == UNKNOWN else 1 - state[item]
        values[literal_of(item, ON)] = state[item]
    for index in range(len(values) - literal_count(len(state))):
        known = index < len(conjunctions.starts) - 1
        values[literal_count(len(state)) + index] = (
            verdict(state, conjunctions, index) if known else UNKNOWN
        )


@kernel
def _activate(
    tables: Tables, criteria: Criteria, action: int, this: Step, explained: np.ndarray, queued: int
) -> int:
    """Count a trial for each schema of an action whose context held. Queues those that learn."""
    schemas, step, (was, now, queue) = tables.schemas, tables.totals[0].steps, this
    tables.actions[action].taken += 1
    slot = tables.actions[action].root
    while slot != NONE:
        schema = schemas[slot]
        child, result = NONE, now[schema.target]
        if result != UNKNOWN and not schema.duplicate:
            child = _next_holding(schemas, schema.child, was)
            if was[schema.target] != OFF and not criteria.count_held:
                schema.kept += result
                schema.lost += 1 - result
            else:
                trials = schema.successes + schema.failures
                if trials >= TRUSTED_AFTER and schema.successes >= RELIABLE * trials:
                    explained[schema.target] = True
                count_trial(schema, result, step, criteria.window)
                if child == NONE or not criteria.embellished:
                    queue[queued] = slot
                    queued += 1
        # Depth first, without a stack: down if a child holds, else across, else back up.
        while child == NONE and schemas[slot].parent != NONE:
            child = _next_holding(schemas, schemas[slot].sibling, was)
            slot = schemas[slot].parent
        slot = child if child != NONE else schemas[slot].sibling
    return queued


@inlined
def _next_holding(schemas: np.ndarray, slot: int, was: np.ndarray) -> int:
    while slot != NONE and was[schemas[slot].condition] != ON:
        slot = schemas[slot].sibling
    return slot


@kernel
def _count_contexts(
    tables: Tables, criteria: Criteria, queue: np.ndarray, now: np.ndarray, holding: np.ndarray
) -> None:
    """Update the extended contexts of the queued schemas, and make the context spinoffs."""
    schemas, contexts, items = tables.schemas, tables.contexts, np.arange(item_count(len(holding)))
    links, totals = tables.links, tables.totals[0]
    for slot in queue:
        schema = schemas[slot]
        succeeded = now[schema.target]
        if criteria.by_links:
            for word in range(links.shape[1]):
                left = links[slot, word]
                totals.work += popcount(left)
                while left:
                    off = literal_of(64 * word + lowest_bit(left), OFF)
                    left &= left - np.uint64(1)
                    contexts[slot, succeeded, off] += holding[off]
                    contexts[slot, succeeded, off + 1] += holding[off + 1]
        else:
            totals.work += len(items)
            for literal in range(len(holding)):
                contexts[slot, succeeded, literal] += holding[literal]
        trials = _count_own(schema, contexts, slot, succeeded)
        if trials % criteria.look_every == 0 and _may_improve(schema, criteria):
            spin_off(tables, criteria, slot, items)


@kernel
def _attend(
    tables: Tables,
    criteria: Criteria,
    queue: np.ndarray,
    now: np.ndarray,
    attended: np.ndarray,
    last_change: np.ndarray,
) -> None:
    """The same for Foner & Maes: only schemas and items that have to do with a recent change."""
    schemas, contexts, totals = tables.schemas, tables.contexts, tables.totals[0]
    items = np.arange(len(last_change))
    for slot in queue:
        schema = schemas[slot]
        succeeded = now[schema.target]
        single = schema.target < literal_count(len(last_change))
        latest, above = last_change[item_of(schema.target)] if single else totals.steps, slot
        while schemas[above].parent != NONE:
            latest = max(latest, last_change[item_of(schemas[above].condition)])
            above = schemas[above].parent
        if totals.steps - latest < 2 or schema.parent == NONE:
            for literal in attended:
                contexts[slot, succeeded, literal] += 1
            totals.work += len(attended)
        _count_own(schema, contexts, slot, succeeded)
        due = (
            schema.own_successes if succeeded else schema.own_failures
        ) % criteria.look_every == 0
        # The paper looks at an item whenever it changes along with one of the schema's own. Only
        # such items have counts, so one look at them all stands for those since the last.
        if due and latest == totals.steps and _may_improve(schema, criteria):
            spin_off(tables, criteria, slot, items)


@inlined
def _count_own(schema: np.record, contexts: np.ndarray, slot: int, succeeded: int) -> int:
    """Count a trial that was not deferred. All counts are halved before one can overflow."""
    schema.own_successes += succeeded
    schema.own_failures += 1 - succeeded
    if schema.own_successes + schema.own_failures >= MOST_TRIALS:
        schema.own_successes, schema.own_failures = (
            schema.own_successes // 2,
            schema.own_failures // 2,
        )
        for literal in range(contexts.shape[2]):
            contexts[slot, 0, literal] //= 2
            contexts[slot, 1, literal] //= 2
    return schema.own_successes + schema.own_failures


@inlined
def _may_improve(schema: np.record, criteria: Criteria) -> bool:
    return schema.own_failures > 0 and schema.own_successes >= criteria.least_count
