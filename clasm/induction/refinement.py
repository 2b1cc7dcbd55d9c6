"""Refine: short rules for a dataset's residuals, from its harvest and from a greedy search."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from clasm.base.literals import item_of, literal_of, negated, value_of
from clasm.data.sensors import OFF, ON
from clasm.induction.constants import MIN_COMMON_SHARE, RATE_TOLERANCE
from clasm.induction.cover import ContextPool
from clasm.induction.criterion import MIN_EVIDENCE, compute_description_length
from clasm.induction.dataset import NO_CATEGORY, Dataset, Literals
from clasm.induction.maps import Harvest
from clasm.induction.rules import Rule, create_rules, is_general, select_changes
from clasm.induction.search import count_literals, search_conditions

# For a result: contexts that a proposer offers, each with its description length.
Proposals = Mapping[int, Mapping[Literals, float]]


class Target(NamedTuple):
    """One outcome to find contexts for, as sets of a dataset's rows."""

    positives: np.ndarray
    negatives: np.ndarray
    uncovered: np.ndarray  # the positives that need a context
    seeds: np.ndarray | None = None  # harvested contexts, as schemas x literals
    proposed: Mapping[Literals, float] = {}
    # The literal that the result does not hold yet, and all rows after which it does not. A cause
    # also keeps the result where it held already, so the search counts those against a context.
    guard: tuple[int, np.ndarray] | None = None
    is_searched: bool = True  # otherwise it only chooses among the contexts of other targets
    min_rate: float = RATE_TOLERANCE  # the lowest reliability that is worth a rule


def refine_dataset(
    dataset: Dataset,
    results: np.ndarray,
    uncovered: np.ndarray,
    harvest: Harvest | None = None,
    proposals: Proposals | None = None,
) -> list[Rule]:
    """Return rules for the `uncovered` rows of each of `results` in `dataset`.

    The search starts from the contexts in `harvest`, and `proposals` adds candidates.
    """
    view = dataset.view
    changes, stays = select_changes(dataset, results)
    failures = dataset.select_failures(results)
    targets = []
    for index, result in enumerate(results.tolist()):
        # An outcome outside a view's cells has a positive row at every cell, so it cannot guide
        # a search. The contexts in which some cell changed are its candidates.
        is_searched = view.has_row_per_step or bool(view.has_variables[item_of(result)])
        seeds = harvest.get_seeds(result) if harvest else None
        proposed = proposals.get(result, {}) if proposals else {}
        rows = (changes[index], stays[index], uncovered[index])
        guard = (negated(result), failures[index])
        # A background rate that all actions share keeps luck out of their rules. A rare reward or
        # jump counts in an expected value.
        is_rate_needed = dataset.is_any_action or view.is_outcome[item_of(result)]
        min_rate = 0.0 if is_rate_needed else RATE_TOLERANCE
        targets.append(Target(*rows, seeds, proposed, guard, is_searched, min_rate))
    claims = [
        (context, result, cost)
        for result, contexts in zip(results.tolist(), find_contexts(dataset, targets), strict=True)
        for context, cost in contexts
    ]
    return [rule for rule in create_rules(dataset, claims) if is_general(rule)]


def find_contexts(
    dataset: Dataset, targets: Sequence[Target]
) -> list[list[tuple[Literals, float]]]:
    """Return the contexts that cover each of `targets`, with their description lengths.

    The contexts of all targets share one pool, so that results which come together get the same.
    """
    keys = [
        (target.positives.tobytes(), target.negatives.tobytes(), target.uncovered.tobytes())
        for target in targets
    ]
    distinct_targets = dict(zip(keys[::-1], targets[::-1], strict=True))
    indices: dict[Literals, int] = {(): 0}
    for target in targets:
        for context in target.proposed:
            indices.setdefault(context, len(indices))
    found = [_search_target(dataset, target) for target in reversed(distinct_targets.values())]
    for context in chain.from_iterable(found):
        indices.setdefault(context, len(indices))

    common = _find_common_literals(dataset, found)
    for target in reversed(distinct_targets.values()) if common.any() else ():
        for context in _search_target(dataset, target._replace(seeds=None), common):
            indices.setdefault(context, len(indices))

    pool = ContextPool(dataset, list(indices))
    lengths = np.array([len(context) for context in indices])
    literal_count = dataset.view.literal_count
    costs_by_length = [
        compute_description_length(n, literal_count) for n in range(max(lengths) + 1)
    ]
    default_costs = np.array(costs_by_length)[lengths]
    for context, index in indices.items() if common.any() else ():
        if common[list(context)].all():
            default_costs[index] = compute_description_length(len(context), int(common.sum()))

    def choose_cover(target: Target, costs: np.ndarray) -> list[tuple[int, float]]:
        costs = costs * _count_rows_per_step(dataset, target.uncovered)
        for context, cost in target.proposed.items():
            costs[indices[context]] = min(cost, costs[indices[context]])
        rows = (target.positives, target.negatives, target.uncovered)
        chosen = pool.choose_cover(*rows, costs, target.min_rate)
        return [(index, float(costs[index])) for index in chosen]

    covers = {key: choose_cover(target, default_costs) for key, target in distinct_targets.items()}
    use_counts = np.zeros(len(indices), np.int64)
    for cover in covers.values():
        use_counts[[index for index, _ in cover]] += 1
    # A context that one schema states already costs a further result only its index among those.
    shared_cost = math.log(max(1, int(np.count_nonzero(use_counts)))) + MIN_EVIDENCE
    for key, target in distinct_targets.items() if len(covers) > 1 else ():
        own = [index for index, _ in covers[key]]
        is_shared = use_counts > 0
        is_shared[own] = use_counts[own] > 1
        if is_shared[own].all() and pool.is_exact_cover(own, target.uncovered, target.negatives):
            continue
        costs = np.where(is_shared, np.minimum(default_costs, shared_cost), default_costs)
        cover = choose_cover(target, costs)
        # Widest first, a cover may take an accident that spans several laws of other results.
        rival = choose_cover(target, np.where(is_shared, costs, math.inf))
        if pool.is_exact_cover([index for index, _ in rival], target.uncovered, target.negatives):
            cover = min(rival, cover, key=lambda one: sum(cost + MIN_EVIDENCE for _, cost in one))
        covers[key] = cover
        use_counts[own] -= 1
        use_counts[[index for index, _ in cover]] += 1
    return [[(pool.contexts[index], cost) for index, cost in covers[key]] for key in keys]


def _count_rows_per_step(dataset: Dataset, rows: np.ndarray) -> float:
    """Return how many of `rows` one step has on average. They are not independent evidence."""
    if dataset.view.has_row_per_step:
        return 1.0
    step_rows = np.zeros(len(dataset.table.weights), np.uint64)
    np.bitwise_or.at(step_rows, dataset.words, rows)
    return float(dataset.count_steps(rows) / (np.bitwise_count(step_rows) @ dataset.table.weights))


def _find_common_literals(dataset: Dataset, found: Sequence[Sequence[Literals]]) -> np.ndarray:
    """Return a mask of the few literals that make up most of the `found` contexts, if any do.

    Where a few items cause everything, a context of those alone has a short description.
    """
    literal_count = dataset.view.literal_count
    literals = [one for contexts in found for one in {*chain.from_iterable(contexts)}]
    counts = np.bincount(item_of(np.array(literals, np.int64)), minlength=literal_count // 2)
    is_common = counts > MIN_COMMON_SHARE * len(found) + MIN_EVIDENCE
    return np.repeat(is_common & (2 * counts[is_common].sum() > counts.sum()), 2)


def _search_target(
    dataset: Dataset, target: Target, allowed: np.ndarray | None = None
) -> list[Literals]:
    if not target.is_searched:
        return []
    guard, negatives = target.guard or (None, target.negatives)
    contexts = search_conditions(
        dataset,
        target.positives,
        negatives,
        uncovered=target.uncovered,
        seeds=target.seeds,
        allowed=allowed,
    )
    # "The result did not already hold" is left out, so that results can share contexts.
    contexts = [tuple(literal for literal in context if literal != guard) for context in contexts]
    contexts = list(dict.fromkeys(filter(None, contexts)))
    if 0 < len(contexts) <= 2:
        # What one law leaves over may be a chance outcome, which needs a rate of its own.
        first = contexts[0]
        contexts += [tuple(sorted({*first, negated(one)} - {one})) for one in first]
    return [
        alternative
        for context in contexts
        for alternative in replace_denials(dataset, context, target.positives)
    ]


def replace_denials(dataset: Dataset, context: Literals, rows: np.ndarray) -> list[Literals]:
    """Return `context`, or a context for each value that it leaves a sensor if that is shorter.

    Only the values that occur in `rows` count.
    """
    categories = dataset.view.categories
    denials = defaultdict(set)
    for literal in context:
        if value_of(literal) == OFF and categories[item_of(literal)] != NO_CATEGORY:
            denials[categories[item_of(literal)]].add(literal)
    for category, literals in denials.items():
        if len(literals) < 2:
            continue
        values = literal_of(np.flatnonzero(categories == category), ON)
        counts = count_literals(dataset, dataset.select_rows([context])[0] & rows)
        values = values[counts[values] > 0].tolist()
        if len(values) <= len(literals):
            contexts = (tuple(sorted({*context, value} - literals)) for value in values)
            return [short for one in contexts for short in replace_denials(dataset, one, rows)]
    return [context]
