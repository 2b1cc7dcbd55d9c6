"""Code lengths and held-out losses of categorical outcomes, given categorical contexts.

Every quantity is in nats. A class is a small non-negative integer that labels a row's context.
"""

import math
from collections.abc import Sequence

import numpy as np

from clasm.base.compiled import kernel
from clasm.induction.criterion import compute_description_length
from clasm.latent.constants import MIN_SUCCESS_COUNT, PRIOR_COUNT


def renumber_rows(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Return each row's index among the sorted distinct rows of `columns` (integers from -1)."""
    keys = np.zeros(len(columns[0]), np.int64)
    key_count = 1
    for column in columns:
        value_count = int(column.max(initial=0)) + 2
        if key_count * value_count > len(keys):
            key_count = _renumber_keys(keys, key_count)
        keys *= value_count
        keys += column
        keys += 1
        key_count *= value_count
    _renumber_keys(keys, key_count)
    return keys


def _renumber_keys(keys: np.ndarray, key_count: int) -> int:
    """Replace `keys`, which are below `key_count`, by their ranks. Return the number of ranks."""
    if key_count > 8 * len(keys) + 1024:  # too sparse for a dense table
        distinct, keys[:] = np.unique(keys, return_inverse=True)
        return len(distinct)
    is_used = np.zeros(key_count, bool)
    is_used[keys] = True
    keys[:] = (np.cumsum(is_used) - 1).take(keys)
    return int(np.count_nonzero(is_used))


def find_distinct_rows(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct rows of `columns`, and each row's index among them."""
    indices = renumber_rows(columns)
    examples = np.zeros(indices.max(initial=-1) + 1, np.int64)
    examples[indices] = np.arange(len(indices))
    return np.stack([column[examples] for column in columns], axis=1).astype(np.int64), indices


def find_impure_rows(classes: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Return the rows of the `classes` in which several rows lack the most frequent of `outcomes`.

    With fewer than `MIN_SUCCESS_COUNT` such rows, no explanation could be told from chance.
    """
    outcome_count = int(outcomes.max(initial=0)) + 1
    size = (int(classes.max(initial=0)) + 1) * outcome_count
    counts = np.bincount(classes * outcome_count + outcomes, minlength=size).reshape(
        -1, outcome_count
    )
    is_impure = counts.sum(axis=1) - counts.max(axis=1) >= MIN_SUCCESS_COUNT
    return np.flatnonzero(is_impure.take(classes)) if is_impure.any() else np.zeros(0, np.int64)


def compute_held_out_loss(classes: np.ndarray, outcomes: np.ndarray, blocks: np.ndarray) -> float:
    """Return the log-loss of `outcomes` at the rates of their `classes` in the other `blocks`."""

    def count_in_other_blocks(keys: np.ndarray) -> np.ndarray:
        block_keys = keys * (blocks.max() + 1) + blocks
        return np.asarray(np.bincount(keys)[keys] - np.bincount(block_keys)[block_keys])

    outcome_count = np.count_nonzero(np.bincount(outcomes))
    matches = count_in_other_blocks(renumber_rows([classes, outcomes]))
    totals = count_in_other_blocks(classes)
    return float(-np.log((matches + PRIOR_COUNT / outcome_count) / (totals + PRIOR_COUNT)).sum())


def compute_code_length(classes: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the length of a two-part code for `outcomes`, with separate rates for `classes`."""
    return float(
        compute_split_lengths(np.zeros((1, len(classes)), np.int8), classes, outcomes).sum()
    )


def compute_split_lengths(
    features: np.ndarray, classes: np.ndarray, outcomes: np.ndarray
) -> np.ndarray:
    """Return the code length of the `outcomes` of each class, split by each of `features`.

    `features` is features x rows, with values from -1. The result is features x classes.
    """
    shape = (
        classes.max(initial=0) + 1,
        int(features.max(initial=0)) + 2,
        outcomes.max(initial=0) + 1,
    )
    lengths = np.zeros((len(features), shape[0]))
    _add_split_lengths(
        np.ascontiguousarray(features, np.int8),
        classes.astype(np.int64, copy=False),
        outcomes.astype(np.int64, copy=False),
        np.zeros(shape, np.int32),
        lengths,
    )
    return lengths


@kernel
def compute_context_length(
    row_count: int, outcome_count: int, parent_outcome_count: int, entropy_terms: float
) -> float:
    """Return the entropy of `row_count` rows, plus the cost of their `outcome_count` outcomes.

    That is the cost of choosing them among `parent_outcome_count`, and of their rates.
    `entropy_terms` is the sum of n log n over their counts.
    """
    cost = 0.5 * (outcome_count - 0.5) * math.log(row_count + 1)
    cost += compute_description_length(outcome_count, parent_outcome_count)
    return row_count * math.log(row_count) - entropy_terms + cost


@kernel
def _add_split_lengths(
    features: np.ndarray,
    classes: np.ndarray,
    outcomes: np.ndarray,
    counts: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Fill `lengths`. `counts` is a workspace of zeros: class x value x outcome."""
    class_count, value_count, outcome_count = counts.shape
    is_seen = np.zeros((class_count, outcome_count), np.int64)
    class_outcome_counts = np.zeros(class_count, np.int64)
    for row in range(len(classes)):
        class_outcome_counts[classes[row]] += 1 - is_seen[classes[row], outcomes[row]]
        is_seen[classes[row], outcomes[row]] = 1
    is_sparse = class_count * value_count > len(classes)
    for feature in range(len(features)):
        for row in range(len(classes)):
            counts[classes[row], features[feature, row] + 1, outcomes[row]] += 1
        for index in range(len(classes) if is_sparse else class_count * value_count):
            own_class = classes[index] if is_sparse else index // value_count
            value = features[feature, index] + 1 if is_sparse else index % value_count
            row_count = 0
            seen_count = 0
            entropy_terms = 0.0
            for outcome in range(outcome_count):
                count = counts[own_class, value, outcome]
                if count:
                    row_count += count
                    seen_count += 1
                    entropy_terms += count * math.log(count)
                    counts[own_class, value, outcome] = 0
            if row_count:
                length = compute_context_length(
                    row_count, seen_count, class_outcome_counts[own_class], entropy_terms
                )
                lengths[feature, own_class] += length
