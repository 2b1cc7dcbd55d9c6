"""A cheap test of whether the recent past predicts an outcome: a pruned context tree."""

import math

import numpy as np

from clasm.base.compiled import kernel
from clasm.latent.code_lengths import compute_context_length, compute_split_lengths
from clasm.latent.constants import LAG_COUNT
from clasm.latent.targets import PredictionTarget

SITUATIONS, READINGS, LAST_OUTCOMES = range(3)  # the streams that a context tree splits on
RECENT_STEPS = [
    (stream, lag) for lag in range(1, LAG_COUNT + 1) for stream in (SITUATIONS, READINGS)
]
# Among many actions the relevant steps lie far apart, so one tree starts with the last outcome.
SPLIT_ORDERS = (np.array(RECENT_STEPS), np.array([(LAST_OUTCOMES, 0), *RECENT_STEPS]))


def compute_history_lengths(
    target: PredictionTarget, steps: np.ndarray, classes: np.ndarray
) -> tuple[float, float]:
    """Return the code length of `target` in `steps` given `classes`, without and with history."""
    if not len(steps):
        return 0.0, 0.0
    situations = target.situation_indices
    readings, outcomes = target.outcome_indices
    last_outcomes = _find_last_outcomes(2 * situations + (readings > 0), outcomes)
    streams = np.stack([situations, readings, last_outcomes])
    order = np.argsort(classes.astype(np.min_scalar_type(classes.max())), kind="stable")
    bounds = np.flatnonzero(np.diff(classes[order], prepend=-1, append=-1))
    ages = target.residuals.episode_ages
    length, history_length = min(
        _prune_context_tree(steps[order], bounds, outcomes, streams, split_order, ages)
        for split_order in SPLIT_ORDERS
    )
    # An action that sets or toggles the hidden state may come at any time between two trials.
    intervening = target.residuals.intervening_actions.take(steps, axis=1)
    last_parities = (3 * (last_outcomes[steps] % 2)).astype(np.int8)
    features = np.vstack([intervening, intervening[::2] + last_parities])
    split_lengths = compute_split_lengths(features, classes, outcomes[steps])
    choice_length = math.log(split_lengths.size)
    unsplit_lengths = compute_split_lengths(features[:1] * 0, classes, outcomes[steps])[0]
    action_length = np.minimum(unsplit_lengths, split_lengths.min(axis=0) + choice_length).sum()
    return length, min(history_length, float(action_length))


@kernel
def _find_last_outcomes(keys: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Return 1 plus the outcome of the last step with the same value in `keys`, or else 0."""
    latest = np.zeros(keys.max() + 1, np.int64)
    last_outcomes = np.zeros(len(keys), np.int64)
    for step in range(len(keys)):
        last_outcomes[step] = latest[keys[step]]
        latest[keys[step]] = outcomes[step] + 1
    return last_outcomes


@kernel
def _prune_context_tree(
    steps: np.ndarray,
    bounds: np.ndarray,
    outcomes: np.ndarray,
    streams: np.ndarray,
    split_order: np.ndarray,
    ages: np.ndarray,
) -> tuple[float, float]:
    """Return the code length of the roots, and that of the best pruning of their trees.

    Root i holds `steps[bounds[i]:bounds[i + 1]]`, and `steps` is reordered. A node at depth d is
    split by the stream and lag in `split_order[d]`, unless the lag exceeds the step's `ages`.
    """
    root_count = len(bounds) - 1
    capacity = root_count + len(split_order) * len(steps)
    nodes = np.empty((capacity, 5), np.int64)  # first row, end row, depth, parent, outcome count
    lengths = np.empty((capacity, 2))  # as a leaf, and of the children
    counts = np.zeros(max(streams.max(), outcomes.max()) + 2, np.int64)
    values = np.empty(len(steps), np.int64)
    reordered = np.empty(len(steps), np.int64)
    for root in range(root_count):
        nodes[root, 0] = bounds[root]
        nodes[root, 1] = bounds[root + 1]
        nodes[root, 2] = 0
    node_count = root_count
    node = -1
    while node + 1 < node_count:
        node += 1
        first = nodes[node, 0]
        end = nodes[node, 1]
        depth = nodes[node, 2]
        for row in range(first, end):
            counts[outcomes[steps[row]]] += 1
        seen_count = 0
        entropy_terms = 0.0
        for row in range(first, end):
            count = counts[outcomes[steps[row]]]
            if count:
                seen_count += 1
                entropy_terms += count * math.log(count)
                counts[outcomes[steps[row]]] = 0
        nodes[node, 4] = seen_count
        parent_count = nodes[nodes[node, 3] if depth else node, 4]
        lengths[node, 0] = compute_context_length(
            end - first, seen_count, parent_count, entropy_terms
        )
        lengths[node, 1] = 0.0
        if seen_count == 1 or end - first < LAG_COUNT or depth == len(split_order):
            continue
        stream = split_order[depth, 0]
        lag = split_order[depth, 1]
        for row in range(first, end):
            step = steps[row]
            values[row] = streams[stream, step - lag] + 1 if ages[step] >= lag else 0
            counts[values[row]] += 1
        # A counting sort. A negative count is minus 1 minus the next free row of its child.
        child_first = first
        for row in range(first, end):
            value = values[row]
            if counts[value] > 0:
                nodes[node_count, 0] = child_first
                nodes[node_count, 1] = child_first + counts[value]
                nodes[node_count, 2] = depth + 1
                nodes[node_count, 3] = node
                counts[value] = -1 - child_first
                child_first = nodes[node_count, 1]
                node_count += 1
            reordered[-1 - counts[value]] = steps[row]
            counts[value] -= 1
        for row in range(first, end):
            steps[row] = reordered[row]
            counts[values[row]] = 0
    root_length = 0.0
    best_length = 0.0
    for node in range(node_count - 1, -1, -1):
        length = lengths[node, 0]
        if lengths[node, 1] > 0:
            split_cost = 1.0 + (math.log(root_count) if node < root_count else 0.0)
            length = min(length, lengths[node, 1] + split_cost)
        if node < root_count:
            root_length += lengths[node, 0]
            best_length += length
        else:
            lengths[nodes[node, 3], 1] += length
    return root_length, best_length
