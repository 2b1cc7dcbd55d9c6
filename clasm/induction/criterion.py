"""The description length, and the one test of evidence that follows from it.

Every quantity is in nats. A hypothesis is accepted when its gain in log-likelihood exceeds its own
description length by `MIN_EVIDENCE`.
"""

import math

import numpy as np

from clasm.base.compiled import kernel

# By the no-hypercompression inequality, chance exceeds this margin with probability below e ** -4.
MIN_EVIDENCE = 4.0


@kernel
def is_significant(gain: float, description_length: float) -> bool:
    """Return whether `gain` exceeds `description_length` by `MIN_EVIDENCE`."""
    return gain >= description_length + MIN_EVIDENCE


@kernel
def compute_description_length(chosen_count: int, candidate_count: int) -> float:
    """Return the length of a code for a subset of `chosen_count` among `candidate_count` items."""
    length = 0.0
    for index in range(min(chosen_count, candidate_count)):
        length += math.log((candidate_count - index) / (index + 1))
    return length


@kernel
def compute_log_likelihood(success_count: int, failure_count: int) -> float:
    """Return the log-likelihood of `success_count` and `failure_count` at their own rate."""
    if success_count == 0 or failure_count == 0:
        return 0.0
    trial_count = success_count + failure_count
    success_term = success_count * math.log(success_count / trial_count)
    return success_term + failure_count * math.log(failure_count / trial_count)


@kernel
def compute_log_likelihood_ratio(
    success_count: int, failure_count: int, other_success_count: int, other_failure_count: int
) -> float:
    """Return the categorical gain of separate rates for two samples over one pooled rate.

    The gain is negative if the rate of `success_count` is below that of `other_success_count`.
    """
    gain = (
        compute_log_likelihood(success_count, failure_count)
        + compute_log_likelihood(other_success_count, other_failure_count)
        - compute_log_likelihood(
            success_count + other_success_count, failure_count + other_failure_count
        )
    )
    if success_count * other_failure_count >= other_success_count * failure_count:
        return gain
    return -gain


def compute_table_gain(counts: np.ndarray) -> np.ndarray:
    """Return the categorical gain of separate rows for each table in the last axes of `counts`."""

    def sum_entropy_terms(values: np.ndarray) -> np.ndarray:
        return np.asarray((values * np.log(np.maximum(values, 1))).sum(axis=(-2, -1)))

    row_totals = counts.sum(axis=-1, keepdims=True)
    column_totals = counts.sum(axis=-2, keepdims=True)
    total = row_totals.sum(axis=-2, keepdims=True)
    return (
        sum_entropy_terms(counts)
        - sum_entropy_terms(row_totals)
        - sum_entropy_terms(column_totals)
        + sum_entropy_terms(total)
    )


@kernel
def compute_gaussian_gain(error_reduction: float, squared_error: float, row_count: float) -> float:
    """Return the Gaussian gain of a fit that lowers the squared error of `row_count` rows.

    `squared_error` is what remains after the fall by `error_reduction`.
    """
    if error_reduction <= 0 or row_count <= 0:
        return 0.0
    if squared_error <= 0:
        return math.inf
    return 0.5 * row_count * math.log1p(error_reduction / squared_error)
