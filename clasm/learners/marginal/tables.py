"""The engine's memory: a forest of schemas and their counters, in arrays of a fixed size.

A *target* is something that can be a result: a literal, or a conjunction of them. A bare schema is
a row of `results`. Each of its result spinoffs is the root of a tree of context spinoffs.
"""

from typing import NamedTuple

import numpy as np

from clasm.base.errors import ClasmError
from clasm.base.literals import literal_count

NONE = -1

SCHEMA = np.dtype(
    [
        ("condition", np.int32),  # the literal that it adds to its parent's context
        ("child", np.int32),
        ("sibling", np.int32),  # also links an action's roots, and the free slots
        ("parent", np.int32),
        ("target", np.int32),
        ("action", np.int32),  # NONE in a free slot
        ("successes", np.int32),
        ("failures", np.int32),
        ("kept", np.int32),  # activations in which the result held already, and still did after
        ("lost", np.int32),
        ("own_successes", np.int32),  # trials that it did not defer, since its last spinoff
        ("own_failures", np.int32),
        ("last_success", np.int32),
        ("recent_successes", np.int32),  # in trials soon after a success
        ("recent_failures", np.int32),
        ("born", np.int32),
        ("key", np.int64),  # a hash of its context
        ("duplicate", np.bool_),  # it exists elsewhere in the tree, and is here to be deferred to
    ],
    align=True,
)
ACTION = np.dtype([("root", np.int32), ("taken", np.int32), ("born", np.int32)])
RESULT = np.dtype(
    [("count", np.int32), ("earlier", np.int32), ("root", np.int32), ("linked", np.bool_)],
    align=True,
)
TOTALS = np.dtype(
    [(name, np.int64) for name in ("steps", "primitive", "actions", "used", "free", "live", "work")]
)


class Criteria(NamedTuple):
    """What tells the variants of the mechanism apart."""

    evidence: float  # nats that a spinoff needs
    least_count: int
    look_every: int  # trials between two looks at a schema's extended context
    ratio: float  # how many times as reliable a context spinoff must be
    window: int  # steps that count as "soon after a success"
    embellished: bool
    focus: bool
    count_held: bool  # whether a trial counts when its result held already
    by_value: bool  # whether results are discovered by their count alone, changed or not
    by_links: bool  # whether a schema keeps statistics only on the items that it is linked to


class Tables(NamedTuple):
    schemas: np.ndarray
    contexts: np.ndarray  # schema x (failure, success) x literal
    links: np.ndarray  # for each schema, a bit set of items
    actions: np.ndarray
    results: np.ndarray  # action x target
    changes: np.ndarray  # for each target, how often it came about under any action
    frequencies: np.ndarray  # for each literal, how often it has held
    composite: np.ndarray  # for each target, the action that has it as its goal
    may_result: np.ndarray
    keys: np.ndarray  # a random number for each literal
    totals: np.ndarray

    @classmethod
    def within(
        cls, megabytes: float, items: int, conjunctions: int, primitive: int, composites: bool
    ) -> Tables:
        """Tables that fit a memory budget. The system supplies pages only as they are used."""
        budget, targets = megabytes * 2**20, literal_count(items) + conjunctions
        row = targets * RESULT.itemsize
        actions = primitive + composites * min(literal_count(items), int(budget / 4 / row))
        words = -(-items // 64)
        slots = int((budget - actions * row) / (SCHEMA.itemsize + 8 * items + 8 * words))
        if slots < 20:
            raise ClasmError(
                f"{megabytes:g} MB is too little for {items:,} items and {primitive:,} actions."
            )
        tables = cls(
            np.zeros(slots, SCHEMA),
            np.zeros((slots, 2, literal_count(items)), np.uint16),
            np.zeros((slots, words), np.uint64),
            np.zeros(actions, ACTION),
            np.zeros((actions, targets), RESULT),
            np.zeros(targets, np.int32),
            np.zeros(literal_count(items), np.int32),
            np.full(targets, NONE, np.int32),
            np.ones(targets, bool),
            np.random.default_rng(0).integers(2**63, size=literal_count(items)),
            np.zeros(1, TOTALS),
        )
        tables.actions["root"] = tables.results["root"] = tables.totals["free"] = NONE
        tables.totals["actions"] = tables.totals["primitive"] = primitive
        return tables

    def total(self, name: str) -> int:
        return int(self.totals[name][0])

    def in_use(self) -> np.ndarray:
        """The slots that have ever held a schema."""
        return self.schemas[: self.total("used")]

    def context(self, slot: int) -> list[int]:
        literals = []
        while self.schemas["parent"][slot] != NONE:
            literals.append(int(self.schemas["condition"][slot]))
            slot = self.schemas["parent"][slot]
        return literals

    def children(self, slot: int) -> list[int]:
        found, child = [], int(self.schemas["child"][slot])
        while child != NONE:
            found.append(child)
            child = int(self.schemas["sibling"][child])
        return found
