"""An HMM as a proposal, and as a group of graded items with the setters that track them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from clasm.core.schema import Schema
from clasm.core.synthetic import GradedItem
from clasm.core.terms import Condition, Conditions
from clasm.data.effects import Comparison
from clasm.data.sensors import Sensor
from clasm.latent.constants import MIN_SUCCESS_COUNT, PRIOR_COUNT, SMOOTHING
from clasm.latent.hmm import InputOutputHMM
from clasm.latent.proposals import Proposal
from clasm.latent.targets import PredictionTarget
from clasm.model.model import Model

Test = tuple[int, int | None, int | None]  # a situation, an outcome and a next state; None is any


@dataclass(frozen=True, eq=False)
class HMMProposal(Proposal):
    """A graded item for each state of `hmm`. The group predicts its target without the schemas."""

    hmm: InputOutputHMM

    @classmethod
    def from_hmm(cls, target: PredictionTarget, hmm: InputOutputHMM) -> HMMProposal:
        """Return the proposal of `hmm`, which was fitted to the sequence of `target`."""
        steps = target.complete_steps
        return cls(target, steps, target.outcome_indices[1, steps], hmm.description_length, hmm)

    def compute_loss(self, classes: np.ndarray, blocks: np.ndarray) -> float:
        step_count = len(self.hmm.sequence.symbols)
        bounds = [0, *self.steps[np.flatnonzero(np.diff(blocks)) + 1].tolist(), step_count]
        likelihoods = [self._compute_held_out_likelihoods(*block) for block in pairwise(bounds)]
        return -float(np.log(np.concatenate(likelihoods)[self.steps]).sum(dtype=np.float64))

    def add_items(self, model: Model) -> Model:
        return add_group(model, self.target, self.hmm, np.arange(len(self.target.situations)))

    def _compute_held_out_likelihoods(self, first: int, end: int) -> np.ndarray:
        """Return the likelihood of each step from `first` to `end`, after a refit on the others."""
        hmm = self.hmm
        sequence = hmm.sequence
        ranges = [(a, b) for a, b in ((0, first), (end, len(sequence.symbols))) if a < b]
        for _ in range(2):  # after the second pass, little is left of what only this block showed
            parts = [hmm.compute_messages(*bounds)[0] for bounds in ranges]
            counts = np.sum([part.counts for part in parts], axis=0)
            initial_counts = np.sum([part.initial_counts for part in parts], axis=0)
            hmm = replace(hmm, counts=counts, initial_counts=initial_counts)
        prior = np.float32(PRIOR_COUNT / hmm.state_count / sequence.outcome_count)
        return replace(hmm, counts=hmm.counts + prior).compute_messages(first, end)[1].likelihoods


def add_group(
    model: Model, target: PredictionTarget, hmm: InputOutputHMM, situations: np.ndarray
) -> Model:
    """Return `model` with an item for each state of `hmm`, and setters for `situations`.

    The items belong to the model's last level, and their setters to the next.
    """
    model = _add_thresholds(model, target)
    counts = _count_transitions(hmm, len(target.situations))
    counts[~np.isin(np.arange(len(counts)), situations)] = 0
    tests = _select_tests(counts)
    first_index = len(model.synthetic_items)
    vocabulary = model.vocabulary.with_items([Schema((), "", ())] * hmm.state_count, model.levels)
    names = {
        s: item.name
        for s, item in zip(tests, vocabulary.synthetic_items[first_index:], strict=True)
    }
    sensors = [target.residuals.sensors[sensor] for sensor in target.sensors]
    readings = [_make_conditions(sensors, values) for values in target.outcome_values.tolist()]

    def order_conditions(conditions: Sequence[Condition]) -> Conditions:
        literals = np.array(vocabulary.literals(conditions), np.int64)
        return vocabulary.spelled(vocabulary.unrepeated(literals).tolist())

    def make_schema(
        situation: int, state: int | None, outcome: int | None, next_state: int | None
    ) -> Schema:
        """None leaves that part of the schema out."""
        action, features = target.situations[situation]
        context = [
            Condition(str(f) if isinstance(f, Comparison) else vocabulary.items[f], on)
            for f, on in features
        ]
        result = [] if outcome is None else list(readings[outcome])
        if state is not None:
            context.append(Condition(names[state], True))
        if next_state is not None:
            result.append(Condition(names[next_state], True))
        rows, *columns = (slice(None) if i is None else i for i in (state, outcome, next_state))
        return Schema(
            order_conditions(context),
            vocabulary.actions[action],
            order_conditions(result),
            int(counts[situation, rows, *columns].sum()),
            int(counts[situation, rows].sum()),
            model.levels + 1,
        )

    priors = _compute_priors(hmm).round(6)
    items = [
        GradedItem(
            name,
            level=model.levels,
            host=make_schema(tests[state][0], None, *tests[state][1:]),
            group=first_index,
            setters=tuple(
                make_schema(situation, source, outcome, state)
                for situation, source, outcome in np.argwhere(counts[..., state]).tolist()
            ),
            priors=tuple(zip([*readings, ()], priors[:, state].tolist(), strict=True)),
        )
        for state, name in names.items()
    ]
    vocabulary = replace(vocabulary, synthetic_items=(*model.synthetic_items, *items))
    return replace(model, vocabulary=vocabulary)


def _add_thresholds(model: Model, target: PredictionTarget) -> Model:
    """Return `model` with a sensor for each new threshold in the situations of `target`."""
    vocabulary = model.vocabulary
    features = dict.fromkeys(f for situation in target.situations for f, _ in situation.context)
    thresholds = [Sensor.threshold(f) for f in features if isinstance(f, Comparison)]
    thresholds = [sensor for sensor in thresholds if sensor.name not in vocabulary.named]
    if not thresholds:
        return model
    # The new items come before the synthetic ones, so each map must name its own.
    maps = tuple(
        replace(one, items=model.items_in(one)) if one.level > 1 and not one.frame else one
        for one in model.maps
    )
    sensors = (*vocabulary.sensors, *thresholds)
    return replace(
        model, vocabulary=replace(vocabulary, sensors=sensors, sensed=vocabulary.logged), maps=maps
    )


def _count_transitions(hmm: InputOutputHMM, situation_count: int) -> np.ndarray:
    """Return the rounded expected counts of `hmm`: situation x state x outcome x next state."""
    sequence = hmm.sequence
    is_known = sequence.outcomes < sequence.outcome_count
    situations = sequence.situations[is_known]
    visits = np.zeros((situation_count, hmm.state_count))
    np.add.at(visits, situations, hmm.counts[is_known].sum(axis=2))
    expected = hmm.compute_probabilities()[is_known] * visits[situations][..., None]
    counts = np.zeros((situation_count, hmm.state_count, sequence.outcome_count, hmm.state_count))
    counts[situations, :, sequence.outcomes[is_known]] = expected.round()
    return counts


def _compute_priors(hmm: InputOutputHMM) -> np.ndarray:
    """Return the belief at the start of an episode for each first reading, and last for Unknown."""
    sequence = hmm.sequence
    is_known = sequence.outcomes < sequence.outcome_count
    stationary = hmm.occupancy / hmm.occupancy.sum()
    # The states that emit a reading count as one more episode which starts with it.
    arrivals = np.tile(SMOOTHING * stationary, (sequence.outcome_count, 1))
    np.add.at(arrivals, sequence.outcomes[is_known], hmm.counts[is_known].sum(axis=1))
    priors = hmm.initial_counts + np.vstack(
        [arrivals / arrivals.sum(axis=1, keepdims=True), stationary]
    )
    # An episode whose first reading is missing starts like any other.
    priors[-1] += hmm.initial_counts[:-1].sum(axis=0) - hmm.initial_counts[:-1].sum(axis=0).min()
    return np.asarray(priors / priors.sum(axis=1, keepdims=True))


def _make_conditions(sensors: Sequence[Sensor], values: Sequence[int]) -> Conditions:
    """Return the conditions that each of `sensors` has its value in `values`."""
    return tuple(
        Condition(sensor.name, bool(value))
        if sensor.kind == "binary"
        else Condition(sensor.items[value], True)
        for sensor, value in zip(sensors, values, strict=True)
    )


def _select_tests(counts: np.ndarray) -> dict[int, Test]:
    """Return for each state the test that best tells it from the others, as its item's host.

    A test may end in a state that has a test already, and the states come in that order. The
    weights below only decide how an item is described, and change no prediction.
    """
    _, state_count, outcome_count, _ = counts.shape
    trial_counts = counts.sum(axis=(2, 3))
    # The last index of the outcome and of the next state stands for any.
    sums = np.concatenate([counts, counts.sum(axis=2, keepdims=True)], axis=2)
    sums = np.concatenate([sums, sums.sum(axis=3, keepdims=True)], axis=3)
    rates = sums / np.maximum(trial_counts, 1)[..., None, None]
    margins = np.zeros_like(rates)
    for state in range(state_count):
        others = np.delete(rates, state, axis=1)
        # Above all, a test must tell a state from the most similar one.
        margins[:, state] = rates[:, state] - 0.8 * others.max(axis=1) - 0.2 * others.mean(axis=1)
    margins[trial_counts <= MIN_SUCCESS_COUNT] -= 2
    margins[:, :, -1, -1] = -10  # the test without a result is the last resort
    margins[:, :, :-1, :-1] -= 0.02  # of two about equal tests, the shorter result wins
    margins[..., :-1] -= 0.01
    tests: dict[int, Test] = {}
    while len(tests) < state_count:
        allowed = margins.copy()
        allowed[:, list(tests)] = -np.inf
        allowed[..., [state for state in range(state_count) if state not in tests]] = -np.inf
        situation, state, outcome, next_state = map(
            int, np.unravel_index(allowed.argmax(), sums.shape)
        )
        tests[state] = (
            situation,
            outcome if outcome < outcome_count else None,
            next_state if next_state < state_count else None,
        )
    return tests
