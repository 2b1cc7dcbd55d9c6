"""The proposer of action sequences that precede the successes of a change and not its failures.

The history of a trial is the actions since the last trial, or since the sensor took its value. It
is kept as text with one character for each action, so that a sequence is a substring.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clasm.base.literals import item_of, literal_of, value_of
from clasm.core.schema import RELIABLE
from clasm.data.sensors import UNKNOWN
from clasm.induction.constants import RATE_TOLERANCE
from clasm.induction.criterion import (
    compute_log_likelihood,
    compute_log_likelihood_ratio,
)
from clasm.latent.constants import (
    MAX_SEQUENCE_LENGTH,
    MIN_SEQUENCE_LEAD,
    MIN_SUCCESS_COUNT,
    SEQUENCE_SAMPLE_SIZE,
)
from clasm.latent.proposals import ConditionProposal
from clasm.latent.residuals import Residuals
from clasm.latent.sequence_items import ActionSequence, add_sequence_items
from clasm.latent.targets import PredictionTarget
from clasm.model.model import Model


class Change(NamedTuple):
    """`action` takes `sensor` from its value `origin` to its value `result`."""

    sensor: int
    action: int
    origin: int
    result: int


class Candidate(NamedTuple):
    """A sequence, and how it fits the trials of a change."""

    gain: float  # in-sample
    description_length: float
    text: str
    is_persistent: bool
    preconditions: tuple[int, ...]
    is_matched: np.ndarray  # for each trial, whether its history has the sequence
    is_eligible: np.ndarray  # for each trial, whether the preconditions hold


@dataclass(frozen=True, eq=False)
class SequenceProposal(ConditionProposal):
    """The stack of items that tracks `sequence`."""

    sequence: ActionSequence

    def add_items(self, model: Model) -> Model:
        return add_sequence_items(model, self.sequence, self.target.residuals.experience)


class SequenceProposer:
    """Searches the changes between persistent values that no deterministic schema predicts."""

    def __init__(self, residuals: Residuals) -> None:
        self.residuals = residuals
        self.actions = residuals.experience.actions
        self.action_rates = np.bincount(self.actions) / len(self.actions)
        self.history_starts = np.arange(len(self.actions)) - residuals.repeat_ages

    @cached_property
    def text(self) -> str:
        """The actions, with one character for each."""
        return "".join(map(chr, self.actions.tolist()))

    def propose(self, target: PredictionTarget) -> Iterator[SequenceProposal]:
        """Yield the best sequence for each change of the sensor of `target` that has one."""
        (sensor,) = target.sensors
        if (
            self.residuals.sensors[sensor].rest != UNKNOWN
            or not self.residuals.sensors[sensor].is_read
        ):
            return
        for change, histories in self._find_changes(sensor):
            texts = [
                text
                for text in _find_common_substrings(histories)
                if self._is_surprising(text, histories)
            ]
            if texts and self._is_persistent(change):
                yield from self._select_sequence(target, change, texts)

    def _find_changes(self, sensor: int) -> Iterator[tuple[Change, list[str]]]:
        """Yield each change of `sensor`, with the histories of its first successes."""
        before, after = self.residuals.get_readings(sensor)
        steps = np.flatnonzero(before != after)
        starts = np.maximum(self.history_starts[steps], np.append(0, steps[:-1] + 1))
        is_known = (before[steps] != UNKNOWN) & (after[steps] != UNKNOWN)
        steps = steps[is_known]
        starts = starts[is_known]
        value_count = len(self.residuals.sensors[sensor].values)
        shape = (len(self.action_rates), value_count, value_count)
        keys = np.ravel_multi_index((self.actions[steps], before[steps], after[steps]), shape)
        keys, indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
        nonempty_counts = np.bincount(indices, starts < steps, len(keys))
        is_viable = (counts >= MIN_SUCCESS_COUNT) & (nonempty_counts >= RELIABLE * counts)
        for index in np.flatnonzero(is_viable):
            rows = np.flatnonzero(indices == index)[:SEQUENCE_SAMPLE_SIZE]
            histories = [self.text[a:b] for a, b in zip(starts[rows], steps[rows], strict=True)]
            yield Change(sensor, *map(int, np.unravel_index(keys[index], shape))), histories

    def _is_persistent(self, change: Change) -> bool:
        """Return whether both values of `change` outlast most steps of the other actions."""
        before, after = self.residuals.get_readings(change.sensor)
        is_other = (self.actions != change.action) & (after != UNKNOWN)
        for value in (change.origin, change.result):
            next_values = after[is_other & (before == value)]
            if 2 * np.count_nonzero(next_values == value) < len(next_values):
                return False
        return True

    def _is_predicted(self, change: Change) -> bool:
        """Return whether a deterministic schema, or an earlier sequence, predicts `change`."""
        vocabulary = self.residuals.vocabulary
        origin, result = self._get_literals(change)
        schemas = self.residuals.schemas_by_sensor[change.sensor]
        schemas = [schema for schema in schemas if schema.reliability >= 1 - RATE_TOLERANCE]
        return any(
            schema.action == vocabulary.actions[change.action]
            and vocabulary.conditions[result] in schema.result
            and vocabulary.consistent({origin, *vocabulary.literals(schema.context)})
            for schema in (*schemas, *(item.host for item in vocabulary.recipes))
        )

    def _get_literals(self, change: Change) -> tuple[int, int]:
        """Return the literals of the origin and the result of `change`."""
        item = self.residuals.item_slices[change.sensor].start
        if self.residuals.sensors[change.sensor].kind == "binary":
            return literal_of(item, change.origin), literal_of(item, change.result)
        return literal_of(item + change.origin, 1), literal_of(item + change.result, 1)

    def _select_sequence(
        self, target: PredictionTarget, change: Change, texts: Sequence[str]
    ) -> Iterator[SequenceProposal]:
        """Yield the best of `texts` on all trials of `change`, unless another fits as well."""
        before, after = self.residuals.get_readings(change.sensor)
        steps = np.flatnonzero(
            (self.actions == change.action) & (before == change.origin) & (after != UNKNOWN)
        )
        is_success = after[steps] == change.result
        arrivals = np.where(before == change.origin, 0, np.arange(1, len(before) + 1))
        starts = np.maximum(self.history_starts, np.maximum.accumulate(arrivals))[steps]
        histories = [self.text[a:b] for a, b in zip(starts.tolist(), steps.tolist(), strict=True)]
        states = np.asarray(self.residuals.experience.before[steps])
        candidates = [
            c for text in texts for c in self._fit_candidates(text, histories, states, is_success)
        ]
        if not candidates:
            return
        best = max(candidates, key=lambda c: (c.gain - c.description_length, c.is_persistent))
        if any(c.text != best.text and c.gain > best.gain - MIN_SEQUENCE_LEAD for c in candidates):
            return
        if self._is_predicted(change):  # last, since it grounds every schema
            return
        names = self.residuals.vocabulary.actions
        origin, result = self._get_literals(change)
        prefix = tuple(names[ord(character)] for character in best.text)
        sequence = ActionSequence(
            origin, best.preconditions, prefix, best.is_persistent, names[change.action], result
        )
        rows = np.flatnonzero(best.is_eligible)
        outcomes = is_success[rows].astype(np.int64)
        yield SequenceProposal(
            target, steps[rows], outcomes, best.description_length, best.is_matched[rows], sequence
        )

    def _fit_candidates(
        self, text: str, histories: Sequence[str], states: np.ndarray, is_success: np.ndarray
    ) -> Iterator[Candidate]:
        """Yield `text` anywhere in `histories`, and `text` at their end, where that is reliable."""
        lengths = np.array([len(history) for history in histories])
        for is_persistent, matches in ((True, str.__contains__), (False, str.endswith)):
            is_matched = np.array([matches(history, text) for history in histories])
            if is_matched[is_success].mean() < RELIABLE:
                continue
            preconditions = _find_preconditions(states, is_success, is_matched)
            literals = np.array(preconditions, np.int64)
            is_eligible = (states[:, item_of(literals)] == value_of(literals)).all(axis=1)
            if is_success[is_eligible & is_matched].mean() < RELIABLE:
                continue
            counts = np.bincount((2 * ~is_matched + ~is_success)[is_eligible], minlength=4).tolist()
            gain = compute_log_likelihood_ratio(*counts)
            # A long history holds many sequences, and may succeed for its length alone. What the
            # lengths already tell about the matches is charged to the description.
            rates = self._compute_match_rates(
                text, lengths if is_persistent else lengths.clip(max=len(text))
            )
            by_length = np.log(
                np.where(is_matched, rates, 1 - rates)[is_eligible].clip(1e-12)
            ).sum()
            by_outcome = compute_log_likelihood(*counts[::2]) + compute_log_likelihood(
                *counts[1::2]
            )
            description_length = (
                self._compute_description_length(text)
                + len(preconditions) * math.log(2 * states.shape[1])
                + max(0.0, gain - (by_outcome - by_length))
            )
            yield Candidate(
                gain,
                description_length,
                text,
                is_persistent,
                preconditions,
                is_matched,
                is_eligible,
            )

    def _is_surprising(self, text: str, histories: Sequence[str]) -> bool:
        """Return whether random actions would seldom put `text` into so many of `histories`."""
        lengths = np.array([len(history) for history in histories if text in history])
        surprise = -float(np.log(self._compute_match_rates(text, lengths)).sum())
        return surprise > self._compute_description_length(text)

    def _compute_match_rates(self, text: str, lengths: np.ndarray) -> np.ndarray:
        """Return the probability that random histories of `lengths` contain `text`."""
        rate = math.prod(self.action_rates[ord(character)] for character in text)
        return 1 - (1 - rate) ** (lengths - len(text) + 1).clip(0)

    def _compute_description_length(self, text: str) -> float:
        """Return the length of a code for the actions of `text`, its persistence and its sensor."""
        choice_length = math.log(2 * len(self.residuals.sensors))
        return len(text) * math.log(len(self.action_rates) + 1) + choice_length


def _find_common_substrings(histories: Sequence[str]) -> Iterator[str]:
    """Yield the substrings that occur in a reliable share of `histories`, the shortest first."""
    for length in range(1, MAX_SEQUENCE_LENGTH + 1):
        counts = Counter(
            text
            for history in histories
            for text in {history[i : i + length] for i in range(len(history) - length + 1)}
        )
        common = sorted(
            text for text, count in counts.items() if count >= RELIABLE * len(histories)
        )
        if not common:
            return
        yield from common


def _find_preconditions(
    states: np.ndarray, is_success: np.ndarray, is_matched: np.ndarray
) -> tuple[int, ...]:
    """Return literals that held in every success, and rule out the failures after the sequence."""
    values = states[is_success][0]
    items = np.flatnonzero((states[is_success] == values).all(axis=0) & (values != UNKNOWN))
    failures = states[is_matched & ~is_success][:, items]
    literals = []
    while failures.size:
        excluded_counts = (failures != values[items]).sum(axis=0)
        best = np.argmax(2 * excluded_counts + values[items])  # On wins a tie with Off
        if excluded_counts[best] < MIN_SUCCESS_COUNT:
            break
        literals.append(int(literal_of(items[best], int(values[items[best]]))))
        failures = failures[failures[:, best] == values[items[best]]]
    return tuple(literals)
