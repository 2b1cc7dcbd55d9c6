"""Checking thin evidence on blocks of time that it was not fitted to.

A rule that succeeded in few blocks may be a rare law, or an accident of one layout or of one
stretch of a slow sensor. Its own counts cannot tell. So refinement runs again without each fold,
and a thin rule is trusted as far as the rules of its stratum held in the folds left out.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel, lowest_bit, popcount
from clasm.base.literals import item_of
from clasm.induction.constants import (
    FOLD_COUNT,
    HELD_OUT_RULE_COUNT,
    HELD_OUT_STEP_COUNT,
    TRUSTED_SHARE,
    WELL_SPREAD_BLOCK_COUNT,
)
from clasm.induction.criterion import MIN_EVIDENCE
from clasm.induction.dataset import NO_CATEGORY, Dataset
from clasm.induction.refinement import refine_dataset
from clasm.induction.residuals import Residuals
from clasm.induction.rules import Rule, create_rules, group_by_dataset, group_copies
from clasm.induction.table import WORD_SIZE


class Stratum(NamedTuple):
    """What is known of a thin rule before it is tested."""

    has_variables: bool
    is_any_action: bool
    block_class: int  # 1 for successes in one block, 2 for two or three, 3 for four to seven, ...
    reliability_class: int  # 1 if it predicts a change, and 2 if it is reliable too


def cross_validate(
    rules: Sequence[Rule],
    searched: Mapping[Dataset, np.ndarray],
    residuals: Residuals,
    map_function: Callable,
) -> list[Rule]:
    """Return `rules` with their trust set, and without those that predict worse than no change.

    Parameters
    ----------
    rules
        The rules that refinement found.
    searched
        For each dataset that it refined, the results that it looked at.
    residuals
        The residuals before any of `rules`.
    map_function
        `map`, or that of a thread pool.
    """
    table = residuals.table
    strata = _assign_strata(rules, -1)
    kinds = {stratum[:2] for stratum in strata.values()}
    datasets = [one for one in searched if (bool(one.view.frame), one.is_any_action) in kinds]
    if not datasets or len(table.folds) < 2:
        return list(rules)
    residuals = residuals.copy()
    residuals.remove_explained(rule for rule in rules if rule not in strata or rule.copy)
    ground_residuals = residuals.copy()
    ground_residuals.remove_explained(rule for rule in strata if rule.dataset.view.frame)

    def test_dataset(dataset: Dataset, fold: int) -> list[tuple[Stratum, tuple[float, int, int]]]:
        training = dataset.restrict_rows(table.select_blocks(table.all_blocks & ~fold))
        results, rows = (residuals if dataset.view.frame else ground_residuals).find_targets(
            training
        )
        is_searched = np.isin(results, searched[dataset])
        fitted = refine_dataset(training, results[is_searched], rows[is_searched])
        thin = _assign_strata(fitted, ~fold)
        held_out = dataset.restrict_rows(table.select_blocks(fold))
        held_out = replace(held_out, weights=np.ones_like(dataset.weights))
        tested = create_rules(held_out, [(rule.context, rule.result, rule.cost) for rule in thin])
        return [
            (stratum, (rule.reliability * test.trial_count, test.success_count, test.trial_count))
            for (rule, stratum), test in zip(thin.items(), tested, strict=True)
            if test.trial_count
        ]

    tests = defaultdict(list)
    fold_count = -(-HELD_OUT_STEP_COUNT * FOLD_COUNT // len(table.experience))
    for fold in table.folds[:fold_count]:
        for outcomes in map_function(test_dataset, datasets, [fold] * len(datasets)):
            for stratum, counts in outcomes:
                tests[stratum].append(counts)
        if sum(map(len, tests.values())) >= HELD_OUT_RULE_COUNT:
            break
    trusts = {stratum: _estimate_trust(np.array(counts)) for stratum, counts in tests.items()}
    for rule, stratum in strata.items():
        rule.trust = trusts.get(stratum, 1.0)
    for values in group_copies(rule for rule in rules if rule.copy):
        trust = max(values, key=lambda rule: rule.success_count).trust
        for rule in values:
            rule.trust = trust
    return [rule for rule in rules if rule.trust >= 0.5]


def _assign_strata(rules: Sequence[Rule], block_bits: int) -> dict[Rule, Stratum]:
    """Return the stratum of each thin one among `rules`, by the blocks in `block_bits`."""
    strata = {}
    for dataset, group in group_by_dataset(rules).items():
        view = dataset.view
        block_counts = np.empty(len(group), np.int64)
        successes = np.array([rule.successes for rule in group])
        blocks = np.uint64(block_bits & dataset.table.all_blocks)
        _count_blocks(dataset.table.blocks, dataset.words, successes, blocks, block_counts)
        for rule, block_count in zip(group, block_counts.tolist(), strict=True):
            if block_count >= WELL_SPREAD_BLOCK_COUNT:
                continue
            reliability_class = (rule.reliability > 0.5) + rule.is_reliable
            category = view.categories[item_of(rule.result)]
            # A sensor's own rate of change was not picked from many candidates.
            is_own_rate = all(
                view.categories[item_of(one)] == category != NO_CATEGORY for one in rule.context
            )
            if reliability_class or not is_own_rate:
                classes = block_count.bit_length(), reliability_class
                strata[rule] = Stratum(bool(view.frame), dataset.is_any_action, *classes)
    return strata


def _estimate_trust(tests: np.ndarray) -> float:
    """Return the share of its expected successes that a stratum had, unless laws do no better.

    `tests` has a row for each rule: its expected successes, its successes, and its trials.
    """
    expected, successes, trials = tests.sum(axis=0)
    standard_error = np.sqrt(max(0.0, expected * (1 - expected / trials)))
    # The failures of one rule are one observation, however many they are.
    failed_rule_count = np.count_nonzero(tests[:, 1] < TRUSTED_SHARE * tests[:, 0])
    is_short = successes <= min(TRUSTED_SHARE * expected, expected - 2 * standard_error)
    return float(successes / expected) if is_short and failed_rule_count >= MIN_EVIDENCE else 1.0


@lean_kernel
def _count_blocks(
    blocks: np.ndarray, words: np.ndarray, rows: np.ndarray, counted: np.uint64, counts: np.ndarray
) -> None:
    """Fill `counts` with the `counted` blocks of each set of `rows`, until it is well spread."""
    for index in range(len(rows)):
        touched = np.uint64(0)
        for segment in range(len(words)):
            mask = rows[index, segment]
            while mask and popcount(touched) < WELL_SPREAD_BLOCK_COUNT:
                touched |= blocks[words[segment] * WORD_SIZE + lowest_bit(mask)] & counted
                mask &= mask - np.uint64(1)
        counts[index] = popcount(touched)
