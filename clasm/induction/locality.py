"""Whether a cell's neighbourhood causes its changes, so that a law of every cell may exist."""

import numpy as np

from clasm.base.literals import item_of
from clasm.induction.constants import LOCAL_CONTEXT_COUNT, MIN_LOCAL_ENTROPY_SHARE
from clasm.induction.criterion import compute_log_likelihood
from clasm.induction.dataset import Dataset
from clasm.induction.rules import select_changes
from clasm.induction.search import search_conditions


def have_local_causes(dataset: Dataset, results: np.ndarray, uncovered: np.ndarray) -> np.ndarray:
    """Return, for each of `results`, whether a few contexts explain its `uncovered` rows.

    `dataset` has a row for each step and binding. A result without variables takes its contexts
    from the other results, so it counts as local if any of them is.
    """
    is_bound = dataset.view.has_variables[item_of(results)]
    stays = select_changes(dataset, results)[1]
    is_local = np.zeros(len(results), bool)
    for index in np.flatnonzero(is_bound):
        share = _compute_entropy_share(dataset, uncovered[index], stays[index])
        is_local[index] = share >= MIN_LOCAL_ENTROPY_SHARE
    return np.where(is_bound, is_local, is_local.any())


def _compute_entropy_share(dataset: Dataset, positives: np.ndarray, negatives: np.ndarray) -> float:
    """Return the share of the entropy of the labels that the first few contexts remove.

    It is 1 if the change needs no context: if it is usual, or equally likely everywhere.
    """
    rows = np.array([positives, negatives])
    positive_count, negative_count = dataset.count_steps(rows).tolist()
    if positive_count > negative_count:
        return 1.0
    contexts = search_conditions(dataset, positives, negatives, max_count=LOCAL_CONTEXT_COUNT)
    if not any(contexts):
        return 1.0
    entropy = -compute_log_likelihood(positive_count, negative_count)
    remaining = 0.0
    for context in contexts:
        covered = rows & dataset.select_rows([context])
        remaining -= compute_log_likelihood(*dataset.count_steps(covered).tolist())
        rows ^= covered
    remaining -= compute_log_likelihood(*dataset.count_steps(rows).tolist())
    return 1 - remaining / entropy
