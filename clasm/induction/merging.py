"""Drafts of schemas: rules with their guards, merged where their results come together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import kernel, popcount
from clasm.base.literals import item_of, negated
from clasm.core.schema import RELIABLE
from clasm.induction.criterion import compute_log_likelihood_ratio, is_significant
from clasm.induction.dataset import Dataset, Literals, count_rows
from clasm.induction.refinement import replace_denials
from clasm.induction.rules import Rule


@dataclass(frozen=True, eq=False)
class Draft:
    """A schema in the literals of a view, before its final conditions and counts."""

    dataset: Dataset
    context: Literals  # without the view's anchor
    results: Literals
    trust: float
    reliability: float
    has_exceptions: bool

    def select_trials(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows in which it succeeded, and those in which it failed."""
        active = self.dataset.select_rows([self.context])[0]
        successes, failures = self.dataset.select_outcomes(self.results)
        return active & successes, active & failures


def needs_guard(changed: int, stayed: int, kept: int, lost: int) -> bool:
    """Return whether a schema must say that its result did not already hold.

    It need not if it is just as reliable without. `changed` and `stayed` count the trials in which
    the result did not hold, and `kept` and `lost` those in which it did.
    """
    if not kept + lost:
        return False
    if not changed or changed < RELIABLE * (changed + stayed):
        return True
    if changed + kept < RELIABLE * (changed + stayed + kept + lost):
        return True
    return is_significant(abs(compute_log_likelihood_ratio(changed, stayed, kept, lost)), 0.0)


def merge_rules(dataset: Dataset, rules: Sequence[Rule], tolerance: float) -> list[Draft]:
    """Return `rules` of `dataset` as drafts, each with all the results that come in its context.

    Two results come together if they disagree in at most the share `tolerance` of their trials.
    """
    groups = _RuleGroups(dataset, rules, tolerance)
    # The shortest context that serves a result takes it, or else a longer one that only adds
    # guards. Results that change in the same steps pair up first.
    order = sorted(
        range(len(rules)),
        key=lambda index: (
            not rules[index].is_reliable,
            len(groups.contexts[index]),
            -rules[index].success_count,
        ),
    )
    hosts = groups.join_groups(order, needs_same_changes=True)
    hosts = groups.join_groups(hosts[::-1], needs_same_changes=True, adds_only_guards=True)
    hosts = groups.join_groups(hosts[::-1])
    hosts = groups.join_groups(hosts[::-1], adds_only_guards=True)
    return [
        Draft(
            dataset,
            groups.drop_idle_guards(host),
            tuple(sorted(groups.results[host])),
            rules[host].trust,
            rules[host].reliability,
            bool(rules[host].exception_cost),
        )
        for host in sorted(hosts)
    ]


class GroupRows(NamedTuple):
    """Sets of a dataset's rows, as groups x segments."""

    weights: np.ndarray  # for each segment
    holds: np.ndarray  # all its results hold afterwards
    fails: np.ndarray  # one of them is refuted
    is_open: np.ndarray  # one of them did not hold before
    changes: np.ndarray  # that need it
    exists: np.ndarray  # the atoms of its results exist
    active: np.ndarray  # its context holds
    possible: np.ndarray  # no reading refutes its context


class _RuleGroups:
    """Groups of `rules`, each under the index of the rule whose context it has."""

    def __init__(self, dataset: Dataset, rules: Sequence[Rule], tolerance: float) -> None:
        self.dataset = dataset
        self.tolerance = tolerance
        results = np.array([rule.result for rule in rules])
        self.results = [{rule.result} for rule in rules]
        self.holds = dataset.select_rows(results[:, None], dataset.table.after)
        self.fails = dataset.select_failures(results)
        self.is_open = dataset.select_rows(negated(results)[:, None])
        self.contexts = self._add_guards(rules, results)
        self.exists = np.array([dataset.select_existing([rule.result]) for rule in rules])
        self.active = dataset.select_rows(self.contexts) & self.exists
        self.possible = dataset.select_rows(self.contexts, dataset.table.possible) & self.exists

        # A rule is needed only for the changes that no better one covers.
        self.changes = np.array([rule.successes for rule in rules])
        covered: dict[int, np.ndarray] = {}
        for index in sorted(range(len(rules)), key=lambda index: -rules[index].confidence):
            rule = rules[index]
            earlier = covered.get(rule.result)
            if earlier is not None and (rule.successes & ~earlier).any():
                self.changes[index] &= ~earlier
            if rule.is_exact:
                covered[rule.result] = (
                    rule.successes if earlier is None else earlier | rule.successes
                )
        outcomes = (self.holds, self.fails, self.is_open, self.changes)
        self.rows = GroupRows(dataset.weights, *outcomes, self.exists, self.active, self.possible)

    def join_groups(
        self, order: list[int], needs_same_changes: bool = False, adds_only_guards: bool = False
    ) -> list[int]:
        """Join each group in `order` to an earlier one that agrees, and return those left.

        With `needs_same_changes`, the group must change whenever its host does. With
        `adds_only_guards`, the host's context may add only guards to that of the group.
        """
        hosts = np.empty(len(order), np.int64)
        host_count = 0
        for index in order:
            candidates = _find_agreeing_hosts(
                self.rows, index, hosts[:host_count], self.tolerance, needs_same_changes
            )
            for host in candidates.tolist():
                if not adds_only_guards or self._adds_only_guards(index, host):
                    self._join_group(index, host)
                    break
            else:
                hosts[host_count] = index
                host_count += 1
        return list(hosts[:host_count].tolist())

    def drop_idle_guards(self, host: int) -> Literals:
        """Return the context of `host` without the guards that only say that a cell exists.

        A result that speaks of the cell says so too.
        """
        context = self.contexts[host]
        guards = {negated(result) for result in self.results[host]}
        for guard in sorted(guards.intersection(context)) if self.dataset.view.anchor else ():
            rest = tuple(literal for literal in context if literal != guard)
            if not (self.dataset.select_rows([(*rest, negated(guard))]) & self.exists[host]).any():
                context = rest
        return context

    def _adds_only_guards(self, index: int, host: int) -> bool:
        added = set(self.contexts[host]).difference(self.contexts[index])
        return all(
            negated(one) in self.results[index] or negated(one) in self.results[host]
            for one in added
        )

    def _join_group(self, index: int, host: int) -> None:
        self.results[host] |= self.results[index]
        self.holds[host] &= self.holds[index]
        for rows in (self.fails, self.is_open, self.changes):
            rows[host] |= rows[index]
        for rows in (self.exists, self.active, self.possible):
            rows[host] &= self.exists[index]

    def _add_guards(self, rules: Sequence[Rule], results: np.ndarray) -> list[Literals]:
        dataset = self.dataset
        view = dataset.view
        held = dataset.select_rows([(*rule.context, rule.result) for rule in rules])
        kept_counts = dataset.count_steps(held & self.holds).tolist()
        lost_counts = dataset.count_steps(held & self.fails).tolist()
        contexts = []
        for rule, kept, lost in zip(rules, kept_counts, lost_counts, strict=True):
            guard = negated(rule.result)
            stayed = rule.trial_count - rule.success_count
            is_bare_guess = not rule.context and rule.success_count < RELIABLE * rule.trial_count
            # An outcome rests before every step, so it never held already.
            is_guarded = not view.is_outcome[item_of(guard)] and guard not in view.anchor
            is_guarded &= is_bare_guess or needs_guard(rule.success_count, stayed, kept, lost)
            context = tuple(sorted({*rule.context, guard})) if is_guarded else rule.context
            # With the guard, the denials of a sensor's values may leave just one.
            alternatives = replace_denials(dataset, context, dataset.masks) if is_guarded else ()
            contexts.append(alternatives[0] if len(alternatives) == 1 else context)
        return contexts


@kernel
def _find_agreeing_hosts(
    rows: GroupRows, index: int, hosts: np.ndarray, tolerance: float, needs_same_changes: bool
) -> np.ndarray:
    """Return the `hosts` in whose context the results of the group `index` come with their own."""
    weights = rows.weights
    changes = rows.changes[index]
    limit = tolerance * count_rows(weights, changes, changes)
    agreeing = np.empty(len(hosts), np.int64)
    agreeing_count = 0
    for host in hosts:
        missed = lost = refuted = disagreeing = trials = held = 0
        for segment in range(len(weights)):
            weight = weights[segment]
            active = rows.active[host, segment]
            host_changes = rows.changes[host, segment]
            is_open = rows.is_open[index, segment]
            disagreements = rows.holds[host, segment] & rows.fails[index, segment]
            disagreements |= rows.fails[host, segment] & rows.holds[index, segment]
            missed += weight * popcount(changes[segment] & ~rows.possible[host, segment])
            lost += weight * popcount(host_changes & ~rows.exists[index, segment])
            refuted += weight * popcount(active & disagreements & is_open)
            if max(missed, lost, refuted) > limit:
                break
            disagreeing += weight * popcount(active & disagreements)
            trials += weight * popcount(active)
            held += weight * popcount(host_changes & ~is_open)
        else:
            change_count = count_rows(weights, rows.changes[host], rows.changes[host])
            is_same = not needs_same_changes or held <= tolerance * change_count
            agreeing[agreeing_count] = host
            agreeing_count += is_same and disagreeing <= tolerance * trials
    return agreeing[:agreeing_count]
