"""Refinement of earlier levels' schemas: splitting the unreliable ones on the new items.

A schema of any kind is split through its instances. Both halves are kept, since the unreliable one
is what overrides a wrong guess.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from clasm.base.literals import item_of, negated
from clasm.core.schema import RELIABLE, Schema
from clasm.core.terms import Condition, has_variables
from clasm.core.vocabulary import Vocabulary
from clasm.induction.constants import RATE_TOLERANCE
from clasm.induction.criterion import MIN_EVIDENCE, compute_log_likelihood_ratio, is_significant
from clasm.induction.dataset import Dataset, View
from clasm.induction.instances import collect_trials
from clasm.induction.residuals import Residuals
from clasm.induction.search import search_conditions
from clasm.induction.table import PADDING


def is_uncertain(reliability: float) -> bool:
    """Return whether `reliability` is neither about 0 nor about 1."""
    return RATE_TOLERANCE < reliability < 1 - RATE_TOLERANCE


def find_unsplit_schemas(schemas: Sequence[Schema]) -> list[Schema]:
    """Return the `schemas` that no later level has split."""
    parents = {
        (frozenset(schema.context) - {condition}, schema.action, schema.result)
        for schema in schemas
        if schema.level > 1
        for condition in schema.context
    }
    return [
        one for one in schemas if (frozenset(one.context), one.action, one.result) not in parents
    ]


class Splitter:
    """The `schemas` of the levels below, on the table of the ground `view`.

    `is_new` marks the literals of the items that the last level made.
    """

    def __init__(self, schemas: Sequence[Schema], view: View, is_new: np.ndarray) -> None:
        vocabulary = view.table.vocabulary
        setters = {one for item in vocabulary.synthetic_items for one in item.evidence.setters}
        self.schemas = [
            schema
            for schema in schemas
            if schema.action not in vocabulary.goals and schema not in setters
        ]
        self.view = view
        self.is_new = is_new
        self.trials = collect_trials(self.schemas, view)
        self.decided = self._mark_trials(1 - RATE_TOLERANCE)
        self.reliable_trials = self._mark_trials(RELIABLE)
        # A group of graded items overrides every schema for its sensors.
        self.predicted = [
            item for group in vocabulary.graded.values() for item in vocabulary.predicted_by(group)
        ]

    def remove_predicted(self, residuals: Residuals) -> None:
        """Take out of `residuals` the changes that a schema or a graded item speaks of."""
        residuals.bits &= ~self._mark_trials(0.0)
        residuals.bits[:, np.isin(item_of(np.arange(residuals.bits.shape[1])), self.predicted)] = 0

    def split_schemas(self, level: int) -> list[Schema]:
        """Return the halves of the uncertain schemas, at `level`."""
        table = self.view.table
        vocabulary = table.vocabulary
        unsplit = set(map(id, find_unsplit_schemas(self.schemas)))
        starts = self.trials.schemas.searchsorted(np.arange(len(self.schemas) + 1))
        halves: list[Schema] = []
        for index, schema in enumerate(self.schemas):
            if id(schema) not in unsplit or not is_uncertain(schema.reliability):
                continue
            trials = self.trials.take(slice(starts[index], starts[index + 1]))
            results = trials.results[:, 0]
            items = item_of(trials.results[trials.results != PADDING])
            if np.isin(items, self.predicted).all() or _has_sequence(schema, vocabulary):
                continue
            zeros = np.zeros(len(results), np.int64)
            masks = trials.successes | trials.failures
            weights = table.weights[trials.words]
            dataset = Dataset(self.view, schema.action, trials.words, zeros, masks, weights, zeros)
            undecided = ~self.decided[trials.words, results]
            parent = replace(schema, level=level, nodes=(), origins=())
            halves += self._split_schema(parent, dataset, trials.successes, undecided, self.is_new)
        return halves

    def _split_schema(
        self,
        schema: Schema,
        dataset: Dataset,
        successes: np.ndarray,
        undecided: np.ndarray,
        allowed: np.ndarray,
    ) -> Iterator[Schema]:
        """Split `schema` on an `allowed` literal, and then its uncertain halves on any."""
        positives = dataset.masks & undecided & successes
        negatives = dataset.masks & undecided & ~successes
        contexts = search_conditions(dataset, positives, negatives, allowed=allowed, max_length=1)
        if not contexts or not contexts[0]:
            return
        literals = (contexts[0][0], negated(contexts[0][0]))
        sides = dataset.select_rows([(literal,) for literal in literals])
        table = dataset.table

        def compute_gain(word_masks: np.ndarray) -> float:
            rows = sides[:, None] & np.array([positives, negatives]) & word_masks[dataset.words]
            return compute_log_likelihood_ratio(*dataset.count_steps(rows).ravel().tolist())

        # Trials in a row are not independent, so the margin is doubled, and the gain must not
        # hang on one fold.
        if not is_significant(
            compute_gain(table.row_masks), math.log(allowed.sum()) + MIN_EVIDENCE
        ):
            return
        for fold in table.folds if len(table.folds) > 1 else ():
            if not is_significant(compute_gain(table.select_blocks(table.all_blocks & ~fold)), 0.0):
                return
        for literal, rows in zip(literals, sides, strict=True):
            success_count, trial_count = dataset.count_steps(
                np.array([rows & successes, rows])
            ).tolist()
            context = _insert_condition(
                schema.context, self.view.conditions[literal], table.vocabulary
            )
            half = replace(
                schema, context=context, successes=success_count, activations=trial_count
            )
            yield half
            if is_uncertain(half.reliability):
                allowed = self._get_further_literals(schema)
                yield from self._split_schema(
                    half, replace(dataset, masks=rows), successes, undecided, allowed
                )

    def _get_further_literals(self, schema: Schema) -> np.ndarray:
        """Return the literals that may split `schema`: a general one stays clear of members."""
        vocabulary = self.view.table.vocabulary
        is_allowed = np.ones(len(vocabulary.items), bool)
        for members in vocabulary.members.values() if schema.has_variables else ():
            for name in members.values():
                first = vocabulary.place(vocabulary.named[name].items[0])
                is_allowed[first : first + len(vocabulary.named[name].items)] = False
        return np.repeat(is_allowed, 2)

    def _mark_trials(self, min_reliability: float) -> np.ndarray:
        """Return words x literals: the trials of the schemas that have `min_reliability`."""
        is_marked = np.array([one.reliability >= min_reliability for one in self.schemas], bool)
        marked = self.trials.take(is_marked[self.trials.schemas])
        return marked.mark_results(marked.successes | marked.failures, self.view.table.before.shape)


def _has_sequence(schema: Schema, vocabulary: Vocabulary) -> bool:
    """Return whether an action sequence decides the action and the sensor of `schema`."""
    hosts = (item.host for item in vocabulary.recipes)
    sensor = schema.result[0].term
    return any(host.action == schema.action and host.result[0].term == sensor for host in hosts)


def _insert_condition(context: tuple, condition: Condition, vocabulary: Vocabulary) -> tuple:
    general = tuple(one for one in context if has_variables(one.item))
    ground = [one for one in (*context, condition) if not has_variables(one.item)]
    return general + vocabulary.spelled(vocabulary.literals(ground))
