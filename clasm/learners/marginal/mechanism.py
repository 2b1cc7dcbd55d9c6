"""The mechanism around the engine: new actions, items and conjunctions, and the model."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from clasm.base.literals import item_of, literal_count, literal_of, negated, value_of
from clasm.core.schema import RELIABLE, Schema
from clasm.core.synthetic import ConsistentItem, PredictedItem, SyntheticItem
from clasm.core.tracking import Stretch, Tracker
from clasm.core.vocabulary import Ragged, Vocabulary
from clasm.data.experience import Experience
from clasm.data.sensors import OFF, UNKNOWN
from clasm.induction.criterion import compute_log_likelihood_ratio
from clasm.induction.merging import needs_guard
from clasm.learners.marginal.collect import collect
from clasm.learners.marginal.engine import TRUSTED_AFTER, attribute
from clasm.learners.marginal.tables import NONE, Criteria, Tables

log = logging.getLogger("clasm")

REVIEW_EVERY = 500  # steps
SETTLED = 100  # trials without a spinoff
CONSISTENT = 0.8  # the reliability, soon after a success, of a locally consistent schema
COULD_MISLEAD = 1 / 3  # a schema this reliable may decide a prediction, so it needs its override


@dataclass(frozen=True)
class Room:
    """How much the mechanism may invent."""

    megabytes: float
    items: int
    conjunctions: int
    composites: bool


def proven(table: np.ndarray) -> np.ndarray:
    """Which of the engine's schemas are reliable, over enough trials to be trusted."""
    trials = table["successes"] + table["failures"]
    return (trials >= TRUSTED_AFTER) & (table["successes"] >= RELIABLE * trials)


class Mechanism:
    def __init__(self, vocabulary: Vocabulary, criteria: Criteria, room: Room) -> None:
        self.vocabulary, self.criteria, self.room = vocabulary, criteria, room
        self.width = len(vocabulary.items) + room.items
        actions = len(vocabulary.actions)
        self.tables = Tables.within(
            room.megabytes, self.width, room.conjunctions, actions, room.composites
        )
        if criteria.by_value:  # a categorical sensor's next value is the item that is On
            self.tables.may_result[literal_of(np.flatnonzero(vocabulary.categories >= 0), OFF)] = (
                False
            )
        self.tracker = Tracker(vocabulary)
        self.last_change = np.full(self.width, -2)
        self.conjunctions: list[list[int]] = []
        self.hosts: list[tuple[int, int]] = []  # each item's host: its slot, and when it was born
        self.notes: set[str] = set()

    @property
    def steps(self) -> int:
        return self.tables.total("steps")

    def learn(self, steps: Experience) -> None:
        """Take steps up to the next review at most."""
        before, after = self.tracker.follow(steps)
        if self.criteria.by_value and self.hosts:
            # A trial shows what the item was just before it, and so what the last step made it.
            outcomes = self.tracker.trials(before, steps.actions, after)
            outcomes[steps.starts] = UNKNOWN
            after[:, -len(self.hosts) :] = np.vstack([outcomes[1:], outcomes[:1] | UNKNOWN])
        spare = np.full((len(steps), self.width - before.shape[1]), UNKNOWN, np.int8)
        self._count(np.hstack([before, spare]), steps, np.hstack([after, spare]))
        if self.steps % REVIEW_EVERY == 0:
            self._review()

    def _count(self, before: np.ndarray, steps: Experience, after: np.ndarray) -> None:
        stretch = Stretch(before, steps.actions, after, steps.starts)
        attribute(
            self.tables, self.criteria, Ragged.of(self.conjunctions), stretch, self.last_change
        )

    def schemas(self) -> list[Schema]:
        """Those that have been tried a few times, and their overrides."""
        table = self.tables.in_use()
        tried = table["successes"] + table["failures"] >= self.criteria.least_count
        found: dict[tuple, Schema] = {}
        slots = np.flatnonzero(tried).tolist()
        for schema in [*map(self.schema, slots), *filter(None, map(self._override, slots))]:
            found.setdefault(schema.claim, schema)
        return list(found.values())

    def schema(self, slot: int) -> Schema:
        row = self.tables.schemas[slot]
        counts = [int(row[name]) for name in ("successes", "failures", "kept", "lost")]
        if needs_guard(*counts):
            return self._spelled(slot, self._guard(slot), *counts[:2])
        return self._spelled(slot, [], counts[0] + counts[2], counts[1] + counts[3])

    def _override(self, slot: int) -> Schema | None:
        """How a schema fares where none of its spinoffs applies."""
        row = self.tables.schemas[slot]
        if row["child"] == NONE or not self.criteria.embellished:
            return None
        counts = int(row["own_successes"]), int(row["own_failures"])
        likely = row["successes"] >= COULD_MISLEAD * (row["successes"] + row["failures"])
        # The odds of a categorical sensor's values add up, so there even small ones can mislead.
        item, categories = item_of(row["target"]), self.vocabulary.categories
        adds_up = item < len(categories) and categories[item] >= 0 and value_of(row["target"])
        if not sum(counts) or not (likely or adds_up):
            return None
        others = negated(self.tables.schemas["condition"][self.tables.children(slot)])
        return self._spelled(slot, [*others.tolist(), *self._guard(slot)], *counts)

    def _guard(self, slot: int) -> list[int]:
        """That the result did not hold yet, which is so in every trial that the engine counts."""
        target = int(self.tables.schemas["target"][slot])
        return (
            []
            if self.criteria.count_held or target >= literal_count(self.width)
            else [negated(target)]
        )

    def _spelled(self, slot: int, more: list[int], successes: int, failures: int) -> Schema:
        row, spelled = self.tables.schemas[slot], self.vocabulary.spelled
        target = int(row["target"])
        result = (
            [target]
            if target < literal_count(self.width)
            else self.conjunctions[target - literal_count(self.width)]
        )
        context = spelled({*self.tables.context(slot), *more})
        action = self.vocabulary.actions[row["action"]]
        return Schema(context, action, spelled(result), successes, successes + failures)

    def _review(self) -> None:
        table = self.tables.in_use()
        trials = table["successes"] + table["failures"]
        primitive = table["action"] < len(self.vocabulary.primitive_actions)
        reliable = primitive & proven(table)
        if self.room.composites:
            self._add_composite_actions(table["target"][reliable])
        self._add_conjunctions(np.flatnonzero(reliable & (trials >= SETTLED)))
        self._add_items(primitive & ~reliable)
        if self.hosts:
            items = (self._kept_up(index, reliable) for index in range(len(self.hosts)))
            self.vocabulary = replace(self.vocabulary, synthetic_items=tuple(items))
            self.tracker.adopt(self.vocabulary)
        if collect(self.tables):
            self._note("The memory budget is full, so the least useful schemas are being replaced.")

    def _add_composite_actions(self, results: np.ndarray) -> None:
        tables = self.tables
        goals = np.unique(results[results < literal_count(self.width)])
        goals = goals[tables.composite[goals] == NONE]
        first = tables.total("actions")
        if first + len(goals) > len(tables.actions):
            self._note("The memory budget has no room for more composite actions.")
            goals = goals[: len(tables.actions) - first]
        if len(goals):
            new = np.arange(first, first + len(goals))
            tables.composite[goals], tables.actions["born"][new] = new, self.steps
            tables.results["earlier"][new] = tables.changes
            tables.totals["actions"] += len(goals)
            self.vocabulary = self.vocabulary.with_actions(self.vocabulary.spelled(goals), 1)

    def _add_conjunctions(self, reliable: np.ndarray) -> None:
        """The context of a reliable schema can be a result, so that other schemas chain to it."""
        if len(self.conjunctions) == self.room.conjunctions:
            return
        by_use = reliable[np.argsort(-self.tables.schemas["successes"][reliable], kind="stable")]
        for context in (sorted(self.tables.context(slot)) for slot in by_use.tolist()):
            if len(context) > 1 and context not in self.conjunctions:
                self.conjunctions.append(context)
                if len(self.conjunctions) == self.room.conjunctions:
                    self._note(f"Only the first {len(self.conjunctions)} conjunctions are results.")
                    return

    def _add_items(self, unreliable: np.ndarray) -> None:
        table = self.tables.in_use()
        settled = table["own_successes"] + table["own_failures"] >= SETTLED
        hosts = unreliable & settled & (table["child"] == NONE) & (table["successes"] > 0)
        hosts &= table["target"] < literal_count(len(self.vocabulary.items))
        if not self.criteria.by_value:
            recent = table["recent_successes"] + table["recent_failures"]
            hosts &= table["recent_successes"] > CONSISTENT * recent
        for slot in np.flatnonzero(hosts).tolist():
            row = table[slot]
            identity = slot, int(row["born"])
            if identity in self.hosts or not (self.criteria.by_value or self._is_consistent(row)):
                continue
            if len(self.hosts) == self.room.items:
                if self.hosts:
                    self._note(f"Only the first {self.room.items} synthetic items are made.")
                return
            self.hosts.append(identity)
            self.vocabulary = self.vocabulary.with_items([self.schema(slot)], 1)

    def _is_consistent(self, row: np.void) -> bool:
        p, n = int(row["recent_successes"]), int(row["recent_failures"])
        later = int(row["successes"]) - p, int(row["failures"]) - n
        return compute_log_likelihood_ratio(p, n, *later) >= self.criteria.evidence

    def _kept_up(self, index: int, reliable: np.ndarray) -> SyntheticItem:
        """An item, with the reliable schemas that now say what its value is."""
        table, item = self.tables.in_use(), self.vocabulary.synthetic_items[index]
        own = len(self.vocabulary.primitive_items) + index
        setting = np.flatnonzero(reliable & (item_of(table["target"]) == own)).tolist()
        setters = tuple(sorted(map(self.schema, setting), key=lambda schema: schema.confidence))
        if self.criteria.by_value:
            return PredictedItem(item.name, item.host, item.level, setters)
        slot, born = self.hosts[index]
        children = self.tables.children(slot) if table["born"][slot] == born else []
        contexts = [self.tables.context(child) for child in children if reliable[child]]
        signs = tuple(self.vocabulary.spelled(c) for c in contexts if max(c) < literal_count(own))
        return ConsistentItem(
            item.name, item.host, item.level, self.criteria.window, signs, setters
        )

    def _note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.add(message)
            log.warning("At step %s: %s", f"{self.steps:,}", message)
