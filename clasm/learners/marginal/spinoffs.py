"""Result and context spinoffs: when the counts call for a new schema, and making it."""

import numpy as np

from clasm.base.compiled import inlined, kernel
from clasm.base.literals import literal_of, negated
from clasm.core.schema import SIDE_EFFECT
from clasm.data.sensors import OFF, ON
from clasm.induction.criterion import compute_log_likelihood_ratio
from clasm.learners.marginal.tables import NONE, Criteria, Tables


@inlined
def count_trial(schema: np.record, result: int, step: int, window: int) -> None:
    if schema.successes and step - schema.last_success <= window:
        schema.recent_successes += result
        schema.recent_failures += 1 - result
    schema.successes += result
    schema.failures += 1 - result
    if result:
        schema.last_success = step


@kernel
def count_result(
    tables: Tables,
    criteria: Criteria,
    taken: np.ndarray,
    target: int,
    queue: np.ndarray,
    queued: int,
) -> int:
    """Update the extended results of the actions taken, and make the result spinoffs."""
    totals = tables.totals[0]
    tables.changes[target] += 1
    for action in taken:
        if action == tables.composite[target]:
            continue
        bare, result = tables.actions[action], tables.results[action, target]
        if criteria.by_links and not result.linked:
            continue
        result.count += 1
        totals.work += 1
        if result.root != NONE or result.count < criteria.least_count:
            continue
        elsewhere = tables.changes[target] - result.earlier - result.count
        if action != taken[0]:
            if result.count < SIDE_EFFECT * bare.taken:
                continue
        elif criteria.embellished and not criteria.count_held:
            # Changes that another action's schema has claimed must not hide this action's part.
            for other in range(totals.primitive):
                if tables.results[other, target].root != NONE:
                    elsewhere -= tables.results[other, target].count
        not_taken = totals.steps - bare.born - bare.taken
        evidence = compute_log_likelihood_ratio(
            result.count, bare.taken - result.count, elsewhere, max(0, not_taken - elsewhere)
        )
        if criteria.by_value or evidence >= criteria.evidence:
            result.root = _allocate(tables, action, target)
            if result.root != NONE:
                tables.schemas[result.root].sibling, bare.root = bare.root, result.root
                count_trial(tables.schemas[result.root], ON, totals.steps, criteria.window)
                queue[queued] = result.root
                queued += 1
    return queued


@kernel
def spin_off(tables: Tables, criteria: Criteria, slot: int, items: np.ndarray) -> None:
    """Make the context spinoffs that the evidence on `items` allows."""
    bad, good = tables.contexts[slot, 0], tables.contexts[slot, 1]
    best, rarest = NONE, 2**31
    for item in items:
        off, on = literal_of(item, OFF), literal_of(item, ON)
        lead = float(good[on]) * bad[off] - float(good[off]) * bad[on]
        literal = on if lead > 0 else off
        p, n = int(np.int64(good[literal])), int(np.int64(bad[literal]))
        q, m = int(np.int64(good[negated(literal)])), int(np.int64(bad[negated(literal)]))
        # The evidence is never more than chi-squared, which needs no logarithm.
        spread = float(p + n) * (q + m) * (p + q) * (n + m)
        if p < criteria.least_count or lead * lead * (p + n + q + m) <= criteria.evidence * spread:
            continue
        better = p / (p + n) > criteria.ratio * q / (q + m)
        if better and compute_log_likelihood_ratio(p, n, q, m) >= criteria.evidence:
            if not criteria.embellished:
                _add_child(tables, slot, literal)
            elif tables.frequencies[literal] < rarest:
                best, rarest = literal, tables.frequencies[literal]
    if best != NONE and _add_child(tables, slot, best):
        for literal in range(len(good)):
            good[literal] = bad[literal] = 0
        tables.schemas[slot].own_successes = tables.schemas[slot].own_failures = 0


@kernel
def _add_child(tables: Tables, parent: int, literal: int) -> bool:
    schemas, above = tables.schemas, tables.schemas[parent]
    key, duplicate = above.key ^ tables.keys[literal], False
    slot = tables.results[above.action, above.target].root
    while slot != NONE:
        if schemas[slot].key == key:
            if schemas[slot].parent == parent:
                return False
            duplicate |= not schemas[slot].duplicate
        below = schemas[slot].child
        while below == NONE and schemas[slot].parent != NONE:
            below, slot = schemas[slot].sibling, schemas[slot].parent
        slot = below
    slot = _allocate(tables, above.action, above.target)
    if slot != NONE:
        child = schemas[slot]
        child.parent, child.condition, child.key, child.duplicate = parent, literal, key, duplicate
        child.sibling, above.child = above.child, slot
        for word in range(tables.links.shape[1]):
            tables.links[slot, word] = tables.links[parent, word]
    return slot != NONE


@kernel
def _allocate(tables: Tables, action: int, target: int) -> int:
    """A blank schema, or NONE until the next collection; the evidence for it keeps."""
    totals, slot = tables.totals[0], tables.totals[0].free
    if slot != NONE:
        totals.free = tables.schemas[slot].sibling
    elif totals.used < len(tables.schemas):
        slot = totals.used
        totals.used += 1
    else:
        return NONE
    totals.live += 1
    schema = tables.schemas[slot]
    schema.action, schema.target, schema.born = action, target, totals.steps
    schema.parent = schema.child = schema.sibling = schema.condition = NONE
    return slot
