"""Conditions that a schema probably needs, though no failure has shown it yet."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clasm.base.literals import item_of, literal_of, negated, value_of
from clasm.core.schema import ANY_ACTION, RELIABLE
from clasm.core.terms import Condition, has_variables
from clasm.data.sensors import ON
from clasm.induction.constants import WELL_SUPPORTED_COUNT
from clasm.induction.dataset import Dataset, Literals
from clasm.induction.merging import Draft
from clasm.induction.refinement import Proposals
from clasm.induction.search import count_literals


def find_invariant_facts(dataset: Dataset, rows: np.ndarray, tolerance: float) -> Literals:
    """Return the atoms that are On in all `rows`, but for the share `tolerance` of them.

    A sensor outside the families that never varies is no condition, unless the log declares it.
    """
    view = dataset.view
    table = view.table
    counts = count_literals(dataset, rows)
    literals = literal_of(np.arange(len(view.atoms)), ON)
    is_invariant = counts[negated(literals)] <= tolerance * counts[literals]
    is_invariant &= (counts[literals] > 0) & ~view.is_outcome
    is_invariant &= (view.items[np.unique(dataset.bindings[rows != 0])] != table.absent_item).all(0)
    if not table.vocabulary.signature:
        is_invariant &= view.has_variables | (table.literal_rates[view.literals[0, literals]] < 1)
    return tuple(literals[is_invariant].tolist())


def propose_operator_contexts(
    dataset: Dataset, results: np.ndarray, rows: np.ndarray, tolerance: float
) -> Proposals:
    """Return, for each of `results`, the facts that held in all its `rows` as a cheap context.

    Most actions on objects are operators, so this stands in for a search with too few successes.
    """
    invariant = set(find_invariant_facts(dataset, dataset.masks, tolerance))
    proposals = {}
    for result, changes in zip(results.tolist(), rows, strict=True):
        facts = set(find_invariant_facts(dataset, changes, tolerance)) - invariant
        facts.discard(negated(result))
        if facts and dataset.count_steps(changes) < WELL_SUPPORTED_COUNT:
            proposals[result] = {tuple(sorted(facts)): float(len(facts))}
    return proposals


def add_invariant_facts(drafts: Sequence[Draft], tolerance: float) -> list[Draft]:
    """Return the `drafts` of one verb with the facts that held whenever it was taken.

    That is all that a log of legal moves can tell.
    """
    dataset = drafts[0].dataset
    invariant = find_invariant_facts(dataset, dataset.masks, tolerance)
    facts = _drop_symmetric_facts(dataset, invariant, tolerance)
    return [replace(draft, context=tuple(sorted({*draft.context, *facts}))) for draft in drafts]


def add_references(draft: Draft) -> Draft:
    """Return `draft` with the facts that identify the objects which it speaks of."""
    references = draft.dataset.view.references
    atoms = map(item_of, draft.context + draft.results)
    facts = {literal for atom in atoms for literal in references.get(atom, ())}
    return replace(draft, context=tuple(sorted(facts.union(draft.context)))) if facts else draft


def add_shared_conditions(drafts: Sequence[Draft]) -> list[Draft]:
    """Return one dataset's `drafts`, each with what most of its siblings need if it always had it.

    Siblings are the reliable drafts for one sensor, or for any of the binary sensors.
    """
    dataset = drafts[0].dataset
    siblings = defaultdict(list)
    for index, draft in enumerate(drafts):
        if draft.reliability >= RELIABLE:
            siblings[dataset.view.categories[item_of(draft.results[0])]].append(index)
    extended = list(drafts)
    for indices in siblings.values():
        counts = Counter(literal for index in indices for literal in drafts[index].context)
        shared = [one for one, count in counts.items() if count > max(1, len(indices) / 2)]
        if not shared:
            continue
        active = dataset.select_rows([drafts[index].context for index in indices])
        for literal, holds in zip(
            shared, dataset.select_rows([(one,) for one in shared]), strict=True
        ):
            for position in np.flatnonzero(~(active & ~holds).any(axis=1)):
                draft = extended[indices[position]]
                context = tuple(sorted({*draft.context, literal}))
                extended[indices[position]] = replace(draft, context=context)
    return extended


def add_consumed_conditions(drafts: Sequence[Draft]) -> list[Draft]:
    """Return one dataset's `drafts`, the rarely seen ones with what each success used up."""
    dataset = drafts[0].dataset
    table = dataset.table
    active = dataset.select_rows([draft.context for draft in drafts])
    results = [draft.results for draft in drafts]
    changes = active & dataset.select_rows(results, table.after) & ~dataset.select_rows(results)
    counts = dataset.count_steps(changes)
    is_verb = has_variables(dataset.action)
    all_rows = dataset if is_verb else Dataset.from_action(dataset.view, ANY_ACTION)
    falls = literal_of(np.arange(len(dataset.view.atoms)), 1 - ON)
    falls = falls[~dataset.view.is_outcome]
    fallen = dataset.select_rows(falls[:, None], table.changes)
    extended = list(drafts)
    for index in np.flatnonzero((counts > 0) & (counts < WELL_SUPPORTED_COUNT)).tolist():
        draft = drafts[index]
        if draft.reliability > 0.5:
            segments = np.flatnonzero(changes[index])
            is_consumed = ~(changes[index, segments] & ~fallen[:, segments]).any(axis=1)
            consumed = negated(falls[is_consumed]).tolist()
            extended[index] = _add_narrowing_conditions(draft, consumed, all_rows)
    return extended


def _add_narrowing_conditions(draft: Draft, consumed: list[int], dataset: Dataset) -> Draft:
    """Return `draft` with as many of `consumed` as narrow it among the rows of `dataset`."""
    if not consumed or {*consumed} <= {*draft.context}:
        return draft
    context = set(draft.context)
    active, held, *holds = dataset.select_rows([draft.context, draft.results, *zip(consumed)])
    rows = active & ~held
    while True:
        counts = dataset.count_steps(holds & rows)
        if counts.min() == dataset.count_steps(rows):
            break
        context.add(consumed[counts.argmin()])
        rows = rows & holds[counts.argmin()]
    # An operator's few deletions are all kept. Of many, the log cannot tell which matter.
    if len(draft.results) > 1 and len(consumed) <= 4:
        context.update(literal for literal in consumed if negated(literal) in draft.results)
    return replace(draft, context=tuple(sorted(context)))


def _drop_symmetric_facts(dataset: Dataset, facts: Literals, tolerance: float) -> list[int]:
    """Return `facts` without such as `road(?y,?x)` beside `road(?x,?y)`, if all go both ways."""
    table = dataset.table
    vocabulary = table.vocabulary
    terms = set()
    kept = []
    for literal in facts:
        condition = dataset.view.conditions[literal]
        term = condition.term
        if condition.value is None and (term.name, term.arguments[::-1]) in terms:
            members = vocabulary.members[term.name]
            false = literal_of(table.false_item, value_of(literal))
            literals = {
                arguments: vocabulary.literal[Condition(name, True)]
                for arguments, name in members.items()
            }
            holds = table.before[:, list(literals.values())]
            mirrors = table.before[:, [literals.get(one[::-1], false) for one in literals]]
            one_way_count = np.bitwise_count(holds & ~mirrors).sum()
            if one_way_count <= 2 * tolerance * np.bitwise_count(holds).sum():
                continue
        terms.add(term)
        kept.append(literal)
    return kept
