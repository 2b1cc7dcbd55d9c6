"""Negative conditions from a log of legal moves: facts under which an action was never chosen.

Most facts are false in all of an action's steps, and mean nothing by it. One forbids the action
only if it was often true of other objects, or at other times, that met its other conditions.
"""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from clasm.base.literals import item_of, literal_of, negated, value_of
from clasm.core.grounding import matches
from clasm.core.objects import of_their_kinds, twins_in, typed_candidates, types_of
from clasm.core.terms import Argument, Conditions, Term, Variable
from clasm.data.sensors import ON
from clasm.induction.constants import SAMPLED_STATE_COUNT
from clasm.induction.criterion import MIN_EVIDENCE, compute_log_likelihood_ratio, is_significant
from clasm.induction.dataset import Dataset
from clasm.induction.object_views import NO_OBJECT, Frame
from clasm.induction.search import count_literals, search_conditions
from clasm.induction.table import Segments, group_rows

NEGATION_REQUIREMENTS = {"negative-preconditions", "adl"}


def find_negative_preconditions(
    frame: Frame, context: Conditions, result: Conditions, tolerance: float
) -> Conditions:
    """Return the denials that an operator lacks, if it never failed in `frame`.

    `context` and `result` are the operator's, and `tolerance` is the share of wrong readings.
    """
    facts = frame.facts
    is_declared = not NEGATION_REQUIREMENTS.isdisjoint(facts.signature.requirements)
    if facts.signature.name and not is_declared:
        return ()
    rows, objects = _sample_alternatives(frame, context)
    if not len(rows):
        return ()
    both = replace(
        frame, rows=np.append(frame.rows, rows), objects=np.vstack([frame.objects, objects])
    )
    view = both.view
    bindings = both.bindings[1]
    taken = group_rows(frame.rows, bindings[: len(frame.rows)])
    passed = group_rows(rows, bindings[len(frame.rows) :])
    segments = Segments(*map(np.concatenate, zip(taken, passed, strict=True)))
    dataset = Dataset.from_segments(view, "", segments)
    is_taken = np.arange(len(dataset.masks)) < len(taken.masks)
    dataset = replace(dataset, weights=np.where(is_taken, dataset.weights, 1))
    negatives = dataset.masks * is_taken
    positives = dataset.masks * ~is_taken

    counts = count_literals(dataset, negatives)
    literals = np.arange(view.literal_count)
    allowed = (value_of(literals) == ON) & (counts <= tolerance * counts[negated(literals)] / 2)
    allowed &= view.has_variables[item_of(literals)]
    # Doing what is done already harms no plan, so only a signature's word forbids it.
    added = set() if is_declared else {one for one in result if one.on}
    has_shared_slots = any(twins_in(binding) for binding in frame.bindings[0].tolist())
    added_families = {one.term.name for one in added} if has_shared_slots else set()
    for atom, condition in enumerate(view.conditions[1::2]):
        if condition in added or condition.term.name in added_families:
            allowed[literal_of(atom, ON)] = False
    if not allowed.any():
        return ()

    denials = []
    taken_count = int(dataset.count_steps(negatives))
    for region in search_conditions(dataset, positives, negatives, allowed=allowed, max_length=1):
        inside = dataset.select_rows([region])[0] & positives
        inside_count, outside_count = dataset.count_steps(np.array([inside, positives & ~inside]))
        gain = compute_log_likelihood_ratio(inside_count, outside_count, 0, taken_count)
        # An expert passes over legal moves too, so the margin is doubled.
        if region and is_significant(gain, math.log(allowed.sum()) + MIN_EVIDENCE):
            denials.append(view.conditions[negated(region[0])])
            positives = positives & ~inside
    return tuple(denials)


def _sample_alternatives(frame: Frame, context: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """Return some rows of the table, each with random objects for `frame` that meet `context`."""
    facts = frame.facts
    table = facts.table
    vocabulary = table.vocabulary
    rng = np.random.default_rng(0)
    terms = [one.term for one in context if one.on and one.value is None and one.term.arguments]
    ground_items = [
        vocabulary.place(one.item) for one in context if one.on and not one.term.arguments
    ]
    mentioned = {argument for term in terms for argument in term.arguments}
    parameter_count = len(frame.action.arguments)
    bindings = frame.bindings[0][:, :parameter_count]
    free_slots = {
        Term("", (slot,)): {facts.objects[one] for one in column.tolist()}
        for slot, column in zip(frame.action.arguments, bindings.T, strict=True)
        if slot not in mentioned
    }
    repeats = set().union(*map(twins_in, bindings.tolist()))
    types = typed_candidates(facts.signature, types_of(facts.signature, vocabulary.members))
    type_constraints = of_their_kinds(frame.action, types) if types else []
    item_facts = {
        item: (predicate.layer.family.name, location)
        for predicate in facts.predicates
        if predicate.value is None
        for location, item in predicate.items.items()
    }

    rows = []
    objects = []
    for step in rng.permutation(len(table.experience))[:SAMPLED_STATE_COUNT].tolist():
        state = table.experience.before[step]
        if any(item < len(state) and state[item] != ON for item in ground_items):
            continue
        true_facts = defaultdict(set)
        present = set[Argument]()
        for item in np.flatnonzero(state == ON).tolist():
            if item in item_facts:
                family, location = item_facts[item]
                true_facts[family].add(location)
                present.update(location)
        constraints: list = [(term, true_facts[term.name]) for term in terms]
        for slot, candidates in free_slots.items():
            constraints.append((slot, {(one,) for one in candidates & present}))
        choices = []
        for binding in matches(constraints + type_constraints):
            names = (binding.get(s.name) if isinstance(s, Variable) else s for s in frame.slots)
            ids = [NO_OBJECT if name is None else facts.ids[name] for name in names]
            if twins_in(ids[:parameter_count]) <= repeats:
                choices.append(ids)
        if choices and table.step_rows[step] not in rows:
            rows.append(table.step_rows[step])
            objects.append(sorted(choices)[rng.integers(len(choices))])
    return np.array(rows, np.int64), np.array(objects, np.int64).reshape(
        len(rows), len(frame.slots)
    )
