"""Exceptions: the few actions or bindings that break a general rule, and override it."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clasm.base.literals import item_of
from clasm.core.schema import RELIABLE
from clasm.core.terms import Conditions, has_variables
from clasm.induction.constants import MAX_EXCEPTION_SHARE, RATE_TOLERANCE
from clasm.induction.criterion import (
    compute_description_length,
    compute_log_likelihood_ratio,
    is_significant,
)
from clasm.induction.dataset import Dataset, Literals
from clasm.induction.search import search_conditions
from clasm.induction.table import ALL_BITS


class Trials(NamedTuple):
    """A rule's claim, and its successes and failures as sets of the dataset's rows."""

    dataset: Dataset
    context: Literals
    results: Literals
    successes: np.ndarray
    failures: np.ndarray


class Override(NamedTuple):
    """An exception to a rule."""

    context: Conditions
    action: str
    result: Conditions
    frame: str
    success_count: int
    trial_count: int
    rows: np.ndarray  # that it decides, in the dataset of the rule that it overrides


def find_exceptions(trials: Trials, verb_datasets: Sequence[Dataset]) -> list[Override]:
    """Return the exceptions to the rule of `trials`: by verb, by action, and then by binding.

    `verb_datasets` are those of the actions with arguments.
    """
    dataset = trials.dataset
    exceptions: list[Override] = []
    finders = [_find_binding_exceptions] if dataset.view.frame else []
    if dataset.is_any_action:
        finders.insert(0, _find_action_exceptions)
        for verb_dataset in verb_datasets if dataset.view.frame else ():
            exceptions += _find_verb_exceptions(trials, verb_dataset)
    for find in finders:
        decided = np.bitwise_or.reduce([one.rows for one in exceptions], initial=0, dtype=np.uint64)
        successes = trials.successes & ~decided
        failures = trials.failures & ~decided
        if failures.any():
            exceptions += find(trials._replace(successes=successes, failures=failures))
    return exceptions


def _find_outliers(trials: Trials, keys: np.ndarray) -> list[int]:
    """Return the values of `keys`, one for each segment, whose rate is not the usual one."""
    dataset = trials.dataset
    key_count = int(keys.max()) + 1
    rows = np.array([trials.successes, trials.failures])
    successes, failures = dataset.count_steps_by(keys, rows, key_count)
    tried = np.flatnonzero(successes + failures)
    totals = (successes + failures)[tried]
    if len(tried) < 3:
        return []
    usual_rate = np.quantile(successes[tried] / totals, 0.5, weights=totals, method="inverted_cdf")
    deviations = np.abs(successes[tried] / totals - usual_rate)
    is_suspect = deviations > max(RATE_TOLERANCE, np.median(deviations))
    usual = int(successes[tried[~is_suspect]].sum()), int(failures[tried[~is_suspect]].sum())
    cost = math.log(len(tried) * dataset.view.literal_count)
    outliers = [
        key
        for key in tried[is_suspect].tolist()
        if is_significant(
            abs(compute_log_likelihood_ratio(successes[key], failures[key], *usual)), cost
        )
    ]
    return outliers if len(outliers) <= max(1, MAX_EXCEPTION_SHARE * len(tried)) else []


def _find_action_exceptions(trials: Trials) -> Iterator[Override]:
    dataset = trials.dataset
    for index in _find_outliers(trials, dataset.actions):
        rows = np.where(dataset.actions == index, ALL_BITS, np.uint64(0))
        action = dataset.table.vocabulary.primitive_actions[index]
        own = trials._replace(successes=trials.successes & rows, failures=trials.failures & rows)
        contexts = _search_failures(own)
        active = dataset.select_rows(contexts)
        if (own.failures & ~np.bitwise_or.reduce(active)).any():
            contexts = [()]
            active = dataset.masks[None]
        for context, context_rows in zip(contexts, active, strict=True):
            yield _create_override(own, context, action, rows & context_rows)


def _find_verb_exceptions(trials: Trials, verb_dataset: Dataset) -> Iterator[Override]:
    """Yield the contexts in which the rule of `trials` fails for the arguments of one verb."""
    dataset = trials.dataset
    view = dataset.view
    verb_view = verb_dataset.view
    context = verb_view.encode_conditions(view.decode_literals(view.anchor + trials.context))
    results = verb_view.encode_conditions(view.decode_literals(trials.results))
    is_likely = dataset.count_steps(trials.successes) > dataset.count_steps(trials.failures)
    if context is None or results is None or not is_likely:
        return
    active = verb_dataset.select_rows([context])[0]
    successes, failures = active & verb_dataset.select_outcomes(results)
    own = Trials(verb_dataset, context, results, successes, failures)
    for conditions in _search_failures(own):
        verb_rows = verb_dataset.select_rows([conditions])[0] & (successes | failures)
        override = _create_override(own, conditions, verb_dataset.action, verb_rows)
        counts = (int(dataset.count_steps(rows)) for rows in (trials.successes, trials.failures))
        failure_count = override.trial_count - override.success_count
        gain = -compute_log_likelihood_ratio(override.success_count, failure_count, *counts)
        if is_significant(
            gain, compute_description_length(len(conditions), verb_view.literal_count)
        ):
            # The same result in the same row of the table is the same trial.
            cells = np.zeros_like(dataset.table.before)
            literals = verb_view.literals[verb_dataset.bindings, results[0]]
            np.bitwise_or.at(cells, (verb_dataset.words, literals), verb_rows)
            yield override._replace(rows=dataset.select_rows([trials.results[:1]], cells)[0])


def _find_binding_exceptions(trials: Trials) -> Iterator[Override]:
    """Yield a ground rule for each binding under which the rule of `trials` never succeeds."""
    dataset = trials.dataset
    view = dataset.view
    table = dataset.table
    vocabulary = table.vocabulary
    if vocabulary.signature:  # each trajectory has objects of its own
        return
    for binding in _find_outliers(trials, dataset.bindings):
        rows = np.where(dataset.bindings == binding, ALL_BITS, np.uint64(0))
        if (trials.successes & rows).any():
            continue
        context, results = (
            [
                one
                for one in view.literals[binding, list(side)].tolist()
                if item_of(one) < table.false_item
            ]
            for side in (view.anchor + trials.context, trials.results)
        )
        actions = {dataset.action}
        if has_variables(dataset.action):
            steps = table.expand_to_steps(dataset.words, trials.failures & rows)
            indices = np.unique(table.experience.actions[steps])
            actions = {vocabulary.primitive_actions[index] for index in indices}
        trial_count = int(dataset.count_steps(trials.failures & rows))
        for action in sorted(actions) if results else ():
            sides = vocabulary.spelled(set(context)), vocabulary.spelled(set(results))
            yield Override(sides[0], action, sides[1], "", 0, trial_count, rows)


def _search_failures(trials: Trials) -> list[Literals]:
    """Return the further conditions under which the rule of `trials` reliably fails."""
    dataset = trials.dataset
    if not trials.failures.any():
        return []
    contexts = search_conditions(dataset, trials.failures, trials.successes)
    active = dataset.select_rows(contexts)
    failures = dataset.count_steps(active & trials.failures)
    is_reliable = failures >= RELIABLE * (failures + dataset.count_steps(active & trials.successes))
    return [contexts[index] for index in np.flatnonzero(is_reliable)]


def _create_override(
    trials: Trials, conditions: Literals, action: str, rows: np.ndarray
) -> Override:
    dataset = trials.dataset
    view = dataset.view
    success_count = int(dataset.count_steps(trials.successes & rows))
    return Override(
        view.decode_literals(list({*view.anchor, *trials.context, *conditions})),
        action,
        view.decode_literals(trials.results),
        view.frame,
        success_count,
        success_count + int(dataset.count_steps(trials.failures & rows)),
        rows,
    )
