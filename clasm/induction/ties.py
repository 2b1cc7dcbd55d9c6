"""Finding which uncertain schemas' results come together, and which exclude each other."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from clasm.core.schema import Schema, Tie
from clasm.induction.criterion import MIN_EVIDENCE
from clasm.induction.dataset import Dataset, View

# Exceptions that independence must expect, for none to be a tie. Every pair is tried.
MIN_EXPECTED_COUNT = 2 * MIN_EVIDENCE


def find_ties(schemas: Sequence[Schema], view: View) -> tuple[Tie, ...]:
    """Return the ties among the `schemas` without variables, on the table of the ground `view`."""
    vocabulary = view.table.vocabulary
    by_action = defaultdict(list)
    for schema in schemas:
        is_uncertain = MIN_EXPECTED_COUNT <= schema.successes < schema.activations
        is_predictive = schema.action not in vocabulary.goals and not vocabulary.is_upkeep(schema)
        if is_uncertain and is_predictive and not schema.has_variables:
            by_action[schema.action].append(schema)

    ties = []
    for action, group in by_action.items():
        if len(group) < 2:
            continue
        dataset = Dataset.from_action(view, action)
        results = [vocabulary.literals(schema.result) for schema in group]
        active = dataset.select_rows([vocabulary.literals(schema.context) for schema in group])
        active &= ~dataset.select_rows(results)
        outcomes = np.array([dataset.select_outcomes(result) for result in results])
        successes = active & outcomes[:, 0]
        trials = successes | active & outcomes[:, 1]
        # Pair by pair, over the steps in which both were tried.
        both = dataset.count_shared_steps(successes, successes)
        success_counts = dataset.count_shared_steps(successes, trials)
        expected = (
            success_counts
            * success_counts.T
            / np.maximum(1, dataset.count_shared_steps(trials, trials))
        )
        fewer = np.minimum(success_counts, success_counts.T)
        is_together = (both == fewer) & (fewer - expected > MIN_EXPECTED_COUNT)
        is_apart = (both == 0) & (expected > MIN_EXPECTED_COUNT)
        for first, second in np.argwhere(np.triu(is_together | is_apart, 1)).tolist():
            ties.append(Tie(group[first], group[second], bool(is_together[first, second])))
    return tuple(ties)
