"""The one search for conditions: grow a context over positive and negative rows, then prune it.

Refinement, exceptions, splitting, scopes and negative preconditions differ only in their labels.
"""

import math
import sys

import numpy as np

from clasm.base.compiled import kernel, lean_kernel, popcount
from clasm.base.literals import value_of
from clasm.core.schema import RELIABLE
from clasm.induction.constants import (
    LOOKAHEAD_LITERAL_COUNT,
    MAX_CONDITION_COUNT,
    RANDOM_RATE,
    RELIABLE_DISCOUNT,
)
from clasm.induction.criterion import (
    compute_description_length,
    compute_log_likelihood_ratio,
    is_significant,
)
from clasm.induction.dataset import Dataset, DatasetArrays, Literals, count_rows
from clasm.induction.table import PADDING

TIE_BREAK = 1e-6  # among equal gains, an item that is On says more than one that is Off


def search_conditions(
    dataset: Dataset,
    positives: np.ndarray,
    negatives: np.ndarray,
    *,
    uncovered: np.ndarray | None = None,
    seeds: np.ndarray | None = None,
    allowed: np.ndarray | None = None,
    max_length: int = MAX_CONDITION_COUNT,
    max_count: int = sys.maxsize,
) -> list[Literals]:
    """Return contexts that separate `positives` from `negatives`, by sequential covering.

    Parameters
    ----------
    dataset
        The rows and literals to search.
    positives, negatives
        Sets of the dataset's rows.
    uncovered
        The positives that need a context. By default, all of them.
    seeds
        Seeds x literals: harvested contexts. The search first keeps within one seed at a time,
        and then goes on without them for the positives that are left.
    allowed
        For each literal, whether a context may have it. By default, all may.
    max_length
        The most conditions in a context.
    max_count
        The most contexts.
    """
    literal_count = dataset.view.literal_count
    if allowed is None:
        allowed = np.ones(literal_count, bool)
    if seeds is None:
        seeds = np.zeros((0, literal_count), bool)
    uncovered = positives if uncovered is None else uncovered
    rows = (dataset.table.possible, positives, negatives, uncovered)
    contexts = _cover_sequentially(dataset.arrays, *rows, seeds, allowed, max_length, max_count)
    return [tuple(sorted(set(context) - {PADDING})) for context in contexts.tolist()]


def count_literals(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return, for each literal of `dataset`, the number of steps in `rows` in which it holds."""
    counts = np.empty(dataset.view.literal_count, np.int64)
    fill_literal_counts(dataset.arrays, rows, counts)
    return counts


@lean_kernel
def fill_literal_counts(arrays: DatasetArrays, rows: np.ndarray, counts: np.ndarray) -> int:
    """Fill `counts` with the steps of `rows` in which each literal holds, and return all steps."""
    total = 0
    for literal in range(len(counts)):
        counts[literal] = 0
    for segment in range(len(rows)):
        mask = rows[segment]
        if not mask:
            continue
        weight = arrays.weights[segment]
        shift = popcount(np.uint64(weight - 1))  # weights are powers of two
        total += weight * popcount(mask)
        bits = arrays.bits[arrays.words[segment]]
        if arrays.is_identity:
            for literal in range(len(counts)):
                counts[literal] += popcount(bits[literal] & mask) << shift
        else:
            literals = arrays.literals[arrays.bindings[segment]]
            for literal in range(len(counts)):
                counts[literal] += popcount(bits[literals[literal]] & mask) << shift
    return total


@lean_kernel
def _intersect(arrays: DatasetArrays, bits: np.ndarray, literal: int, rows: np.ndarray) -> None:
    """Keep the `rows` in which `literal` holds in `bits`."""
    for segment in range(len(rows)):
        if rows[segment]:
            column = arrays.literals[arrays.bindings[segment], literal]
            rows[segment] &= bits[arrays.words[segment], column]


@kernel
def _cover_sequentially(
    arrays: DatasetArrays,
    possible: np.ndarray,
    positives: np.ndarray,
    negatives: np.ndarray,
    uncovered: np.ndarray,
    seeds: np.ndarray,
    allowed: np.ndarray,
    max_length: int,
    max_count: int,
) -> np.ndarray:
    """Return padded contexts, until two in a row explain less than their description length."""
    weights = arrays.weights
    uncovered = uncovered.copy()
    covered = uncovered.copy()
    negative_counts = np.empty(len(allowed), np.int64)
    negative_count = fill_literal_counts(arrays, negatives, negative_counts)
    positive_count = count_rows(weights, positives, positives)
    allowed_count = max(1, allowed.sum())
    contexts = np.empty((4, max_length), np.int64)
    context_count = 0
    is_seed_left = np.ones(len(seeds), np.bool_)
    retry_count = LOOKAHEAD_LITERAL_COUNT // (4 * len(allowed))
    unpaid_count = 0
    while unpaid_count < 2 and context_count < max_count:
        uncovered_count = count_rows(weights, uncovered, uncovered)
        if not uncovered_count:
            break
        if context_count == len(contexts):
            contexts = np.concatenate((contexts, contexts))
        context = contexts[context_count]
        is_seeded = retry_count >= 0 and is_seed_left.any()
        is_seed_open = is_seed_left[: len(seeds) if is_seeded else 0].copy()
        length = _grow_context(
            arrays, uncovered, negatives, negative_counts, seeds, is_seed_open, allowed, context
        )
        length, successes, new_successes, failures = _prune_context(
            arrays, positives, uncovered, negatives, context, length
        )
        for index in range(length, max_length):
            context[index] = PADDING

        cost = compute_description_length(length, allowed_count)
        new_gain = _compute_gain(new_successes, failures, uncovered_count, negative_count)
        gain = _compute_gain(successes, failures, positive_count, negative_count)
        context_count += max(gain, new_gain) >= RELIABLE_DISCOUNT * cost
        if is_seeded and (new_gain < cost or successes < RELIABLE * (successes + failures)):
            retry_count -= 1
            for seed in range(len(seeds)):
                is_seed_left[seed] &= not is_seed_open[seed]
            continue
        unpaid_count = 0 if new_gain >= cost else unpaid_count + 1
        for segment in range(len(covered)):
            covered[segment] = uncovered[segment]
        for index in range(length):
            _intersect(arrays, possible, context[index], covered)
        for segment in range(len(covered)):
            uncovered[segment] &= ~covered[segment]
    return contexts[:context_count]


@lean_kernel
def _compute_gain(successes: int, failures: int, positive_count: int, negative_count: int) -> float:
    """Return the gain of a context, less that of the luckiest subset of the other positives."""
    other_successes = positive_count - successes
    gain = compute_log_likelihood_ratio(
        successes, failures, other_successes, negative_count - failures
    )
    return gain - math.log1p(other_successes)


@kernel
def _grow_context(
    arrays: DatasetArrays,
    positives: np.ndarray,
    negatives: np.ndarray,
    negative_counts: np.ndarray,
    seeds: np.ndarray,
    is_seed_open: np.ndarray,
    allowed: np.ndarray,
    context: np.ndarray,
) -> int:
    """Fill `context` by information gain until no negative is left, and return its length.

    Unless `is_seed_open` is empty, a literal must be in one of the `seeds` that it marks. Those
    that lack the literal are then unmarked.
    """
    positives = positives.copy()
    negatives = negatives.copy()
    negative_counts = negative_counts.copy()
    positive_counts = negative_counts.copy()
    offered = allowed.copy()
    negative_count = count_rows(arrays.weights, negatives, negatives)
    allowed_count = max(1, allowed.sum())
    lookahead = LOOKAHEAD_LITERAL_COUNT // allowed_count
    for length in range(len(context)):
        if not negative_count:
            return length
        if len(is_seed_open):
            _offer_seed_literals(seeds, is_seed_open, allowed, offered)
        positive_count = fill_literal_counts(arrays, positives, positive_counts)
        best = _find_best_literal(
            positive_counts, negative_counts, offered, positive_count, negative_count
        )
        if best < 0:
            return length

        lost_positives = positive_count - positive_counts[best]
        lost_negatives = negative_count - negative_counts[best]
        gain = compute_log_likelihood_ratio(
            positive_counts[best], negative_counts[best], lost_positives, lost_negatives
        )
        if lost_positives and not is_significant(gain, math.log(allowed_count)):
            lookahead -= 1
            if lookahead < 0:
                return length

        context[length] = best
        for seed in range(len(is_seed_open)):
            is_seed_open[seed] &= seeds[seed, best]
        _intersect(arrays, arrays.bits, best, positives)
        _intersect(arrays, arrays.bits, best, negatives)
        negative_count = fill_literal_counts(arrays, negatives, negative_counts)
    return len(context)


@lean_kernel
def _offer_seed_literals(
    seeds: np.ndarray, is_seed_open: np.ndarray, allowed: np.ndarray, offered: np.ndarray
) -> None:
    for literal in range(len(offered)):
        offered[literal] = False
    for seed in range(len(seeds)):
        if is_seed_open[seed]:
            for literal in range(len(offered)):
                offered[literal] |= seeds[seed, literal] & allowed[literal]


@lean_kernel
def _find_best_literal(
    positive_counts: np.ndarray,
    negative_counts: np.ndarray,
    offered: np.ndarray,
    positive_count: int,
    negative_count: int,
) -> int:
    """Return the `offered` literal with the highest information gain, or -1 if none has any."""
    base_rate = positive_count / (positive_count + negative_count)
    best = -1
    best_gain = 1e-9
    for literal in range(len(offered)):
        count = positive_counts[literal]
        expected = base_rate * (count + negative_counts[literal])
        # log(x) is at most x - 1, which rules most literals out without a logarithm.
        if count * (count - expected) * (1 + TIE_BREAK) <= best_gain * expected:
            continue
        if offered[literal] and negative_counts[literal] < negative_count:
            gain = count * math.log(count / expected) * (1 + TIE_BREAK * value_of(literal))
            if gain > best_gain:
                best = literal
                best_gain = gain
    return best


@kernel
def _prune_context(
    arrays: DatasetArrays,
    positives: np.ndarray,
    uncovered: np.ndarray,
    negatives: np.ndarray,
    context: np.ndarray,
    length: int,
) -> tuple[int, int, int, int]:
    """Drop the conditions of `context` that are not significant.

    Returns the new length, and the context's positives, uncovered positives and negatives.
    """
    counts = np.empty((2, len(context) + 1, 3), np.int64)
    suffixes = np.empty(len(context) + 1, np.uint64)
    while True:
        _count_subcontexts(
            arrays, positives, uncovered, negatives, context[:length], suffixes, counts
        )
        without, prefixes = counts[0], counts[1]
        successes, new_successes, failures = prefixes[length]
        weakest = -1
        weakest_gain = math.inf
        for index in range(length - 1, -1, -1):
            added = without[index]
            gain = max(
                compute_log_likelihood_ratio(successes, failures, added[0], added[2]),
                compute_log_likelihood_ratio(new_successes, failures, added[1], added[2]),
            )
            if gain < weakest_gain:
                weakest = index
                weakest_gain = gain
        # Only an exact context can claim to be a law, so an inexact one pays a nat more.
        if is_significant(weakest_gain, 1.0 if failures else 0.0):
            break
        length -= 1
        for index in range(weakest, length):
            context[index] = context[index + 1]

    # A rare random outcome stands out so far that it could pay for a lucky subset of its trials.
    for prefix in range(1, length - 1):
        other_successes = prefixes[prefix, 0] - successes
        other_uncovered = prefixes[prefix, 1] - new_successes
        other_failures = prefixes[prefix, 2] - failures
        is_random = other_uncovered > max(successes, 2 * RANDOM_RATE * other_failures)
        cost = compute_description_length(length - prefix, arrays.literals.shape[1])
        gain = compute_log_likelihood_ratio(successes, failures, other_successes, other_failures)
        if is_random and gain < cost + math.log1p(other_successes):
            length = prefix
            break
    return length, prefixes[length, 0], prefixes[length, 1], prefixes[length, 2]


@lean_kernel
def _count_subcontexts(
    arrays: DatasetArrays,
    positives: np.ndarray,
    uncovered: np.ndarray,
    negatives: np.ndarray,
    context: np.ndarray,
    suffixes: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count `positives`, `uncovered` and `negatives` in parts of `context`, in one pass.

    `counts[0, i]` gets the steps that dropping condition `i` adds, and `counts[1, i]` those of the
    first `i` conditions.
    """
    length = len(context)
    for index in range(length + 1):
        for column in range(3):
            counts[0, index, column] = 0
            counts[1, index, column] = 0
    for segment in range(len(positives)):
        prefix = positives[segment] | negatives[segment]
        if not prefix:
            continue
        bits = arrays.bits[arrays.words[segment]]
        literals = arrays.literals[arrays.bindings[segment]]
        weight = arrays.weights[segment]
        suffixes[length] = prefix
        for index in range(length - 1, -1, -1):
            suffixes[index] = suffixes[index + 1] & bits[literals[context[index]]]
        for index in range(length + 1):
            for kind in range(2):
                rows = prefix
                if kind == 0:
                    rows = prefix & suffixes[min(index + 1, length)] & ~suffixes[0]
                if rows:
                    counts[kind, index, 0] += weight * popcount(rows & positives[segment])
                    counts[kind, index, 1] += weight * popcount(rows & uncovered[segment])
                    counts[kind, index, 2] += weight * popcount(rows & negatives[segment])
            if index < length:
                prefix &= bits[literals[context[index]]]
                if not prefix:
                    break
