"""Scope: a schema claims nothing where its action was never tried.

A log of legal moves, or of an expert, has no failures to refine on. What it does show is where an
action was passed over every time. The search finds those regions, with that as its label.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from clasm.base.literals import item_of, negated, value_of
from clasm.core.schema import ANY_ACTION, RELIABLE
from clasm.data.sensors import ON
from clasm.induction.constants import LOOKAHEAD_LITERAL_COUNT, WELL_SUPPORTED_COUNT
from clasm.induction.criterion import (
    MIN_EVIDENCE,
    compute_description_length,
    compute_log_likelihood_ratio,
    compute_table_gain,
    is_significant,
)
from clasm.induction.dataset import NO_CATEGORY, Dataset, Literals, View
from clasm.induction.merging import Draft
from clasm.induction.refinement import replace_denials
from clasm.induction.search import count_literals, search_conditions


def find_scopes(view: View, tolerance: float) -> dict[str, Scope]:
    """Return the scope, in `view`, of each primitive action that was not taken at random.

    `tolerance` is the share of the readings that may be wrong.
    """
    table = view.table
    actions = table.vocabulary.primitive_actions
    if len(actions) < 2 or ANY_ACTION in actions:
        return {}
    dataset = Dataset.from_action(view, ANY_ACTION)
    totals = count_literals(dataset, dataset.masks)
    taken = table.experience.actions
    step_counts = np.bincount(taken, minlength=len(actions))
    run_counts = np.bincount(taken[np.diff(taken, prepend=-1) != 0], minlength=len(actions))
    scopes = {}
    for index in np.flatnonzero((step_counts > 0) & (step_counts < len(taken))).tolist():
        # An action that is kept up for a run of steps was chosen once.
        expected_runs = step_counts[index] * (1 - step_counts[index] / len(taken))
        weight = min(1.0, run_counts[index] / expected_runs)
        rows = dataset.masks * (dataset.actions == index)
        scopes[actions[index]] = Scope(dataset, rows, weight, tolerance, totals)

    # In a short log no one action may be certain, while together they leave no doubt.
    hints = [scope.best_invariant_gain - math.log(view.literal_count) for scope in scopes.values()]
    total_hint = float(np.clip(hints, 0, 2 * MIN_EVIDENCE).sum())
    is_selective = is_significant(total_hint, len(hints) + math.sqrt(2 * MIN_EVIDENCE * len(hints)))
    for scope in scopes.values():
        scope.selection_cost = 0.0 if is_selective else math.log(len(actions)) + MIN_EVIDENCE
    return {
        action: scope
        for action, scope in scopes.items()
        if scope.regions
        or (is_selective and dataset.count_steps(scope.taken) < WELL_SUPPORTED_COUNT)
    }


class Scope:
    """Where one action was taken.

    Parameters
    ----------
    dataset
        The rows of all actions in one view.
    taken
        Those of this action.
    weight
        The number of independent choices that one step stands for.
    tolerance
        The share of the readings that may be wrong.
    totals
        For each literal, the steps of `dataset` in which it holds.
    """

    def __init__(
        self,
        dataset: Dataset,
        taken: np.ndarray,
        weight: float,
        tolerance: float,
        totals: np.ndarray,
    ) -> None:
        self.dataset = dataset
        self.taken = taken
        self.weight = weight
        self.tolerance = tolerance
        self.selection_cost = 0.0  # of having looked at every action
        self.opposites = negated(np.arange(len(totals)))
        self.rates = totals / np.maximum(1, totals + totals[self.opposites])
        tried = count_literals(dataset, taken)
        gains = self._compute_gains(tried, totals - tried)
        self.best_gain = float(gains.max())
        self.best_invariant_gain = float((gains * (tried[self.opposites] == 0)).max())

    @cached_property
    def regions(self) -> list[Literals]:
        """The contexts in which the action was significantly often passed over, and never taken."""
        dataset = self.dataset
        literal_count = dataset.view.literal_count
        # Conditions that tell only together are within the search's reach among few literals.
        has_lookahead = LOOKAHEAD_LITERAL_COUNT // literal_count > MIN_EVIDENCE
        if not has_lookahead and not is_significant(self.best_gain, math.log(literal_count)):
            return []
        passed = dataset.masks & ~self.taken
        contexts = search_conditions(dataset, passed, self.taken)
        rows = dataset.select_rows(contexts)
        taken_count, passed_count = dataset.count_steps(np.array([self.taken, passed])).tolist()
        inside = zip(
            dataset.count_steps(rows & self.taken), dataset.count_steps(rows & passed), strict=True
        )
        regions = []
        for context, (tried, skipped) in zip(contexts, inside, strict=True):
            gain = compute_log_likelihood_ratio(
                skipped, tried, passed_count - skipped, taken_count - tried
            )
            cost = compute_description_length(len(context), literal_count) + self.selection_cost
            is_untried = tried <= self.tolerance * min(
                taken_count, skipped * taken_count / passed_count
            )
            if context and is_untried and is_significant(self.weight * gain, cost):
                regions.append(context)
        return regions

    @cached_property
    def _region_rows(self) -> np.ndarray:
        return self.dataset.select_rows(self.regions)

    def list_alternatives(self, context: Literals) -> list[Literals]:
        """Return extensions of `context` that hold its trials, and none of the regions."""
        dataset = self.dataset
        context_rows = dataset.select_rows([context])[0]
        uncovered = context_rows & self.taken & ~np.bitwise_or.reduce(self._region_rows)
        alternatives = set[Literals]()
        while uncovered.any():
            conditions = list(context)
            rows = context_rows
            for region, region_rows in zip(self.regions, self._region_rows, strict=True):
                if (rows & region_rows).any():
                    exits = dataset.select_rows([(negated(one),) for one in region]) & rows
                    best = int(dataset.count_steps(exits & uncovered).argmax())
                    conditions.append(negated(region[best]))
                    rows = exits[best]
            if not (rows & uncovered).any():  # only rows with missing readings are left
                break
            uncovered = uncovered & ~rows
            shortest = self._drop_redundant(conditions, len(context))
            for alternative in replace_denials(dataset, shortest, self.taken):
                alternatives.add(self._add_invariants(alternative))
        narrowest = [
            one for one in alternatives if not any({*other} < {*one} for other in alternatives)
        ]
        return sorted(narrowest) or [context]

    def confine_draft(self, draft: Draft) -> Iterator[Draft]:
        """Yield `draft` once for each alternative under which alone its action was taken."""
        view = self.dataset.view
        if draft.dataset.view is not view:
            yield from self._confine_from_outside(draft)
            return
        for alternative in self.list_alternatives(draft.context):
            context = {*alternative, *self._list_given(alternative, draft.results)}
            yield replace(draft, context=_drop_implied_denials(view, context))

    def _confine_from_outside(self, draft: Draft) -> Iterator[Draft]:
        """Yield `draft`, of another view, with each alternative if that view has their atoms."""
        contexts = [
            draft.dataset.view.encode_conditions(self.dataset.view.decode_literals(alternative))
            for alternative in self.list_alternatives(())
        ]
        if None in contexts:
            yield draft
            return
        for context in contexts:
            yield replace(draft, context=tuple(sorted({*draft.context, *(context or ())})))

    def _drop_redundant(self, conditions: list[int], fixed_count: int) -> Literals:
        """Return `conditions` without those past `fixed_count` that exclude no further region."""
        excluded = np.bitwise_or.reduce(self._region_rows)
        for literal in conditions[fixed_count:]:
            others = [other for other in conditions if other != literal]
            if not (self.dataset.select_rows([others])[0] & excluded).any():
                conditions = others
        return tuple(sorted(set(conditions)))

    def _add_invariants(self, context: Literals) -> Literals:
        """Return `context` with what held in all its trials and rules a wide region out.

        The action is known to be chosen, and a claim that fails in such a region is unreliable.
        """
        while True:
            tried, passed = self._count_literals(context)
            missed = passed[self.opposites]
            is_wide = missed > (1 - RELIABLE) * (tried + passed + missed)
            gains = self._compute_gains(tried, passed) * (tried[self.opposites] == 0) * is_wide
            gains *= gains >= np.minimum(MIN_EVIDENCE - 1, tried / 2)
            if not gains.any():
                return context
            best = int(np.argmax(gains + 1e-9 * value_of(np.arange(len(gains))) * (gains > 0)))
            context = tuple(sorted((*context, best)))

    def _list_given(self, context: Literals, results: Literals) -> list[int]:
        """Return what held in every trial of `context`, and varies in the log.

        The log cannot say which of those matters. So the uncommon items that were On stay, and so
        does the state that `results` started from.
        """
        view = self.dataset.view
        tried = self._count_literals(context)[0]
        literals = np.arange(len(tried))
        is_invariant = (tried > 0) & (tried[self.opposites] <= self.tolerance * tried)
        surprises = -np.minimum(tried, WELL_SUPPORTED_COUNT) * np.log(np.maximum(self.rates, 1e-9))
        is_notable = (self.rates < 0.5) | (surprises > math.log(len(tried)) + MIN_EVIDENCE)
        is_kept = (value_of(literals) == ON) & is_notable
        guards = negated(np.array(results))
        is_kept[guards] |= view.categories[item_of(guards)] == NO_CATEGORY
        is_kept &= is_invariant & (self.rates < 1) & ~view.is_outcome[item_of(literals)]
        return list(np.flatnonzero(is_kept).tolist())

    def _count_literals(self, context: Literals) -> tuple[np.ndarray, np.ndarray]:
        """Return each literal's steps within `context`: of this action, and of the others."""
        rows = self.dataset.select_rows([context])[0]
        tried = count_literals(self.dataset, rows & self.taken)
        return tried, count_literals(self.dataset, rows & ~self.taken)

    def _compute_gains(self, tried: np.ndarray, passed: np.ndarray) -> np.ndarray:
        """Return, for each literal, the gain by which it tells whether the action is taken."""
        counts = np.array([[tried, passed], [tried[self.opposites], passed[self.opposites]]])
        return self.weight * compute_table_gain(counts.transpose(2, 0, 1))


def _drop_implied_denials(view: View, context: Sequence[int] | set[int]) -> Literals:
    """Return `context` without the denials of a sensor whose value it gives."""
    valued = {view.categories[item_of(one)] for one in context if value_of(one) == ON}
    valued.discard(NO_CATEGORY)
    kept = (
        one for one in context if value_of(one) == ON or view.categories[item_of(one)] not in valued
    )
    return tuple(sorted(kept))
