"""Decision trees over the present. What they predict is no hidden state."""

import math

import numpy as np

from clasm.base.literals import item_of
from clasm.core.schema import RELIABLE
from clasm.data.sensors import UNKNOWN
from clasm.induction.criterion import is_significant
from clasm.latent.code_lengths import compute_split_lengths, find_impure_rows, renumber_rows
from clasm.latent.constants import CUT_COUNT, DISCRIMINANT_SIZE
from clasm.latent.residuals import Residuals
from clasm.latent.targets import Feature, PredictionTarget


def refine_classes(
    residuals: Residuals, steps: np.ndarray, classes: np.ndarray, outcomes: np.ndarray
) -> np.ndarray:
    """Return `classes` of `steps`, split on items and numbers while that predicts `outcomes`."""
    rows = find_impure_rows(classes, outcomes)
    while len(rows):
        own_classes = renumber_rows([classes[rows]])
        items = residuals.item_values.take(steps[rows], axis=1)[residuals.varying_items]
        numbers = [readings[steps[rows]] for readings in residuals.numbers.values()]
        if len(numbers) > 1:
            numbers.append(_project_numbers(np.array(numbers), own_classes, outcomes[rows]))
        comparisons = [_compare_with_samples(one, own_classes, outcomes[rows]) for one in numbers]
        features = np.vstack([items, *comparisons])
        chosen = _select_splits(features, own_classes, outcomes[rows])[own_classes]
        positions = np.flatnonzero(chosen >= 0)
        if not len(positions):
            break
        rows = rows[positions]
        values = np.zeros(len(classes), np.int8)
        values[rows] = features[chosen[positions], positions]
        classes = renumber_rows([classes, values])
        rows = rows[find_impure_rows(classes[rows], outcomes[rows])]
    return classes


def split_by_outcome(
    target: PredictionTarget, items: np.ndarray, max_split_count: int
) -> PredictionTarget | None:
    """Return `target` with its situations split on `items` while that predicts its outcome.

    The result is None if that takes more than `max_split_count` splits.
    """
    max_situation_count = len(target.situations) + max_split_count
    steps = target.complete_steps
    outcomes = target.outcome_indices[1]
    while len(items):
        situations = target.situation_indices
        steps = steps[situations[steps] < len(target.situations)]
        steps = steps[find_impure_rows(situations[steps], outcomes[steps])]
        features = target.residuals.primitive_values[0][items].take(steps, axis=1)
        chosen = _select_splits(features, situations[steps], outcomes[steps])
        splits: dict[int, Feature] = {
            index: int(items[chosen[index]]) for index in np.flatnonzero(chosen >= 0).tolist()
        }
        if not splits:
            break
        if len(target.situations) + len(splits) > max_situation_count:
            return None
        steps = steps[chosen[situations[steps]] >= 0]
        target = target.split_situations(splits)
    return target


def find_context_items(target: PredictionTarget, include_own: bool) -> np.ndarray:
    """Return the items in the contexts of the schemas of `target`.

    The items of the target's own sensors are among them if `include_own`, or if the sensor keeps
    its value under some action. Otherwise an HMM's state holds the last reading.
    """
    residuals = target.residuals
    is_chosen = np.zeros(len(residuals.vocabulary.items), bool)
    for sensor in target.sensors:
        contexts = {c for schema in residuals.schemas_by_sensor[sensor] for c in schema.context}
        is_chosen[item_of(np.array(residuals.vocabulary.literals(contexts), np.int64))] = True
    for sensor in target.sensors:
        is_chosen[residuals.item_slices[sensor]] = include_own or _is_persistent(residuals, sensor)
    items = residuals.varying_items
    return np.asarray(items[is_chosen[items] & (items < len(residuals.item_sensors))])


def _is_persistent(residuals: Residuals, sensor: int) -> bool:
    """Return whether some action reliably keeps each value of `sensor` that it meets."""
    before, after = residuals.get_readings(sensor)
    is_known = (before != UNKNOWN) & (after != UNKNOWN)
    value_count = len(residuals.sensors[sensor].values)
    keys = (residuals.experience.actions.astype(np.int64) * value_count + before)[is_known]
    size = len(residuals.vocabulary.primitive_actions) * value_count
    totals = np.bincount(keys, minlength=size).reshape(-1, value_count)
    kept = np.bincount(keys, (before == after)[is_known], size).reshape(totals.shape)
    return bool(((kept >= RELIABLE * totals).all(axis=1) & ((totals > 0).sum(axis=1) > 1)).any())


def _select_splits(features: np.ndarray, classes: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Return for each class the best row of `features`, or -1 if its gain is not significant."""
    unsplit = np.zeros((1, len(classes)), np.int8)
    lengths = compute_split_lengths(np.vstack([unsplit, features]), classes, outcomes)
    gains = lengths[0] - lengths.min(axis=0)
    description_length = math.log(len(lengths))
    is_split = [is_significant(gain, description_length) for gain in gains.tolist()]
    return np.where(is_split, lengths.argmin(axis=0) - 1, -1)


def _project_numbers(numbers: np.ndarray, classes: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Return the linear discriminant of each class's most frequent outcome, for oblique splits.

    `numbers` is numbers x rows. A discriminant uses those that correlate most with the outcome.
    """
    projections = np.zeros(len(classes))
    order = np.argsort(classes, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(classes))[:-1]):
        labels = outcomes[rows] == np.bincount(outcomes[rows]).argmax()
        readings = numbers[:, rows]
        known_counts = np.maximum(np.isfinite(readings).sum(axis=1, keepdims=True), 1)
        readings = np.nan_to_num(
            readings - np.nansum(readings, axis=1, keepdims=True) / known_counts
        )
        readings /= np.maximum(readings.std(axis=1, keepdims=True), np.finfo(float).tiny)
        readings = readings[np.argsort(-np.abs(readings @ labels))[:DISCRIMINANT_SIZE]]
        projections[rows] = np.linalg.lstsq(readings.T, labels - labels.mean())[0] @ readings
    return projections


def _compare_with_samples(
    readings: np.ndarray, classes: np.ndarray, outcomes: np.ndarray
) -> np.ndarray:
    """Return cuts x rows: whether each of `readings` is below each cut of its class.

    The cuts are quantiles under weights that give each of the `outcomes` of a class an equal share.
    """
    cells = renumber_rows([classes, outcomes])
    order = np.lexsort([readings, classes])
    cumulative = np.cumsum(1 / np.bincount(cells)[cells[order]])
    ends = np.cumsum(np.bincount(classes))
    bounds = np.append(0.0, cumulative[ends - 1])
    shares = np.arange(1, CUT_COUNT + 1)[:, None] / (CUT_COUNT + 1)
    cuts = readings[order[np.searchsorted(cumulative, bounds[:-1] + shares * np.diff(bounds))]]
    return np.where(np.isnan(readings), UNKNOWN, readings < cuts[:, classes]).astype(np.int8)
