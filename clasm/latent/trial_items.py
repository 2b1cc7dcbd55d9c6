"""The proposer of trial items, each of which holds the outcome of its host's last trial."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clasm.base.bits import unpack
from clasm.base.literals import literal_count
from clasm.core.schema import RELIABLE, Schema
from clasm.core.trials import trials
from clasm.data.sensors import OFF, ON, UNKNOWN
from clasm.induction.criterion import compute_log_likelihood_ratio, is_significant
from clasm.induction.dataset import View
from clasm.induction.splitting import Splitter, find_unsplit_schemas, is_uncertain
from clasm.induction.table import TransitionTable
from clasm.latent.code_lengths import compute_split_lengths
from clasm.latent.proposals import ConditionProposal
from clasm.latent.residuals import Residuals
from clasm.latent.targets import PredictionTarget
from clasm.model.model import Model


class TrialRecord(NamedTuple):
    """The `steps` in which `schema` was activated, and its `outcomes` there: 1 for a success."""

    schema: Schema
    steps: np.ndarray
    outcomes: np.ndarray


@dataclass(frozen=True, eq=False)
class TrialProposal(ConditionProposal):
    """The item of `host`, as a condition on the trials of an unreliable schema."""

    host: Schema

    def add_items(self, model: Model) -> Model:
        if any(item.host.claim == self.host.claim for item in model.synthetic_items):
            return model
        return replace(model, vocabulary=model.vocabulary.with_items([self.host], model.levels))


class TrialProposer:
    """Pairs each unreliable ground schema with the host whose last trial predicts it best.

    A host is an unreliable schema of the last level whose outcomes are autocorrelated.
    """

    def __init__(self, residuals: Residuals) -> None:
        model = residuals.model
        records = _record_trials(_find_unreliable_schemas(residuals), residuals)
        claims = {item.host.claim for item in model.synthetic_items}
        hosts = [
            r for r in records if r.schema.level == model.levels and r.schema.claim not in claims
        ]
        episodes = np.cumsum(residuals.experience.starts)
        hosts = [record for record in hosts if _is_autocorrelated(record, episodes, len(hosts))]
        self.pairs = defaultdict[int, list[tuple[TrialRecord, int]]](list)
        if not hosts:
            return
        self.hosts = [record.schema for record in hosts]
        self.item_values = np.array([_track_item(record, residuals) for record in hosts], np.int8)
        self.description_length = math.log(len(hosts) * len(records))
        records = [r for r in records if r.schema.action not in model.vocabulary.goals]
        for record, host in zip(records, self._select_hosts(records), strict=True):
            if host >= 0:
                self.pairs[_get_result_sensor(record.schema, residuals)].append((record, host))

    def propose(self, target: PredictionTarget) -> Iterator[TrialProposal]:
        """Yield the best item for each unreliable schema of `target` that has one."""
        for (_, steps, outcomes), host in self.pairs[target.sensors[0]]:
            if target.residuals.has_missing_readings or target.residuals.model.noise:
                is_complete = np.isin(steps, target.complete_steps)
                steps = steps[is_complete]
                outcomes = outcomes[is_complete]
            values = self.item_values[host, steps]
            yield TrialProposal(
                target, steps, outcomes, self.description_length, values, self.hosts[host]
            )

    def _select_hosts(self, records: Sequence[TrialRecord]) -> list[int]:
        """Return the host for each of `records`, or -1.

        Hosts are added greedily, so that one which only repeats another gets no item.
        """
        gains = np.zeros((len(records), len(self.hosts)))
        for index, (_, steps, outcomes) in enumerate(records):
            features = np.vstack(
                [np.zeros(len(steps), np.int8), self.item_values.take(steps, axis=1)]
            )
            lengths = compute_split_lengths(features, np.zeros(len(steps), np.int64), outcomes)[
                :, 0
            ]
            gains[index] = lengths[0] - lengths[1:]
        chosen = np.full(len(records), -1)
        best_gains = np.zeros(len(records))
        while True:
            improvements = np.maximum(gains - best_gains[:, None] - self.description_length, 0)
            host = int(improvements.sum(axis=0).argmax())
            if not is_significant(improvements[:, host].sum(), 0.0):
                return list(chosen.tolist())
            is_better = (gains[:, host] > best_gains) & (gains[:, host] > self.description_length)
            chosen[is_better] = host
            best_gains[is_better] = gains[is_better, host]


def drop_unused_items(residuals: Residuals, first_index: int) -> Model:
    """Return the model of `residuals` without the trial items that no schema will be split on.

    Only the synthetic items from `first_index` on are dropped, and the rest are renumbered.
    """
    model = residuals.model
    vocabulary = model.vocabulary
    items = vocabulary.synthetic_items[first_index:]
    if not items:
        return model
    view = View.from_table(TransitionTable.from_experience(residuals.experience, vocabulary))
    first_literal = literal_count(len(vocabulary.up_to(model.levels - 1).items))
    is_new = np.arange(len(vocabulary.conditions)) >= first_literal
    splits = Splitter(model.schemas, view, is_new).split_schemas(model.levels + 1)
    used_names = {condition.item for schema in splits for condition in schema.context}
    hosts = [item.host for item in items if item.name in used_names]
    older = replace(vocabulary, synthetic_items=vocabulary.synthetic_items[:first_index])
    return replace(model, vocabulary=older.with_items(hosts, model.levels))


def drop_unreliable_composite_schemas(model: Model) -> Model:
    """Return `model` without the unreliable schemas of composite actions that host no item."""
    claims = {item.host.claim for item in model.synthetic_items}
    schemas = tuple(
        schema
        for schema in model.schemas
        if schema.action not in model.vocabulary.goals
        or schema.reliability >= RELIABLE
        or schema.claim in claims
    )
    return model if len(schemas) == len(model.schemas) else replace(model, schemas=schemas)


def _find_unreliable_schemas(residuals: Residuals) -> list[Schema]:
    """Return the ground schemas with residuals that no level has split and no group overrides.

    A schema of a composite action loses its synthetic conditions: each older item knows one way to
    the goal, whereas such a host is tried by them all.
    """
    model = residuals.model
    vocabulary = model.vocabulary
    primitive_items = set(vocabulary.primitive_items)
    uncertain = {s for s in find_unsplit_schemas(model.schemas) if is_uncertain(s.reliability)}
    schemas = [
        s
        for s in residuals.transition.rules
        if is_uncertain(s.reliability) and s.listed in uncertain
    ]
    schemas += dict.fromkeys(
        Schema(
            tuple(c for c in s.context if c.item in primitive_items),
            s.action,
            s.result,
            level=s.level,
        )
        for s in model.schemas
        if s.action in vocabulary.goals and not s.has_variables
    )
    explained = residuals.find_explained_sensors()
    return [
        schema
        for schema in schemas
        if schema.result[0].item in primitive_items
        and _get_result_sensor(schema, residuals) not in explained
    ]


def _get_result_sensor(schema: Schema, residuals: Residuals) -> int:
    """Return the sensor of the first result of `schema`."""
    return int(residuals.item_sensors[residuals.vocabulary.place(schema.result[0].item)])


def _record_trials(schemas: Sequence[Schema], residuals: Residuals) -> list[TrialRecord]:
    """Return the trials of those `schemas` that are unreliable by their own counts."""
    records = {}
    for index, rows, _, successes, activations in trials(
        schemas, residuals.vocabulary, residuals.experience
    ):
        is_activated = unpack(activations, len(rows))
        outcomes = unpack(successes, len(rows))[is_activated].astype(np.int64)
        success_count = int(outcomes.sum())
        if is_uncertain(success_count / max(1, len(outcomes))):
            schema = replace(
                schemas[index], successes=success_count, activations=len(outcomes), general=None
            )
            records[index] = TrialRecord(schema, rows[is_activated], outcomes)
    return [records[index] for index in sorted(records)]


def _is_autocorrelated(record: TrialRecord, episodes: np.ndarray, candidate_count: int) -> bool:
    """Return whether each outcome of `record` predicts the next one in the same of `episodes`."""
    pairs = 2 * record.outcomes[:-1] + record.outcomes[1:]
    counts = np.bincount(pairs[np.diff(episodes[record.steps]) == 0], minlength=4).tolist()
    return is_significant(abs(compute_log_likelihood_ratio(*counts)), math.log(candidate_count))


def _track_item(record: TrialRecord, residuals: Residuals) -> np.ndarray:
    """Return the value before each step of the item that the schema of `record` would host."""
    bounds = np.concatenate([[0], record.steps + 1, [len(residuals.experience)]])
    values = np.repeat(
        np.append(UNKNOWN, np.where(record.outcomes, ON, OFF)).astype(np.int8), np.diff(bounds)
    )
    if residuals.experience.starts[1:].any():
        ages = np.arange(len(values)) - np.repeat(bounds[:-1], np.diff(bounds))
        values[ages >= residuals.episode_ages] = UNKNOWN
    return values
