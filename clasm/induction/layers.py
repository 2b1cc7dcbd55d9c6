"""Layers and predicates: what the members of a family have in common, for grids and objects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clasm.core.families import Family
from clasm.core.terms import Argument, Phrase, Term
from clasm.core.vocabulary import Vocabulary
from clasm.data.effects import Effect
from clasm.data.sensors import Sensor
from clasm.induction.dataset import NO_CATEGORY, View
from clasm.induction.table import TransitionTable

Location = tuple[Any, ...]  # a cell's coordinates, or a fact's objects


@dataclass(frozen=True, eq=False)
class Layer:
    """One channel of a family: a sensor at each location."""

    family: Family
    channel: tuple[int, ...]
    sensors: dict[Location, Sensor]

    def make_term(self, location: Sequence[Argument]) -> Term:
        """Return the term of the member at `location`, which may have variables."""
        arguments = list(location)
        for axis, index in zip(self.family.channels, self.channel, strict=True):
            arguments.insert(axis, index)
        return Term(self.family.name, tuple(arguments))

    @property
    def kinds(self) -> set[str]:
        return {sensor.kind for sensor in self.sensors.values()}

    @property
    def values(self) -> tuple[str, ...]:
        """The values that its members take between them, with numbers in their order."""
        values = {value for sensor in self.sensors.values() for value in sensor.values}
        return tuple(
            sorted(values, key=lambda value: (len(value) if value.isdigit() else 0, value))
        )


@dataclass(frozen=True, eq=False)
class Predicate:
    """An item that the members of a layer share: a value, a threshold or an effect."""

    layer: Layer
    relation: str
    value: str | Effect | None  # an effect's factors may be the keys of `factor_layers`
    items: dict[Location, int]
    is_category: bool  # whether it excludes the layer's other such predicates
    factor_layers: Mapping[str, Layer]

    def make_phrase(self, location: Sequence[Argument]) -> Phrase:
        """Return the predicate as said of the member at `location`."""
        term = self.layer.make_term(location)
        if not isinstance(self.value, Effect):
            return Phrase.of(term, self.value, self.relation)
        names = {key: str(layer.make_term(location)) for key, layer in self.factor_layers.items()}
        phrase = Phrase.of(term, str(self.value.renamed(names)), self.relation)
        phrase.spread = self.value.spread
        return phrase


def list_layers(family: Family, sensors: Mapping[str, Sensor]) -> list[Layer]:
    """Return a layer for each channel of `family` among `sensors`."""
    channels: dict[Any, dict[Location, Sensor]] = defaultdict(dict)
    for arguments, name in family.among(sensors).items():
        channel = tuple(arguments[axis] for axis in family.channels)
        location = tuple(one for axis, one in enumerate(arguments) if axis not in family.channels)
        channels[channel][location] = sensors[name]
    return [Layer(family, channel, members) for channel, members in channels.items()]


def list_predicates(layers: Sequence[Layer], vocabulary: Vocabulary) -> list[Predicate]:
    """Return the predicates of `layers`, with their items in `vocabulary`."""
    return [
        predicate
        for layer in layers
        for predicate in (
            _list_number_predicates(layer, layers, vocabulary)
            if layer.kinds == {"number"}
            else _list_value_predicates(layer, vocabulary)
        )
    ]


def create_view(
    table: TransitionTable,
    frame: str,
    atoms: Sequence[tuple[str, Predicate, Sequence[Argument]]],
    items: np.ndarray,
    ground_items: np.ndarray,
    **options: Any,
) -> View:
    """Return a view of `atoms` and then `ground_items`, which are the same under every binding.

    Each atom is a phrase, with its predicate and location. `items` is bindings x atoms, and
    `options` are further fields of the view.
    """
    vocabulary = table.vocabulary
    sensor_ids: dict[tuple, int] = {}
    categories = [
        len(vocabulary.items) + sensor_ids.setdefault((p.layer, *location), len(sensor_ids))
        if p.is_category
        else NO_CATEGORY
        for _, p, location in atoms
    ]
    return View(
        table,
        frame,
        (*(phrase for phrase, _, _ in atoms), *(vocabulary.items[item] for item in ground_items)),
        np.hstack([items, np.tile(ground_items, (len(items), 1))]),
        np.append(np.array(categories, np.int64), vocabulary.categories[ground_items]),
        **options,
    )


def mark_items(predicates: Sequence[Predicate], item_count: int) -> np.ndarray:
    """Return, for each of `item_count` items, whether one of `predicates` has it."""
    is_member = np.zeros(item_count, bool)
    for predicate in predicates:
        is_member[list(predicate.items.values())] = True
    return is_member


def _list_value_predicates(layer: Layer, vocabulary: Vocabulary) -> Iterator[Predicate]:
    is_binary = layer.kinds == {"binary"}
    items: dict[str | None, dict[Location, int]] = defaultdict(dict)
    for location, sensor in layer.sensors.items():
        first_item = vocabulary.place(sensor.items[0])
        for item, value in enumerate([None] if is_binary else sensor.values, first_item):
            items[value][location] = item
    for value in [None] if is_binary else layer.values:
        yield Predicate(layer, "=", value, items[value], not is_binary, {})


def _list_number_predicates(
    layer: Layer, layers: Sequence[Layer], vocabulary: Vocabulary
) -> Iterator[Predicate]:
    """Yield the effects and thresholds that every member of `layer` has."""
    siblings = {f"\0{index}": one for index, one in enumerate(layers) if one.kinds == {"number"}}
    locations = {sensor.name: location for location, sensor in layer.sensors.items()}
    items: dict[tuple[str, str], dict[Location, int]] = defaultdict(dict)
    effects = {}
    for location, sensor in layer.sensors.items():
        names = {
            sibling.sensors[location].name: key
            for key, sibling in siblings.items()
            if location in sibling.sensors
        }
        for item, effect in enumerate(sensor.effects, vocabulary.place(sensor.items[0])):
            template = effect.renamed(names)
            effects[str(template)] = template
            items[" ", str(template)][location] = item
    for sensor in vocabulary.sensors:
        if sensor.compares and sensor.compares.number in locations:
            key = sensor.compares.relation, sensor.compares.spelled_edge
            items[key][locations[sensor.compares.number]] = vocabulary.place(sensor.name)
    for (relation, text), members in items.items():
        if len(members) == len(layer.sensors):
            is_effect = relation == " "
            value = effects[text] if is_effect else text
            yield Predicate(layer, relation, value, members, is_effect, siblings)
