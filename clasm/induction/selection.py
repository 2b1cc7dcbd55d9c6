"""Select: the rules of all views compete to describe the same changes.

Each rule is spelled out as claims on the table's rows. The outcomes are coded at the rate of the
rule that the transition would follow, and a rule stays only if it saves its description length.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel, popcount
from clasm.base.literals import negated
from clasm.induction.constants import RELIABLE_DISCOUNT
from clasm.induction.criterion import MIN_EVIDENCE
from clasm.induction.dataset import pad_contexts
from clasm.induction.rules import Rule, group_by_dataset
from clasm.induction.table import PADDING, TransitionTable

CLAIM = np.dtype(
    [
        ("successes", np.uint64),
        ("trials", np.uint64),
        ("signature", np.uint64),  # a Bloom filter of the ground context, for subset tests
        ("specificity", np.int32),
        ("owner", np.int32),
    ]
)


class Candidates(NamedTuple):
    """For each candidate, which is one rule or all the rules of one layer effect."""

    costs: np.ndarray
    success_losses: np.ndarray
    failure_losses: np.ndarray
    predicts_change: np.ndarray
    is_kept: np.ndarray
    starts: np.ndarray  # where its cells begin in `cells`
    cells: np.ndarray


class Cells(NamedTuple):
    """The claims on each literal in each word, the most trusted first."""

    starts: np.ndarray
    claims: np.ndarray
    weights: np.ndarray


def select_rules(
    table: TransitionTable, candidates: Sequence[Sequence[Rule]], tolerance: float
) -> list[bool]:
    """Return, for each of `candidates`, whether it shortens the description of `table`.

    A candidate is one rule, or rules that are stated together. Candidates come from the most
    general view to the most specific, and are tried for removal in the reverse order, the inexact
    ones first. A second pass restores those that a rule which was removed later had made
    redundant. `tolerance` is the share of the readings that may be wrong.
    """
    if not candidates:
        return []
    vocabulary = table.vocabulary
    result_cost = math.log(len(vocabulary.conditions) * len(vocabulary.primitive_actions))
    # A change without a rule is listed by its action, its result and its step.
    steps_per_action = len(table.experience) / len(vocabulary.primitive_actions)
    miss_loss = result_cost + max(MIN_EVIDENCE, math.log(steps_per_action))
    if tolerance:  # or it is put down to a wrong reading
        miss_loss = min(miss_loss, -math.log(tolerance))

    firsts = [rules[0] for rules in candidates]
    shares = Counter((rule.dataset, rule.context) for rule in firsts)
    costs = np.empty(len(candidates))
    counts = np.empty((len(candidates), 2))
    for index, (rule, rules) in enumerate(zip(firsts, candidates, strict=True)):
        context_cost = rule.cost * (RELIABLE_DISCOUNT if rule.is_reliable else 1)
        costs[index] = context_cost / shares[rule.dataset, rule.context] + rule.exception_cost
        counts[index] = sum(r.success_count for r in rules), sum(r.trial_count for r in rules)
        counts[index, 1] /= rule.trust
    rates = (counts[:, 0] + 0.5) / (counts[:, 1] + 1)
    confidences = np.array([max(rule.confidence for rule in rules) for rules in candidates])

    keys, claims = _list_claims(table, candidates)
    order = np.lexsort((-confidences[claims["owner"]], keys))
    keys = keys[order]
    claims = claims[order]
    is_first = np.diff(keys, prepend=-1) != 0
    starts = np.append(np.flatnonzero(is_first), len(keys))
    weights = table.weights[keys[is_first] // table.before.shape[1]]
    owner_cells = np.unique(claims["owner"].astype(np.int64) * len(weights) + is_first.cumsum() - 1)
    owners, cell_indices = np.divmod(owner_cells, len(weights))

    dataset_ranks = {dataset: rank for rank, dataset in enumerate(group_by_dataset(firsts))}
    ranks = np.array([dataset_ranks[rule.dataset] for rule in firsts])
    is_kept = np.ones(len(candidates), bool)
    _eliminate_candidates(
        Candidates(
            costs + result_cost,
            np.minimum(-np.log(rates), miss_loss) - miss_loss,
            -np.log1p(-rates),
            rates > 0.5,
            is_kept,
            owners.searchsorted(np.arange(len(candidates) + 1)),
            cell_indices,
        ),
        Cells(starts, claims, weights),
        np.tile(np.lexsort((confidences, -ranks, np.array([rule.is_exact for rule in firsts]))), 2),
    )
    return list(is_kept.tolist())


def _list_claims(
    table: TransitionTable, candidates: Sequence[Sequence[Rule]]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cell of each claim of `candidates`, and the CLAIM records."""
    literal_count = table.before.shape[1]
    bits = np.random.default_rng(0).integers(64, size=(3, literal_count), dtype=np.uint64)
    literal_signatures = np.bitwise_or.reduce(np.uint64(1) << bits)
    owners = {rule: owner for owner, rules in enumerate(candidates) for rule in rules}
    keys = []
    claims = []
    for dataset, rules in group_by_dataset(owners).items():
        view = dataset.view
        successes = np.array([rule.successes for rule in rules])
        if table.possible is not table.before:
            # As for the residuals, a missing reading does not refute an exact rule.
            possible = dataset.select_rows([rule.context for rule in rules], table.possible)
            possible &= ~dataset.select_rows([rule.context for rule in rules])
            possible &= dataset.select_rows([(rule.result,) for rule in rules], table.changes)
            successes |= possible * np.array([[rule.is_exact] for rule in rules])
        trials = successes | np.array([rule.failures for rule in rules])
        indices, segments = np.nonzero(trials)
        bindings = dataset.bindings[segments]
        results = np.array([rule.result for rule in rules])[indices]
        keys.append(dataset.words[segments] * literal_count + view.literals[bindings, results])

        records = np.zeros(len(indices), CLAIM)
        records["successes"] = successes[indices, segments]
        records["trials"] = trials[indices, segments]
        records["owner"] = np.array([owners[rule] for rule in rules])[indices]
        records["specificity"] = not view.frame and not dataset.is_any_action
        for column in pad_contexts([view.anchor + rule.context for rule in rules]).T:
            literals = column[indices]
            is_condition = (literals != PADDING) & (literals != negated(results))
            signatures = literal_signatures[view.literals[bindings, literals]]
            records["signature"] |= signatures * is_condition
            records["specificity"] += 2 * is_condition
        claims.append(records)
    return np.concatenate(keys), np.concatenate(claims)


@lean_kernel
def _eliminate_candidates(candidates: Candidates, cells: Cells, order: np.ndarray) -> None:
    """Keep each candidate, in `order`, that saves more than its cost and adds no errors."""
    for candidate in order:
        saving = 0.0
        added_errors = 0
        for index in range(candidates.starts[candidate], candidates.starts[candidate + 1]):
            for sign in (-1, 1):
                candidates.is_kept[candidate] = sign > 0
                loss, errors = _compute_cell_loss(candidates, cells, candidates.cells[index])
                saving -= sign * loss
                added_errors += sign * errors
        is_misleading = added_errors > 0 and candidates.predicts_change[candidate]
        candidates.is_kept[candidate] = saving > candidates.costs[candidate] and not is_misleading


@lean_kernel
def _compute_cell_loss(candidates: Candidates, cells: Cells, cell: int) -> tuple[float, int]:
    """Return the log-loss and the wrong predictions of a cell, less those without any rule."""
    loss = 0.0
    errors = 0
    undecided = ~np.uint64(0)
    for index in range(cells.starts[cell], cells.starts[cell + 1]):
        claim = cells.claims[index]
        rows = claim.trials & undecided
        if not rows or not candidates.is_kept[claim.owner]:
            continue
        for rival_index in range(cells.starts[cell], cells.starts[cell + 1]):
            rival = cells.claims[rival_index]
            is_narrower = rival.specificity > claim.specificity
            is_narrower &= not claim.signature & ~rival.signature
            if is_narrower and candidates.is_kept[rival.owner]:
                rows &= ~rival.trials
        undecided &= ~rows
        successes = popcount(rows & claim.successes)
        failures = popcount(rows) - successes
        loss += successes * candidates.success_losses[claim.owner]
        loss += failures * candidates.failure_losses[claim.owner]
        if candidates.predicts_change[claim.owner]:
            errors += failures - successes
    return loss * cells.weights[cell], errors * cells.weights[cell]
