"""Effects on a whole layer: it is cleared, or each member copies another.

Whether an effect applied is a label of the step, and the ground view finds its conditions.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from clasm.base.bits import pack
from clasm.base.literals import literal_of, negated
from clasm.core.schema import ANY_ACTION, RELIABLE
from clasm.core.terms import Phrase, Variable
from clasm.data.sensors import OFF, ON
from clasm.induction.constants import MIN_COPIED_MEMBER_COUNT
from clasm.induction.criterion import (
    compute_log_likelihood_ratio,
    is_significant,
)
from clasm.induction.dataset import Dataset, View
from clasm.induction.grid_views import AXES, Grid, make_variables
from clasm.induction.layers import Layer, create_view
from clasm.induction.refinement import Target, find_contexts
from clasm.induction.residuals import Residuals
from clasm.induction.rules import Rule, create_rules
from clasm.induction.table import WORD_SIZE, unpack_masks

COPY = " copy"  # after a grid's name, the frame of its copies


class LayerEffect(NamedTuple):
    """Each member of `target` takes the value of `source` at `arguments`, or Off without one."""

    grid: Grid
    target: Layer
    source: Layer | None
    arguments: tuple[Variable, ...]

    @property
    def is_shift(self) -> bool:
        return self.arguments != make_variables(self.grid.origin)

    def find_source_cells(self) -> np.ndarray:
        """Return, for each cell, the index of the cell that it copies, or -1."""
        cells = self.grid.cells
        columns = [one.sign * cells[:, AXES.index(one.name)] + one.offset for one in self.arguments]
        return self.grid.find_cells(np.stack(columns, axis=1))


def learn_layer_effects(
    grids: list[Grid], ground_view: View, residuals: Residuals, map_function: Callable
) -> list[Rule]:
    """Return rules for the effects on the layers of `grids` that have `residuals`."""
    actions = ground_view.table.vocabulary.primitive_actions if grids else ()

    def propose_effects(action: str) -> list[LayerEffect]:
        dataset = Dataset.from_action(ground_view, action)
        return [effect for grid in grids for effect in _propose_effects(grid, dataset, residuals)]

    effects = dict(zip(actions, map_function(propose_effects, actions), strict=True))
    if len(actions) > 1:
        shared = [one for one in effects[actions[0]] if all(one in effects[a] for a in actions)]
        shared = [effect for effect in shared if effect.is_shift]
        effects = {a: [one for one in effects[a] if one not in shared] for a in actions}
        effects[ANY_ACTION] = effects.get(ANY_ACTION, []) + shared
    effects = {action: proposed for action, proposed in effects.items() if proposed}
    views = {
        (effect.grid, effect.arguments): effect
        for proposed in effects.values()
        for effect in proposed
    }
    effect_views = {key: _create_view(effect) for key, effect in views.items()}

    def learn_action(action: str) -> list[Rule]:
        dataset = Dataset.from_action(ground_view, action)
        return _learn_rules(dataset, effects[action], effect_views)

    return [rule for rules in map_function(learn_action, effects) for rule in rules]


def _propose_effects(grid: Grid, dataset: Dataset, residuals: Residuals) -> Iterator[LayerEffect]:
    """Yield the effects that may explain the layers in which several members change at once."""
    origin = make_variables(grid.origin)
    for layer in grid.layers:
        if layer.kinds == {"number"}:
            continue
        changes = residuals.bits[dataset.words[:, None, None], _get_literals(grid, layer)]
        changes = np.bitwise_or.reduce(changes, axis=1).T & dataset.masks
        change_count = dataset.count_steps(changes).sum()
        step_count = dataset.count_steps(np.bitwise_or.reduce(changes))
        if not step_count or change_count < MIN_COPIED_MEMBER_COUNT * step_count:
            continue
        if arguments := _find_index_map(grid, layer, dataset, changes):
            yield LayerEffect(grid, layer, layer, arguments)
        if layer.kinds == {"binary"}:
            yield LayerEffect(grid, layer, None, origin)
        for source in grid.layers:
            is_alike = layer.kinds == {"binary"} or source.values == layer.values
            if source is not layer and source.kinds == layer.kinds and is_alike:
                yield LayerEffect(grid, layer, source, origin)


def _get_literals(grid: Grid, layer: Layer) -> np.ndarray:
    """Return values x cells: the literal for each value of each member of `layer`."""
    items = grid.items[[predicate.layer is layer for predicate in grid.predicates]]
    if layer.kinds == {"binary"}:
        return np.vstack([literal_of(items, OFF), literal_of(items, ON)])
    return np.asarray(literal_of(items, ON))


def _find_index_map(
    grid: Grid, layer: Layer, dataset: Dataset, changes: np.ndarray
) -> tuple[Variable, ...] | None:
    """Return the shift, turn or mirror image that best predicts `changes` (cells x segments).

    A copy holds everywhere, so a few words of rows and the most active cells suffice to find it.
    """
    table = grid.table
    rows = np.bitwise_or.reduce(changes)
    segments = np.argsort(-np.bitwise_count(rows).astype(int), kind="stable")[:8]
    targets = np.argsort(-np.bitwise_count(changes).sum(axis=1, dtype=int), kind="stable")
    targets = targets[:WORD_SIZE]
    literals = _get_literals(grid, layer)
    words = dataset.words[segments, None, None]

    def unpack_values(bits: np.ndarray) -> np.ndarray:
        """Return cells x (rows and values), from `bits` of segments x values x cells."""
        values = unpack_masks(bits & rows[segments, None, None]).transpose(2, 0, 1, 3)
        return values.reshape(len(values), -1).astype(np.float32)

    sources = unpack_values(table.before[words, literals])
    is_open = table.before[words, negated(literals[:, targets])]
    arrivals = unpack_values(is_open & table.after[words, literals[:, targets]])
    stays = unpack_values(is_open & table.after[words, negated(literals[:, targets])])
    successes = (arrivals @ sources.T).ravel()
    failures = (stays @ sources.T).ravel()
    all_arrivals = np.repeat(arrivals.sum(axis=1), len(sources))
    all_stays = np.repeat(stays.sum(axis=1), len(sources))

    best = None
    best_margin = 0.0
    axis_count = len(grid.origin)
    for axes, signs in product(
        permutations(range(axis_count)), product((1, -1), repeat=axis_count)
    ):
        offsets = grid.cells - (grid.cells[targets][:, axes] * signs)[:, None]
        offsets = offsets.reshape(-1, axis_count)
        low = offsets.min(axis=0)
        shape = offsets.max(axis=0) - low + 1
        keys = np.ravel_multi_index(tuple((offsets - low).T), shape)
        counts = [np.bincount(keys, one) for one in (successes, failures, all_arrivals, all_stays)]
        key = int((counts[0] - counts[1]).argmax())
        right, wrong, arrival_count, stay_count = (int(one[key]) for one in counts)
        missed = arrival_count - right
        gain = compute_log_likelihood_ratio(right, wrong, missed, stay_count - wrong)
        # Occlusion hides some changes, so twice as many right as wrong will do.
        is_copy = right > 2 * max(wrong, missed)
        is_copy &= is_significant(gain, math.log(len(keys)))
        if is_copy and right - wrong > best_margin:
            best_margin = right - wrong
            offset = (np.array(np.unravel_index(key, shape)) + low).tolist()
            best = tuple(map(Variable, (AXES[axis] for axis in axes), offset, signs, strict=True))
    return best


def _label_steps(effect: LayerEffect, dataset: Dataset) -> Target | None:
    """Return the rows in which `effect` applied and did not, unless it changes too little."""
    table = dataset.table
    words = dataset.words[:, None, None]
    literals = _get_literals(effect.grid, effect.target)
    if effect.source is None:
        literals = literals[:1]
        predicted = np.broadcast_to(dataset.masks[:, None, None], (len(words), *literals.shape))
    else:
        cells = effect.find_source_cells()
        literals = literals[:, cells >= 0]
        sources = _get_literals(effect.grid, effect.source)[:, cells[cells >= 0]]
        predicted = table.before[words, sources] & dataset.masks[:, None, None]
    right = np.bitwise_or.reduce(predicted & table.changes[words, literals], axis=1)
    wrong = predicted & table.after[words, negated(literals)]
    if effect.is_shift:
        # Occlusion hides some changes, so most of those that it predicts will do.
        wrong = np.bitwise_or.reduce(wrong & table.before[words, negated(literals)], axis=1)
        right_counts, wrong_counts = (unpack_masks(rows).sum(axis=1) for rows in (right, wrong))
        failures = pack((wrong_counts >= right_counts) & (wrong_counts > 0))[:, 0]
    else:
        failures = np.bitwise_or.reduce(wrong, axis=(1, 2))
    successes = np.bitwise_or.reduce(right, axis=1) & ~failures
    step_count = dataset.count_steps(successes)
    change_count = dataset.count_steps(right.T & successes).sum()
    if not step_count or change_count < MIN_COPIED_MEMBER_COUNT * step_count:
        return None
    # If the source is nearly always blank, the layer is cleared, which is the simpler claim.
    if effect.source and not effect.is_shift and effect.target.kinds == {"binary"}:
        arrivals = np.bitwise_or.reduce((predicted & table.changes[words, literals])[:, ON], axis=1)
        if dataset.count_steps(successes & arrivals) < (1 - RELIABLE) * step_count:
            return None
    return Target(successes, failures, successes)


def _create_view(effect: LayerEffect) -> View:
    """Return the view of each cell and its source, and then of every ground item."""
    grid = effect.grid
    locations = [make_variables(grid.origin), effect.arguments]
    atoms = [
        (p.make_phrase(location), p, location) for location in locations for p in grid.predicates
    ]
    cells = (np.arange(len(grid.cells)), effect.find_source_cells())
    ground_items = np.arange(len(grid.table.vocabulary.items))
    return create_view(
        grid.table,
        grid.name + COPY,
        atoms,
        np.hstack([grid.get_items(indices) for indices in cells]),
        ground_items,
        is_target=np.zeros(len(atoms) + len(ground_items), bool),
        has_row_per_step=False,
    )


def _learn_rules(
    ground_dataset: Dataset, effects: list[LayerEffect], views: dict[tuple, View]
) -> list[Rule]:
    """Return a rule for each context and value of those `effects` that apply reliably enough."""
    labels = {effect: _label_steps(effect, ground_dataset) for effect in effects}
    targets = {effect: target for effect, target in labels.items() if target}
    claims = defaultdict(list)
    covers = find_contexts(ground_dataset, list(targets.values()))
    for (effect, target), contexts in zip(targets.items(), covers, strict=True):
        grid = effect.grid
        predicate_count = len(grid.predicates)
        phrase = None
        if effect.source:
            term = effect.target.make_term(make_variables(grid.origin))
            phrase = Phrase.of(term, effect.source.make_term(effect.arguments))
        active = ground_dataset.select_rows([context for context, _ in contexts])
        successes = ground_dataset.count_steps(active & target.positives)
        failures = ground_dataset.count_steps(active & target.negatives)
        min_rate = 0.5 if effect.is_shift else RELIABLE
        is_likely = successes > min_rate * (successes + failures)
        for index in np.flatnonzero(is_likely):
            ground_context, cost = contexts[index]
            context = tuple(literal_of(2 * predicate_count, literal) for literal in ground_context)
            for conditions, result in _list_variants(effect):
                claim = (conditions + context, result, cost)
                claims[grid, effect.arguments].append((claim, phrase))

    rules = []
    for key, pairs in claims.items():
        dataset = Dataset.from_action(views[key], ground_dataset.action)
        counted = create_rules(dataset, [claim for claim, _ in pairs])
        for rule, (_, phrase) in zip(counted, pairs, strict=True):
            if rule.trial_count:
                rules.append(replace(rule, copy=phrase))
    return rules


def _list_variants(effect: LayerEffect) -> list[tuple[tuple[int, ...], int]]:
    """Return, for each value of `effect`, the condition on its source and its result."""
    predicates = effect.grid.predicates
    targets = [index for index, one in enumerate(predicates) if one.layer is effect.target]
    if effect.source is None:
        return [((), literal_of(targets[0], OFF))]
    sources = [index for index, one in enumerate(predicates) if one.layer is effect.source]
    return [
        ((literal_of(len(predicates) + source, value),), literal_of(target, value))
        for source, target in zip(sources, targets, strict=True)
        for value in ((OFF, ON) if effect.target.kinds == {"binary"} else (ON,))
    ]
