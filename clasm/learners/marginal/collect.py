"""Collecting useless schemas, which the paper says the mechanism lacks."""

import numpy as np

from clasm.core.schema import RELIABLE
from clasm.learners.marginal.tables import NONE, Tables

FULL = 0.95
FREED = 0.15  # of the slots, by one collection


def collect(tables: Tables) -> int:
    """If memory is nearly full, free the least useful schemas that nothing was spun off from."""
    schemas = tables.in_use()
    if tables.total("live") < FULL * len(tables.schemas):
        return 0
    leaves = np.flatnonzero((schemas["action"] != NONE) & (schemas["child"] == NONE))
    successes, failures = schemas["successes"][leaves], schemas["failures"][leaves]
    age = tables.total("steps") - schemas["born"][leaves]
    # Successes a step, weighted by reliability. One imagined success gives the young a chance.
    reliability = (successes + 1) / (successes + failures + 2)
    use = (successes + 1) / (age + 1) * reliability * np.where(reliability >= RELIABLE, 100, 1)
    doomed = leaves[np.argsort(use, kind="stable")[: int(FREED * len(tables.schemas))]]
    for slot in doomed.tolist():
        _free(tables, slot)
    return len(doomed)


def _free(tables: Tables, slot: int) -> None:
    schemas, siblings = tables.schemas, tables.schemas["sibling"]
    action, target, parent = (schemas[name][slot] for name in ("action", "target", "parent"))
    if parent == NONE:
        links, place = tables.actions["root"], action
        result = tables.results[action, target]
        # Without its old evidence, the result has to earn its place again.
        result["root"], result["earlier"] = NONE, result["earlier"] + result["count"]
        result["count"] = 0
    else:
        links, place = schemas["child"], parent
    while links[place] != slot:
        links, place = siblings, links[place]
    links[place] = siblings[slot]
    schemas[slot] = tables.contexts[slot] = tables.links[slot] = 0
    schemas["action"][slot], siblings[slot] = NONE, tables.total("free")
    tables.totals["free"] = slot
    tables.totals["live"] -= 1
