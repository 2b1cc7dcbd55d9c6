"""Choosing, from a pool of contexts, the few that account for each result."""

import math

import numpy as np

from clasm.base.compiled import kernel, lean_kernel
from clasm.core.schema import RELIABLE, lower_bound
from clasm.induction.constants import (
    RANDOM_RATE,
    RANKING_Z_SCORE,
    RATE_TOLERANCE,
    RELIABLE_DISCOUNT,
)
from clasm.induction.criterion import (
    MIN_EVIDENCE,
    compute_log_likelihood,
    compute_log_likelihood_ratio,
)
from clasm.induction.dataset import Dataset, DatasetArrays, Literals, count_rows
from clasm.induction.search import fill_literal_counts

TIE_BREAK = 1e-5  # among equal confidences, the context with the shorter description ranks first

compute_lower_bound = kernel(lower_bound)


class ContextPool:
    """Candidate `contexts` of a `dataset`, laid out as the literals of a dataset of their own."""

    def __init__(self, dataset: Dataset, contexts: list[Literals]) -> None:
        self.contexts = contexts
        self.rows = dataset.select_rows(contexts)
        self.possible_rows = self.rows
        if dataset.table.possible is not dataset.table.before:
            self.possible_rows = dataset.select_rows(contexts, dataset.table.possible)
        self.arrays = dataset.arrays._replace(
            bits=np.ascontiguousarray(self.rows.T),
            words=np.arange(len(dataset.words)),
            is_identity=True,
        )

    def is_exact_cover(self, indices: list[int], changes: np.ndarray, stays: np.ndarray) -> bool:
        """Return whether the contexts at `indices` hold in all `changes` and in none of `stays`."""
        missed = changes & ~np.bitwise_or.reduce(self.possible_rows[indices])
        return not missed.any() and not (stays & self.rows[indices]).any()

    def choose_cover(
        self,
        changes: np.ndarray,
        stays: np.ndarray,
        uncovered: np.ndarray,
        costs: np.ndarray,
        min_rate: float,
    ) -> list[int]:
        """Return the indices of the contexts that account for a result, the most precise first.

        Parameters
        ----------
        changes, stays
            The rows in which the result came about, and those in which it could have and did not.
        uncovered
            The changes that need a context.
        costs
            The description length of each context.
        min_rate
            The lowest reliability that is worth a rule.
        """
        chosen = _choose_cover(
            self.arrays, self.rows, self.possible_rows, changes, stays, uncovered, costs, min_rate
        )
        return list(chosen.tolist())


@kernel
def _choose_cover(
    arrays: DatasetArrays,
    rows: np.ndarray,
    possible_rows: np.ndarray,
    changes: np.ndarray,
    stays: np.ndarray,
    uncovered: np.ndarray,
    costs: np.ndarray,
    min_rate: float,
) -> np.ndarray:
    successes = np.empty(len(costs), np.int64)
    failures = np.empty(len(costs), np.int64)
    removed_counts = np.empty(len(costs), np.int64)
    chosen = np.empty(len(costs), np.int64)
    rates = np.empty(len(costs))
    stays = stays.copy()
    uncovered = uncovered.copy()
    removed = uncovered.copy()
    failure_count = fill_literal_counts(arrays, stays, failures)
    fill_literal_counts(arrays, changes, successes)
    for index in range(len(costs)):
        rates[index] = successes[index] / max(1, successes[index] + failures[index])

    chosen_count = 0
    while count_rows(arrays.weights, uncovered, uncovered):
        success_count = fill_literal_counts(arrays, uncovered, successes)
        best = -1
        best_rank = min_rate - TIE_BREAK
        for index in range(len(costs)):
            count = successes[index]
            if not count or costs[index] == math.inf:
                continue
            rank = compute_lower_bound(count, count + failures[index], RANKING_Z_SCORE)
            rank *= 1 - TIE_BREAK * costs[index]
            if rank > best_rank and _shortens_description(
                count,
                failures[index],
                success_count - count,
                failure_count - failures[index],
                rates[index],
                costs[index],
            ):
                best = index
                best_rank = rank
        if best < 0:
            break
        if rates[best] < RELIABLE:
            best = _widen_context(best, rows, successes, failures, rates, costs)
        chosen[chosen_count] = best
        chosen_count += 1

        # A missing reading does not refute an exact rule, so such a row needs no other.
        covered = possible_rows[best] if rates[best] >= 1 - RATE_TOLERANCE else rows[best]
        for segment in range(len(stays)):
            uncovered[segment] &= ~covered[segment]
            removed[segment] = stays[segment] & rows[best, segment]
            stays[segment] ^= removed[segment]
        failure_count -= fill_literal_counts(arrays, removed, removed_counts)
        for index in range(len(costs)):
            failures[index] -= removed_counts[index]
    return chosen[:chosen_count]


@lean_kernel
def _widen_context(
    index: int,
    rows: np.ndarray,
    successes: np.ndarray,
    failures: np.ndarray,
    rates: np.ndarray,
    costs: np.ndarray,
) -> int:
    """Return a cheaper context that includes the one at `index`, unless that one earns its cost.

    Otherwise a lucky condition would pass on the strength of the true ones beside it.
    """
    best = index
    best_saving = 0.0
    for wider in range(len(costs)):
        added_successes = successes[wider] - successes[index]
        added_failures = failures[wider] - failures[index]
        if costs[wider] >= costs[index] or added_successes < 0 or added_failures < 0:
            continue
        is_included = True
        for segment in range(rows.shape[1]):
            if rows[index, segment] & ~rows[wider, segment]:
                is_included = False
                break
        if not is_included:
            continue
        gain = compute_log_likelihood_ratio(
            successes[index], failures[index], added_successes, added_failures
        )
        gain += _compute_misfit(successes[wider], failures[wider], rates[wider])
        saving = costs[index] - costs[wider] - gain
        if saving > best_saving:
            best = wider
            best_saving = saving
    return best


@lean_kernel
def _compute_misfit(successes: int, failures: int, rate: float) -> float:
    """Return the log-likelihood that the counts lose at `rate`, against their own rate."""
    misfit = compute_log_likelihood(successes, failures) - successes * math.log(rate)
    return misfit - failures * math.log(1 - rate) if failures else misfit


@lean_kernel
def _shortens_description(
    successes: int,
    failures: int,
    other_successes: int,
    other_failures: int,
    rate: float,
    cost: float,
) -> bool:
    """Return whether a context gains its `cost` on the rows that no earlier choice covers.

    Its rule will predict `rate`, which counts the covered rows too.
    """
    if rate > 0.5 and successes <= failures:
        return False
    misfit = _compute_misfit(successes, failures, rate)
    # The rows that are left need some rate, also if a context must set them apart from the rest.
    if cost == 0 or other_successes + other_failures == 0:
        return misfit < MIN_EVIDENCE / 2
    # The more positives a context leaves behind, the more lucky subsets there were to pick from.
    subset_cost = math.log1p(other_successes)
    if other_successes > RANDOM_RATE * other_failures:
        cost += 2 * subset_cost
    elif rate >= RELIABLE:
        cost = RELIABLE_DISCOUNT * cost + subset_cost
    else:
        cost += subset_cost
    gain = compute_log_likelihood_ratio(successes, failures, other_successes, other_failures)
    return gain - misfit >= cost
