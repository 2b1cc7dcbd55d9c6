"""Objects that join a frame: one that a fact identifies, a constant, or each one in turn."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from clasm.base.literals import literal_of
from clasm.core.objects import EACH
from clasm.core.schema import ANY_ACTION, RELIABLE
from clasm.core.terms import Argument, Term, Variable
from clasm.data.facts import ANY_TYPE
from clasm.data.sensors import OFF, ON
from clasm.induction.constants import SAMPLE_SIZE
from clasm.induction.criterion import compute_log_likelihood_ratio, is_significant
from clasm.induction.dataset import Dataset
from clasm.induction.layers import Layer
from clasm.induction.object_views import NO_OBJECT, Facts, Frame, generate_variables
from clasm.induction.residuals import Residuals
from clasm.induction.table import WORD_SIZE

BLANK = ""  # in a reference's fact, the argument that it identifies
Position = tuple[Layer, int]


class Reference(NamedTuple):
    """A fact with a blank that at most one object fills in each row of a frame."""

    fact: Term
    kind: str
    objects: np.ndarray  # for each row
    items: np.ndarray  # the fact's item in each row that has an object


def extend_frame(frame: Frame, residuals: Residuals) -> Frame:
    """Return `frame` with the objects whose facts its action changes, and its constants."""
    while (outside := _find_outside_changes(frame, residuals)).any():
        candidates = [_add_reference(frame, reference) for reference in list_references(frame)]
        if not frame.facts.signature.name:  # a signature has named its constants
            for counts in _count_outside_objects(frame, outside).values():
                constant, count = counts.most_common(1)[0]
                if count >= RELIABLE * counts.total():
                    candidates.append(_add_constant(frame, constant, ANY_TYPE))
        gains = [_count_explained(candidate, outside, len(candidates)) for candidate in candidates]
        if not any(gains):
            break
        frame = candidates[int(np.argmax(gains))]
    return frame if frame.facts.signature.name else _add_required_constants(frame)


def add_all_references(frame: Frame) -> Frame:
    """Return `frame` with every object that a fact identifies, since it may decide an outcome."""
    for reference in list(list_references(frame)):
        frame = _add_reference(frame, reference)
    return frame


def quantify_frame(frame: Frame, residuals: Residuals) -> Frame | None:
    """Return `frame` with a row for each further object, if `residuals` concern several."""
    facts = frame.facts
    counts = _count_outside_objects(frame, _find_outside_changes(frame, residuals))
    positions = [position for position, objects in counts.items() if len(objects) > 1]
    if not positions or EACH in frame.slots:
        return None
    objects = set().union(*(facts.position_objects[layer][index] for layer, index in positions))
    kinds = {facts.get_type(*position) for position in positions}
    kind = kinds.pop() if len(kinds) == 1 else ANY_TYPE
    return frame.quantify(EACH, kind, np.array(sorted(objects)))


def create_any_action_dataset(facts: Facts) -> Dataset | None:
    """Return the rows of every action, once for each object that has facts of its own."""
    unary = [positions[0] for positions in facts.position_objects.values() if len(positions) == 1]
    if not unary or facts.is_declared:
        return None
    objects = np.array(sorted(set().union(*unary)))
    first_row = Frame(facts, Term(ANY_ACTION), {}, np.zeros(1, int), np.zeros((1, 0), int))
    view = first_row.quantify(Variable("x"), ANY_TYPE, objects).view
    return Dataset.from_action(view, ANY_ACTION)


def list_references(frame: Frame) -> Iterator[Reference]:
    """Yield the facts that identify an object which no slot of `frame` holds already."""
    facts = frame.facts
    table = facts.table
    slots = list(frame.slots)
    states = table.experience.before[table.steps[frame.rows]]
    for predicate in facts.predicates:
        layer = predicate.layer
        if predicate.value is not None:
            continue
        rows, members = np.nonzero(states[:, facts.items[predicate]] == ON)
        true_facts = facts.members[layer][members]
        fitting = frame.list_fitting_slots(layer)
        for blank in range(len(fitting)):
            others = np.delete(true_facts, blank, axis=1)
            for indices in product(*fitting[:blank], *fitting[blank + 1 :]):
                matches = np.flatnonzero((frame.objects[:, indices][rows] == others).all(axis=1))
                if not len(matches) or not np.diff(rows[matches]).all():
                    continue
                filled = rows[matches]
                found = true_facts[matches, blank]
                if (frame.objects[filled] == found[:, None]).all(axis=0).any():
                    continue
                objects, items = np.full((2, len(states)), NO_OBJECT)
                objects[filled] = found
                items[filled] = facts.items[predicate][members[matches]]
                arguments: list[Argument] = [slots[index] for index in indices]
                arguments.insert(blank, BLANK)
                kind = facts.get_type(layer, blank)
                yield Reference(layer.make_term(arguments), kind, objects, items)


def _add_reference(frame: Frame, reference: Reference) -> Frame:
    slot = next(variable for variable in generate_variables() if variable not in frame.slots)
    arguments = tuple(slot if one == BLANK else one for one in reference.fact.arguments)
    references = frame.references | {slot: Term(reference.fact.name, arguments)}
    return replace(frame.add_slot(slot, reference.kind, reference.objects), references=references)


def _add_constant(frame: Frame, constant: int, kind: str) -> Frame:
    return frame.add_slot(frame.facts.objects[constant], kind, np.full(len(frame.rows), constant))


def _add_required_constants(frame: Frame) -> Frame:
    """Add each object that a fact named whenever the action had an effect: `at(?x,kitchen)`."""
    experience = frame.facts.table.experience
    steps = frame.facts.table.steps[frame.rows]
    is_effective = (experience.before[steps] + experience.after[steps] == OFF + ON).any(axis=1)
    episodes = np.cumsum(experience.starts)
    references = list(list_references(frame)) if is_effective.any() else []
    for reference in references:
        objects = reference.objects[is_effective]
        constant = int(objects[0])
        if constant == NO_OBJECT or (objects != constant).any():
            continue
        surprise = 0.0
        for item in np.unique(reference.items[is_effective]).tolist():
            on_counts = np.bincount(episodes, experience.before[:, item] == ON)
            rates = on_counts / np.maximum(1, np.bincount(episodes))
            surprise -= np.log(
                rates[episodes[steps[is_effective & (reference.items == item)]]]
            ).sum()
        # Consecutive steps are alike and an expert has habits, so the evidence counts a third.
        if frame.facts.objects[constant] not in frame.slots and is_significant(
            surprise / 3, math.log(len(references)) / 3
        ):
            frame = _add_constant(frame, constant, reference.kind)
    return frame


def _sample_rows(frame: Frame) -> slice:
    return slice(None, None, max(1, len(frame.rows) // SAMPLE_SIZE))


def _find_outside_changes(frame: Frame, residuals: Residuals) -> np.ndarray:
    """Return sampled rows x items: the `residuals` among the facts that `frame` does not hold."""
    rows = frame.rows[_sample_rows(frame)]
    is_member = np.append(frame.facts.is_member, [False, False])
    items = np.flatnonzero(is_member & residuals.bits.any(axis=0).reshape(-1, 2).any(axis=1))
    bits = residuals.bits[:, literal_of(items, OFF)] | residuals.bits[:, literal_of(items, ON)]
    changes = np.zeros((len(rows), len(is_member)), bool)
    changes[:, items] = bits[rows // WORD_SIZE] >> (rows % WORD_SIZE).astype(np.uint64)[:, None] & 1
    np.put_along_axis(changes, _get_row_items(frame), False, axis=1)
    return changes


def _get_row_items(frame: Frame) -> np.ndarray:
    return np.asarray(frame.view.items[frame.bindings[1][_sample_rows(frame)]])


def _count_explained(frame: Frame, outside: np.ndarray, candidate_count: int) -> int:
    """Return how many `outside` changes `frame` holds, if one atom has them significantly often."""
    counts = np.take_along_axis(outside, _get_row_items(frame), axis=1).sum(axis=0)
    best = int(counts.max(initial=0))
    other_changes = int(outside.sum()) - best
    other_stays = outside.size - len(outside) - other_changes
    gain = compute_log_likelihood_ratio(best, len(outside) - best, other_changes, other_stays)
    is_typical = 2 * best >= np.count_nonzero(outside.any(axis=1))
    if is_typical and is_significant(gain, math.log(candidate_count * len(counts))):
        return int(counts.sum())
    return 0


def _count_outside_objects(frame: Frame, outside: np.ndarray) -> dict[Position, Counter[int]]:
    """Return how often each object outside `frame` is in the facts that change, by its position."""
    facts = frame.facts
    objects = frame.objects[_sample_rows(frame)]
    counts = defaultdict[Position, Counter[int]](Counter)
    for predicate in facts.predicates:
        rows, members = np.nonzero(outside[:, facts.items[predicate]])
        for index, changed in enumerate(facts.members[predicate.layer][members].T):
            is_outside = (objects[rows] != changed[:, None]).all(axis=1)
            if is_outside.any():
                counts[predicate.layer, index].update(changed[is_outside].tolist())
    return counts
