"""The trials of finished schemas on a table, through their ground instances."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clasm.base.literals import negated
from clasm.core.grounding import ground
from clasm.core.schema import Schema
from clasm.induction.dataset import Dataset, View, pad_contexts
from clasm.induction.table import PADDING


class InstanceTrials(NamedTuple):
    """The trials of some schemas: an entry for each instance and word in which it has any."""

    schemas: np.ndarray  # the index of the entry's schema
    words: np.ndarray
    successes: np.ndarray
    failures: np.ndarray
    results: np.ndarray  # entries x literals, padded

    def take(self, index: np.ndarray | slice) -> InstanceTrials:
        """Return the entries that `index` selects."""
        return InstanceTrials(*(column[index] for column in self))

    def mark_results(self, masks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Return words x literals of `shape`, with each entry's `masks` under all its results."""
        entries, columns = np.nonzero(self.results != PADDING)
        bits = np.zeros(shape, np.uint64)
        cells = self.words[entries] * shape[1] + self.results[entries, columns]
        np.bitwise_or.at(bits.reshape(-1), cells, masks[entries])
        return bits


def collect_trials(schemas: Sequence[Schema], view: View) -> InstanceTrials:
    """Return the trials of `schemas` in the ground `view`, in the order of the schemas."""
    table = view.table
    vocabulary = table.vocabulary
    indices = {id(schema): index for index, schema in enumerate(schemas)}
    by_action = defaultdict(list)
    for instance in ground(schemas, vocabulary):
        by_action[instance.action].append(instance)
    unrefuted = ~table.after[:, negated(np.arange(table.after.shape[1]))]
    width = max((len(one.result) for group in by_action.values() for one in group), default=1)
    empty = np.zeros(0, np.uint64)
    parts = [
        InstanceTrials(np.zeros(0, int), np.zeros(0, int), empty, empty, np.zeros((0, width), int))
    ]
    for action, instances in by_action.items():
        dataset = Dataset.from_action(view, action)
        results = pad_contexts([vocabulary.literals(one.result) for one in instances])
        active = dataset.select_rows([vocabulary.literals(one.context) for one in instances])
        successes = active & dataset.select_rows(results, table.after)
        failures = active & ~dataset.select_rows(results, unrefuted)
        rows, segments = np.nonzero(successes | failures)
        owners = np.array([indices[id(one.listed)] for one in instances])
        results = np.pad(results, ((0, 0), (0, width - results.shape[1])), constant_values=PADDING)
        outcomes = successes[rows, segments], failures[rows, segments]
        parts.append(
            InstanceTrials(owners[rows], dataset.words[segments], *outcomes, results[rows])
        )
    trials = InstanceTrials._make(map(np.concatenate, zip(*parts, strict=True)))
    return trials.take(np.argsort(trials.schemas, kind="stable"))
