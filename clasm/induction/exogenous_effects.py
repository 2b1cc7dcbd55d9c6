"""What happens whatever is done. An effect belongs to an action only if the others differ."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from clasm.induction.constants import MAX_EXCEPTION_SHARE, RATE_TOLERANCE
from clasm.induction.criterion import (
    compute_log_likelihood_ratio,
    compute_table_gain,
    is_significant,
)
from clasm.induction.dataset import Dataset
from clasm.induction.rules import Rule, create_rules, select_changes


def find_exogenous_targets(dataset: Dataset, results: np.ndarray) -> np.ndarray:
    """Return, for each of `results`, whether most actions bring it about alike in `dataset`."""
    changes, stays = select_changes(dataset, results)
    counts = np.stack([_count_by_action(dataset, rows) for rows in (changes, stays)], axis=2)
    return np.array([_have_alike_rates(table[table.any(axis=1)]) for table in counts], bool)


def is_exogenous(rule: Rule) -> bool:
    """Return whether all actions, apart from its exceptions, bear the any-action `rule` out."""
    dataset = rule.dataset
    successes, failures = _count_by_action(dataset, np.array([rule.successes, rule.failures]))
    is_tried = successes + failures > 0
    if (
        is_significant(
            float(compute_table_gain(np.stack([successes, failures], axis=1))), is_tried.sum() - 1
        )
        and rule.reliability < 1 - RATE_TOLERANCE
    ):
        return False
    return bool(np.count_nonzero(successes) >= max(2, min(is_tried.sum(), successes.sum()) / 2))


def was_tried_by_all(rule: Rule) -> bool:
    """Return whether the actions that `rule` has no trial of could have been missed by chance."""
    dataset = rule.dataset
    trials, totals = _count_by_action(
        dataset, np.array([rule.successes | rule.failures, dataset.masks])
    )
    untried_total = int(totals[trials == 0].sum())
    other_steps = int(totals.sum()) - untried_total - rule.trial_count
    gain = compute_log_likelihood_ratio(rule.trial_count, other_steps, 0, untried_total)
    return gain < math.log(len(totals)) + 1


def pool_rules(rules: Sequence[Rule], dataset: Dataset, known: Sequence[Rule]) -> list[Rule]:
    """Return a rule in the any-action `dataset` for each claim of `rules` that most actions share.

    Claims that one of the `known` rules makes already are left out.
    """
    groups = defaultdict(list)
    for rule in rules:
        groups[rule.context, rule.result].append(rule)
    for rule in known:
        groups.pop((rule.context, rule.result), None)
    action_count = len(dataset.table.vocabulary.primitive_actions)
    claims = [
        (context, result, group[0].cost)
        for (context, result), group in groups.items()
        if 2 * len(group) > action_count
    ]
    return create_rules(dataset, claims)


def keep_complete_results(
    rules: Sequence[Rule], results: np.ndarray, rows: np.ndarray
) -> list[Rule]:
    """Return the exact `rules` of those `results` whose `rows` they explain nearly all of.

    Otherwise the actions have rules of their own, which need all the rows as evidence.
    """
    complete = []
    for result, uncovered in zip(results.tolist(), rows, strict=True):
        exact = [rule for rule in rules if rule.result == result and rule.is_exact]
        if exact:
            count_steps = exact[0].dataset.count_steps
            covered = np.bitwise_or.reduce([rule.successes for rule in exact])
            if count_steps(uncovered & ~covered) <= RATE_TOLERANCE * count_steps(uncovered):
                complete += exact
    return complete


def _have_alike_rates(counts: np.ndarray) -> bool:
    """Return whether all but a few actions have one rate in `counts` of changes and stays."""
    if np.count_nonzero(counts[:, 0]) < 2:
        return False
    rates = counts[:, 0] / counts.sum(axis=1)
    median_rate = statistics.median(rates.tolist())
    deviations = np.abs(rates - median_rate)
    exception_count = max(len(rates) > 2, int(MAX_EXCEPTION_SHARE * len(rates)))
    usual = np.argsort(deviations, kind="stable")[: len(rates) - exception_count]
    if not counts[usual, 0].any():
        return False
    if deviations[usual].max() <= MAX_EXCEPTION_SHARE * median_rate:
        return True
    # A rare change misses some actions by chance. Each rate of its own costs a nat.
    return not is_significant(float(compute_table_gain(counts[usual])), len(usual) - 1)


def _count_by_action(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return sets x primitive actions: the steps in each set of `rows`."""
    action_count = len(dataset.table.vocabulary.primitive_actions)
    return dataset.count_steps_by(dataset.actions, rows, action_count)
