"""Features of the present: thresholds on numbers, proposed where changes are unexplained."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from clasm.base.compiled import lean_kernel
from clasm.base.literals import negated
from clasm.data.effects import Comparison
from clasm.induction.constants import RATE_TOLERANCE, THRESHOLD_BIN_COUNT
from clasm.induction.criterion import MIN_EVIDENCE, compute_table_gain, is_significant
from clasm.induction.effects import round_threshold
from clasm.induction.residuals import Residuals
from clasm.induction.rules import Rule
from clasm.induction.table import TransitionTable


def propose_thresholds(table: TransitionTable, rules: Sequence[Rule]) -> list[Comparison]:
    """Return new thresholds that tell the successes of inexact `rules` from their failures.

    So too for the changes that no rule predicts. Members of a family get the same thresholds.
    """
    vocabulary = table.vocabulary
    names = [name for name, sensor in vocabulary.numbers.items() if sensor.role != "reward"]
    if not names:
        return []
    proposer = None
    for successes, failures in _list_unexplained_trials(table, rules):
        proposer = proposer or _ThresholdProposer(table, names)
        steps = np.append(successes, failures)
        proposer.split_steps(steps, np.arange(len(steps)) < len(successes))
    return proposer.proposed if proposer else []


def _list_unexplained_trials(
    table: TransitionTable, rules: Sequence[Rule]
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield the steps of the successes and of the failures, for each rule and ground result."""
    residuals = Residuals(table)
    residuals.remove_explained(rules)
    unpredicted = residuals.copy()
    for rule in sorted(rules, key=lambda rule: not rule.dataset.is_any_action):
        dataset = rule.dataset
        if rule.success_count == rule.trial_count:
            continue
        literals = dataset.view.literals[dataset.bindings, rule.result]
        if rule.reliability >= RATE_TOLERANCE:
            unpredicted.remove_changes(dataset.words, literals, rule.successes)
        successes = rule.successes
        if not rule.is_exact:
            successes = successes & residuals.bits[dataset.words, literals]
        for literal in np.unique(literals[successes != 0]).tolist():
            rows = (rows * (literals == literal) for rows in (successes, rule.failures))
            yield tuple(table.expand_to_steps(dataset.words, masks) for masks in rows)

    segments = table.action_segments
    for literal in np.flatnonzero(unpredicted.bits.any(axis=0)).tolist():
        successes = unpredicted.bits[segments.words, literal] & segments.masks
        stays = table.before[:, negated(literal)] & table.after[:, negated(literal)]
        is_tried = np.isin(segments.keys, segments.keys[successes != 0])
        failures = stays[segments.words] & segments.masks * is_tried
        yield tuple(table.expand_to_steps(segments.words, one) for one in (successes, failures))


class _ThresholdProposer:
    """Splits steps on the numbers called `names`, and collects the thresholds that it needs."""

    def __init__(self, table: TransitionTable, names: list[str]) -> None:
        vocabulary = table.vocabulary
        self.names = names
        self.values = np.array([table.experience.numbers(name)[0] for name in names])
        self.bins = np.empty(self.values.shape, np.uint8)
        quantiles = np.arange(1, THRESHOLD_BIN_COUNT) / THRESHOLD_BIN_COUNT
        for values, bins in zip(self.values, self.bins, strict=True):
            known = values[~np.isnan(values)]
            bins[:] = np.quantile(known, quantiles).searchsorted(values) if len(known) else 0
            bins[np.isnan(values)] = THRESHOLD_BIN_COUNT
        self.edges = defaultdict(set)
        for sensor in vocabulary.sensors:
            if sensor.compares and sensor.compares.relation == "<":
                self.edges[sensor.compares.number].add(sensor.compares.edge)
        self.relatives = {
            name: [one for one in members.values() if one in vocabulary.numbers]
            for members in vocabulary.members.values()
            for name in members.values()
        }
        self.proposed: list[Comparison] = []

    def split_steps(self, steps: np.ndarray, labels: np.ndarray) -> None:
        """Split `steps` where the rate of `labels` differs most, and then each half in turn."""
        if labels.all() or not labels.any():
            return
        counts = np.zeros((len(self.names), THRESHOLD_BIN_COUNT + 1, 2), np.int64)
        _count_by_bin(self.bins, steps, labels, counts)
        number = int(_compute_split_gains(counts[:, :-1]).max(axis=1).argmax())

        values = self.values[number, steps]
        is_known = ~np.isnan(values)
        distinct, indices = np.unique(values[is_known], return_inverse=True)
        if len(distinct) < 2:
            return
        value_counts = np.bincount(2 * indices + labels[is_known], minlength=2 * len(distinct))
        gains = _compute_split_gains(value_counts.reshape(-1, 2))
        best = int(gains.argmax())
        # Every unexplained result is tried, so the margin is doubled.
        if not is_significant(gains[best], math.log(len(self.names) * len(gains)) + MIN_EVIDENCE):
            return
        # Any edge will do that the steps cannot tell from the best, and one in use is simplest.
        plausible = np.flatnonzero(gains >= gains[best] - 1)
        below, above = distinct[plausible[0]], distinct[plausible[-1] + 1]
        edge = self._choose_edge(self.names[number], float(below), float(above), distinct)
        for is_inside in (values < edge, values >= edge):
            if is_inside.sum() < len(steps):
                self.split_steps(steps[is_inside], labels[is_inside])

    def _choose_edge(self, name: str, below: float, above: float, values: np.ndarray) -> float:
        if known := [edge for edge in sorted(self.edges[name]) if below < edge <= above]:
            return float(known[0])
        edge = round_threshold(below, above, is_whole=bool((values % 1 == 0).all()))
        for member in self.relatives.get(name, [name]):
            if edge not in self.edges[member]:
                self.edges[member].add(edge)
                self.proposed.append(Comparison(member, "<", edge))
        return edge


def _compute_split_gains(counts: np.ndarray) -> np.ndarray:
    """Return the gain of a split after each bin but the last, from `counts` of bins x labels."""
    below = counts.cumsum(axis=-2)
    above = below[..., -1:, :] - below
    return compute_table_gain(np.stack([below, above], axis=-2))[..., :-1]


@lean_kernel
def _count_by_bin(
    bins: np.ndarray, steps: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> None:
    for number in range(len(bins)):
        for index in range(len(steps)):
            counts[number, bins[number, steps[index]], np.uint8(labels[index])] += 1
