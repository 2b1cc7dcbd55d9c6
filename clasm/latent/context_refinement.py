"""Conditions on the transitions of a hidden state, which show in no outcome until later.

A key in hand decides whether turning it unlocks a door, and the door is tried long after. The
posterior of each step's transition ranks the splits, and a refit of the HMM decides on the best.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clasm.data.effects import Comparison
from clasm.data.sensors import OFF, ON
from clasm.induction.criterion import compute_table_gain, is_significant
from clasm.latent.constants import (
    CUT_COUNT,
    MERGE_CANDIDATE_COUNT,
    REFIT_PASS_COUNT,
    SMALL_STATE_COUNT,
    SMOOTHING,
)
from clasm.latent.hmm import MIN_PROBABILITY, InputOutputHMM
from clasm.latent.state_reduction import reduce_states
from clasm.latent.targets import Feature, PredictionTarget, Situation


class FittedHMM(NamedTuple):
    """An HMM, and the target whose situations are its input."""

    target: PredictionTarget
    hmm: InputOutputHMM


def find_condition_items(target: PredictionTarget) -> np.ndarray:
    """Return the primitive items of other sensors than those of `target` that vary."""
    residuals = target.residuals
    items = residuals.varying_items[residuals.varying_items < len(residuals.item_sensors)]
    return np.asarray(items[~np.isin(residuals.item_sensors[items], target.sensors)])


def add_conditions(fitted: FittedHMM, max_split_count: int, rng: np.random.Generator) -> FittedHMM:
    """Return `fitted` with up to `max_split_count` further splits that lower its cost."""
    items = find_condition_items(fitted.target)
    feature_count = len(items) + CUT_COUNT * len(fitted.target.residuals.numbers)
    for _ in range(max_split_count if feature_count else 0):
        target, hmm = fitted
        if hmm.is_exact or not 1 < hmm.state_count <= SMALL_STATE_COUNT:
            break
        for index, feature in _rank_splits(fitted, items)[:MERGE_CANDIDATE_COUNT]:
            split_target = target.split_situations({index: feature})
            candidate = _refit_hmm(
                split_target, hmm.smooth_transitions(SMOOTHING), REFIT_PASS_COUNT
            )
            description_length = math.log(feature_count * len(target.situations))
            if is_significant(hmm.cost - candidate.hmm.cost, description_length):
                if isinstance(feature, Comparison):
                    candidate = _tune_threshold(target, index, feature, candidate)
                # States that only stood in for the feature can now be merged.
                fitted = FittedHMM(candidate.target, reduce_states(candidate.hmm, rng))
                break
        else:
            break
    return fitted


def remove_conditions(fitted: FittedHMM) -> FittedHMM:
    """Return `fitted` without the splits that its states have made redundant."""
    index = 0
    while index + 1 < len(fitted.target.situations) and fitted.hmm.state_count <= SMALL_STATE_COUNT:
        situations = fitted.target.situations
        action, context = situations[index]
        parent = Situation(action, context[:-1])
        if context and parent.split(context[-1][0]) == list(situations[index : index + 2]):
            merged = (*situations[:index], parent, *situations[index + 2 :])
            candidate = _refit_hmm(replace(fitted.target, situations=merged), fitted.hmm, 3)
            if not is_significant(candidate.hmm.cost - fitted.hmm.cost, 0.0):
                fitted = candidate
                index = max(0, index - 1)
                continue
        index += 1
    return fitted


def _refit_hmm(target: PredictionTarget, hmm: InputOutputHMM, pass_count: int) -> FittedHMM:
    """Return `hmm` on `target` after up to `pass_count` passes of EM."""
    hmm = hmm.transfer_counts(target.sequence).run_em()
    for _ in range(pass_count - 1):
        previous_loss = hmm.loss
        hmm = hmm.run_em()
        if previous_loss - hmm.loss < 0.01:
            break
    return FittedHMM(target, hmm)


def _rank_splits(fitted: FittedHMM, items: np.ndarray) -> list[tuple[int, Feature]]:
    """Return each situation with its best feature, in the order of the gain in expected counts."""
    target, hmm = fitted
    residuals = target.residuals
    # EM may have ruled out the very transition that a split would allow. So each step's own
    # transition gets a flat prior, and the messages from the other steps a little doubt.
    table = hmm.smooth_transitions(1.0).compute_probabilities()
    forward, backward, _ = hmm.smooth_transitions(SMOOTHING).compute_messages()[1]
    ranked: list[tuple[float, int, Feature]] = []
    for index in range(len(target.situations)):
        steps = np.flatnonzero(target.situation_indices == index)
        if not len(steps):
            continue
        features: list[Feature] = items.tolist()
        rows = [residuals.primitive_values[0].take(steps, axis=1)[items]]
        for name, readings in residuals.numbers.items():
            for edge in _compute_quantiles(readings[steps]):
                features.append(Comparison(name, "<", edge))
                rows.append(target.get_values(features[-1])[None, steps])
        if not features:
            continue
        values = np.vstack(rows)
        symbols = hmm.sequence.symbols[steps]
        posteriors = forward[steps, :, None] * table[symbols] * backward[steps, None, :]
        posteriors /= posteriors.sum(axis=(1, 2), keepdims=True) + MIN_PROBABILITY
        parts = []
        for symbol in np.unique(symbols):
            sides = values[:, None, symbols == symbol] == np.array([OFF, ON])[:, None]
            parts.append(np.tensordot(sides.astype(np.float32), posteriors[symbols == symbol], 1))
        # feature x state x side x (outcome and next state)
        counts = np.concatenate(parts, axis=3).transpose(0, 2, 1, 3).astype(np.float64)
        gains = compute_table_gain(counts).sum(axis=1)
        ranked.append((float(gains.max()), index, features[gains.argmax()]))
    ranked.sort(key=lambda entry: -entry[0])
    return [(index, feature) for gain, index, feature in ranked if gain > 0.5]


def _tune_threshold(
    parent: PredictionTarget, index: int, comparison: Comparison, fitted: FittedHMM
) -> FittedHMM:
    """Return `fitted`, a split of situation `index` of `parent` on `comparison`, at its best edge.

    Each round tries evenly spaced readings, and then narrows the range around the best.
    """
    readings = parent.residuals.numbers[comparison.number][parent.situation_indices == index]
    readings = np.unique(readings[~np.isnan(readings)])
    low = 1
    high = len(readings) - 1
    while True:
        positions = np.unique(np.linspace(low, high, CUT_COUNT).round().astype(int))
        edges = [_find_roundest_number(*readings[p - 1 : p + 1].tolist()) for p in positions]
        targets = [parent.split_situations({index: comparison._replace(edge=e)}) for e in edges]
        candidates = [_refit_hmm(target, fitted.hmm, REFIT_PASS_COUNT) for target in targets]
        costs = np.array([candidate.hmm.cost for candidate in candidates])
        best = int(costs.argmin())
        fitted = candidates[best]
        if len(positions) > high - low:
            break
        low = positions[max(0, best - 1)]
        high = positions[min(best + 1, len(positions) - 1)]
    # Steps whose hidden state was never observed leave a range of equally good edges.
    tied = positions[costs < costs[best] + 1]
    edge = _find_roundest_number(float(readings[tied[0] - 1]), float(readings[tied[-1]]))
    target = parent.split_situations({index: comparison._replace(edge=edge)})
    rounded = _refit_hmm(target, fitted.hmm, REFIT_PASS_COUNT)
    return fitted if is_significant(rounded.hmm.cost - fitted.hmm.cost, 0.0) else rounded


def _compute_quantiles(readings: np.ndarray) -> list[float]:
    """Return up to `CUT_COUNT` of `readings`, evenly spaced in rank and above the lowest."""
    known = np.sort(readings[~np.isnan(readings)])
    if not len(known):
        return []
    edges = np.unique(known[np.arange(1, CUT_COUNT + 1) * len(known) // (CUT_COUNT + 1)])
    return list(edges[edges > known[0]].tolist())


def _find_roundest_number(low: float, high: float) -> float:
    """Return the number with the fewest digits that is above `low` and at most `high`."""
    digit_count = -math.ceil(math.log10(max(abs(low), abs(high)))) - 1
    while not low < (number := round((low + high) / 2, digit_count)) <= high:
        if number == (low + high) / 2:  # no float lies between them
            return high
        digit_count += 1
    return number + 0.0
