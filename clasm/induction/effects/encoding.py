"""An experience in which numbers have effects as their values, and thresholds as further items."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clasm.core.schema import Schema
from clasm.core.terms import Condition
from clasm.core.vocabulary import Vocabulary
from clasm.data.effects import Comparison
from clasm.data.experience import Experience
from clasm.data.packed import set_columns
from clasm.data.sensors import FEW_CODES, FEW_NUMBERS, Column, Role, Sensor, item_slices
from clasm.data.spelling import NUMBER
from clasm.induction.effects.constants import (
    MAX_EVENT_REWARD_SHARE,
    MAX_POOLED_ERROR_RATIO,
    MIN_COMPRESSION,
)
from clasm.induction.effects.counts import (
    find_linked_counts,
    find_sibling_counts,
    is_compressed,
    is_unbounded_count,
)
from clasm.induction.effects.families import pool_families
from clasm.induction.effects.number_model import NumberModel
from clasm.induction.effects.proposals import Proposal, make_proposal
from clasm.induction.effects.samples import make_sample
from clasm.induction.effects.screening import fit_numbers
from clasm.induction.effects.table import NumericTable
from clasm.induction.effects.wild_cells import mask_wild_cells


@dataclass(frozen=True)
class NumericEncoding:
    """The result of `encode_numbers`.

    After each step of `experience`, the effect that applied to a number is On, another that
    predicts the same reading is Unknown, and the rest are Off. All are Unknown for a missing
    reading or an outlier. `candidates` are uncounted ground schemas for the leaves of the
    trees, whose contexts have already been paid for.
    """

    experience: Experience
    candidates: tuple[Schema, ...] = ()


class FittedNumbers(NamedTuple):
    """The models of the sensors `numbers`, which are the first numbers of `table`."""

    experience: Experience
    numbers: Sequence[Sensor]
    table: NumericTable
    models: list[NumberModel]


def encode_numbers(
    experience: Experience,
    *,
    excluded_sensors: Collection[str] = (),
    no_families: Collection[str] = (),
    seed: int = 0,
    map_function: Callable = map,
) -> NumericEncoding:
    """Propose effects and thresholds for the numbers of `experience`, and label its steps.

    `excluded_sensors` are grid cells, whose whole values are codes. The members of the families in
    `no_families` are not pooled. `map_function` may be the `map` of a thread pool.
    """
    excluded = set(excluded_sensors)
    discrete = [s for s in experience.senses if not s.declared and s.name not in excluded]
    categories = [s for s in discrete if s.kind == "categorical" and s.labels().dtype.kind == "f"]
    accepted = {s for s in experience.sensors if _is_measurement(experience, s)}
    accepted |= {s for s in categories if is_unbounded_count(experience, s)}
    undecided = {s for s in categories if len(s.values) > MIN_COMPRESSION} - accepted

    def fit_sensors(sensors: set[Sensor]) -> FittedNumbers:
        numbers = [sensor for sensor in experience.sensors if sensor in sensors]
        fitted = _fit_table(experience, numbers, excluded, seed, map_function)
        if numbers and (with_amounts := _read_actions_as_amounts(experience)):
            alternative = _fit_table(with_amounts, numbers, excluded, seed, map_function)
            return alternative if _prefers_amounts(fitted, alternative) else fitted
        return fitted

    fitted = None
    while undecided:
        fitted = fit_sensors(accepted | undecided)
        rejected = {
            sensor
            for index, sensor in enumerate(fitted.numbers)
            if sensor in undecided
            and not is_compressed(fitted.table, index, fitted.models[index], len(sensor.values))
        }
        if not rejected:
            break
        undecided -= rejected
    accepted |= undecided
    if not accepted and not experience.amounts:
        return NumericEncoding(experience)
    flags = [s for s in discrete if s.kind == "binary" and s.values == ("0", "1")]
    for find_counts in (find_linked_counts, find_sibling_counts):
        numbers = [sensor for sensor in experience.sensors if sensor in accepted]
        others = [sensor for sensor in categories + flags if sensor not in accepted]
        accepted.update(find_counts(experience, numbers, others))
    if fitted is None or set(fitted.numbers) != accepted:
        fitted = fit_sensors(accepted)
    return _build_encoding(fitted, no_families)


def _is_measurement(experience: Experience, sensor: Sensor) -> bool:
    """Return whether `sensor` has too many values for categories, and is no occasional reward."""
    if sensor.kind != "ranges":
        return False
    return sensor.role != "reward" or (experience.rewards != 0).mean() > MAX_EVENT_REWARD_SHARE


def _fit_table(
    experience: Experience,
    numbers: Sequence[Sensor],
    cell_names: Collection[str],
    seed: int,
    map_function: Callable,
) -> FittedNumbers:
    """Fit `numbers`, with the other sensors of `experience` as items."""
    amounts = experience.amounts
    names = [number.name for number in numbers] + [amount.name for amount in amounts]
    roles: list[Role] = [number.role for number in numbers]
    roles.extend("amount" for _ in amounts)
    readings = [experience.numbers(number.name) for number in numbers]
    readings += [np.stack([amount.numbers()] * 2) for amount in amounts]
    number_names = set(names)
    columns = {
        sensor: range(items.start, items.stop)
        for sensor, items in zip(experience.sensors, item_slices(experience.sensors), strict=True)
        if sensor.role == "sensor" and sensor.name not in number_names
    }
    table = NumericTable(
        names,
        roles,
        np.stack(readings),
        list(columns),
        experience.before[:, [column for items in columns.values() for column in items]],
        np.array([s.name in cell_names for s, items in columns.items() for _ in items], bool),
        ("action",) if amounts else experience.action_names,
        np.zeros_like(experience.actions) if amounts else experience.actions,
        seed,
    )
    table = mask_wild_cells(table, experience.starts)
    models = fit_numbers(table, range(len(numbers)), map_function)
    return FittedNumbers(experience, numbers, table, models)


def _read_actions_as_amounts(experience: Experience) -> Experience | None:
    """Return `experience` with its actions as one amount, if their names are many numbers."""
    names = experience.action_names
    if experience.amounts or len(names) <= FEW_NUMBERS or not all(map(NUMBER.fullmatch, names)):
        return None
    amount = Column.of_numbers("action", np.array(names, float)[experience.actions])
    return replace(experience, amounts=(amount,))


def _prefers_amounts(with_codes: FittedNumbers, with_amounts: FittedNumbers) -> bool:
    """Return whether the amount enters an effect, and gives far fewer, equally accurate rules."""
    amount_index = len(with_amounts.numbers)
    if not any(amount_index in model.get_factor_indices() for model in with_amounts.models):
        return False
    for coded, model in zip(with_codes.models, with_amounts.models, strict=True):
        max_error = MAX_POOLED_ERROR_RATIO**2 * np.square(coded.compute_residuals()).sum()
        max_error += model.target.compute_error_floor(len(model.assignments))
        if np.square(model.compute_residuals()).sum() > max_error:
            return False
    code_rule_count, amount_rule_count = (
        sum(len(region.actions) for model in fitted.models for region, *_ in model.regions)
        for fitted in (with_codes, with_amounts)
    )
    return MIN_COMPRESSION * amount_rule_count < code_rule_count


def _build_encoding(fitted: FittedNumbers, no_families: Collection[str]) -> NumericEncoding:
    experience, numbers, table, _ = fitted
    models = dict(zip(table.names, fitted.models, strict=False))
    pooled = pool_families(table, models, no_families)
    proposals = {name: pooled.get(name) or make_proposal(table, models[name]) for name in models}
    number_sensors = {
        name: _make_sensor(table, index, proposals.get(name))
        for index, name in enumerate(table.names)
    }
    sensors = [number_sensors.pop(sensor.name, sensor) for sensor in experience.sensors]
    sensors += number_sensors.values()  # the amounts
    sensors += map(Sensor.threshold, _list_comparisons(table, numbers, proposals))
    vocabulary = Vocabulary(tuple(sensors), tuple(table.action_names))
    aligned = experience.aligned(vocabulary.sensors, vocabulary.primitive_actions)
    labels = {
        vocabulary.place(f"{name} {effect}"): effect_labels
        for name, proposal in proposals.items()
        for effect, effect_labels in zip(proposal.effects, proposal.labels, strict=True)
    }
    encoded = replace(
        experience,
        sensors=aligned.sensors,
        action_names=aligned.action_names,
        before=aligned.before,
        actions=aligned.actions,
        after=set_columns(aligned.after, labels),
        declared_starts=aligned.declared_starts,
        raw=aligned.raw,
    )
    return NumericEncoding(encoded, tuple(dict.fromkeys(_list_candidates(vocabulary, proposals))))


def _make_sensor(table: NumericTable, index: int, proposal: Proposal | None) -> Sensor:
    effects = proposal.effects if proposal else []
    sensor = Sensor.number(table.names[index], table.roles[index], table.scales[index], effects)
    if proposal is None or len(effects) < 2:
        return sensor
    return replace(sensor, sample=make_sample(table, proposal))


def _list_comparisons(
    table: NumericTable, numbers: Sequence[Sensor], proposals: Mapping[str, Proposal]
) -> list[Comparison]:
    """Return the thresholds of `proposals`, and `number=value` for `numbers` with few values."""
    indices = {name: index for index, name in enumerate(table.names)}
    thresholds = {c for proposal in proposals.values() for c in proposal.comparisons}
    comparisons = sorted(thresholds, key=lambda c: (indices[c.number], c.edge))
    for sensor in numbers:
        if sensor.kind == "ranges" or len(sensor.values) > FEW_CODES:
            continue
        values = sensor.labels().tolist()
        # The lowest and the highest value are left out where a threshold says the same.
        first = int(Comparison(sensor.name, "<", values[:2][-1]) in thresholds)
        last = len(values) - int(Comparison(sensor.name, "<", values[-1]) in thresholds)
        comparisons += [Comparison(sensor.name, "=", value) for value in values[first:last]]
    return comparisons


def _list_candidates(vocabulary: Vocabulary, proposals: Mapping[str, Proposal]) -> Iterator[Schema]:
    for name, proposal in proposals.items():
        for rule in (rule for rule in proposal.rules if rule.is_candidate and rule.effect_index):
            conditions = [Condition(str(item), is_on) for item, is_on in rule.context.items()]
            effect = Condition(f"{name} {proposal.effects[rule.effect_index]}", True)
            context = vocabulary.spelled(vocabulary.literals(conditions))
            result = vocabulary.spelled(vocabulary.literals([effect]))
            for action in rule.actions:
                yield Schema(context, vocabulary.primitive_actions[action], result)
