"""What a world's names stand for, so that a model which knows only numbers still matches it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from clasm.data.columns import relabelled
from clasm.data.sensors import Column, Sensor


@dataclass(frozen=True)
class Positions:
    sensors: Mapping[str, str] = field(default_factory=dict)  # state_0 -> cart_position
    actions: Mapping[str, str] = field(default_factory=dict)  # left -> 0
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)  # each sensor's, in order

    def sensor(self, name: str) -> str:
        """The world's name for a model's sensor."""
        return name if name in self.sensors.values() else self.sensors.get(name, name)

    def actions_for(self, known: Collection[str], names: Sequence[str]) -> list[str]:
        """The world's actions as a model that has the `known` ones calls them."""
        named = not {*known}.isdisjoint(names) or {*known}.isdisjoint(self.actions.values())
        return list(names) if named else [self.actions.get(name, name) for name in names]

    def readings_for(self, sensor: Sensor, column: Column) -> Column:
        """The world's readings as a model's sensor spells them."""
        names = list(self.values.get(column.name, ()))
        if not names or {*names} & {*sensor.values} or not all(map(str.isdigit, sensor.values)):
            return column
        numbers = {name: str(number) for number, name in enumerate(names)}
        return relabelled(column, [numbers.get(text, text) for text in column.texts()])
