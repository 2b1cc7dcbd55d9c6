"""The items and actions that schemas speak of, and the numbers that kernels know them by."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from clasm.base.errors import ClasmError, some
from clasm.base.literals import item_of, negated, value_of
from clasm.core.families import Family, Members
from clasm.core.schema import CompositeAction, Schema
from clasm.core.synthetic import GradedItem, RecipeItem, SyntheticItem, TrialItem
from clasm.core.terms import Condition, Conditions, Phrase, Term, has_variables
from clasm.data.facts import Signature
from clasm.data.sensors import UNKNOWN, Sensor, item_slices
from clasm.data.spelling import spell


class Ragged(NamedTuple):
    """Lists of integers: list `i` is `values[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> Ragged:
        starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        return cls(starts, np.fromiter(chain.from_iterable(lists), np.int32, starts[-1]))

    def of_list(self, index: int) -> np.ndarray:
        return self.values[self.starts[index] : self.starts[index + 1]]


@dataclass(frozen=True)
class Vocabulary:
    """Primitive items and actions come first."""

    sensors: tuple[Sensor, ...]
    primitive_actions: tuple[str, ...]
    synthetic_items: tuple[SyntheticItem, ...] = ()
    composite_actions: tuple[CompositeAction, ...] = ()
    families: tuple[Family, ...] = ()  # of sensors
    action_families: tuple[Family, ...] = ()
    signature: Signature | None = None  # if the steps were trajectories: unsaid facts are false
    sensed: tuple[Sensor, ...] = ()  # the log's own sensors, if those above were made from them
    # The instances of general schemas. Later levels share it, since they keep the same members.
    instance_cache: dict = field(default_factory=dict, compare=False, repr=False)

    @property
    def logged(self) -> tuple[Sensor, ...]:
        """The sensors as the log had them."""
        return self.sensed or self.sensors

    @cached_property
    def primitive_items(self) -> tuple[str, ...]:
        return tuple(phrase for sensor in self.sensors for phrase in _phrases(sensor))

    @cached_property
    def numbers(self) -> dict[str, Sensor]:
        return {sensor.name: sensor for sensor in self.sensors if sensor.kind == "number"}

    @cached_property
    def items(self) -> tuple[str, ...]:
        return (*self.primitive_items, *(item.name for item in self.synthetic_items))

    @cached_property
    def actions(self) -> tuple[str, ...]:
        return (*self.primitive_actions, *(action.name for action in self.composite_actions))

    @cached_property
    def conditions(self) -> list[Condition]:
        """The condition of each literal."""
        return [Condition(item, on) for item in self.items for on in (False, True)]

    @cached_property
    def literal(self) -> dict[Condition, int]:
        return {condition: literal for literal, condition in enumerate(self.conditions)}

    @cached_property
    def action_index(self) -> dict[str, int]:
        return {action: index for index, action in enumerate(self.actions)}

    @cached_property
    def members(self) -> dict[str, Members]:
        """Each family's sensors."""
        return {f.name: f.among(sensor.name for sensor in self.sensors) for f in self.families}

    @cached_property
    def action_members(self) -> dict[str, Members]:
        return {f.name: f.among(self.primitive_actions) for f in self.action_families}

    @cached_property
    def named(self) -> dict[str, Sensor]:
        return {sensor.name: sensor for sensor in self.sensors}

    @cached_property
    def goals(self) -> dict[str, Condition]:
        return {action.name: action.goal for action in self.composite_actions}

    @cached_property
    def alternatives(self) -> list[slice]:
        """For each item, those of its categorical sensor or graded group. Empty if it has none."""
        places = zip(self.sensors, item_slices(self.sensors), strict=True)
        spans = [place for sensor, place in places if sensor.kind != "binary"]
        first = len(self.primitive_items)
        spans += [slice(first + at, first + at + len(group)) for at, group in self.graded.items()]
        found = [slice(-1, -1)] * len(self.items)
        for span in spans:
            found[span] = [span] * (span.stop - span.start)
        return found

    @cached_property
    def categories(self) -> np.ndarray:
        """For each item, the first of its alternatives, or -1."""
        return np.array([span.start for span in self.alternatives], np.int32)

    @cached_property
    def is_implied(self) -> np.ndarray:
        """For each literal, whether it is an item going Off that its sensor's new value implies."""
        literals = np.arange(len(self.conditions))
        return (self.categories[item_of(literals)] >= 0) & (value_of(literals) == 0)

    @cached_property
    def is_outcome(self) -> np.ndarray:
        """For each item, whether it tells of one step alone: a reward, an end or an effect."""
        flags = [sensor.rest != UNKNOWN for sensor in self.sensors for _ in sensor.items]
        return np.array(flags + [False] * len(self.synthetic_items))

    def unrepeated(self, literals: np.ndarray) -> np.ndarray:
        """Without the denials of a sensor whose value is given."""
        sensors, denials = self.categories[item_of(literals)], self.is_implied[literals]
        return np.asarray(literals[~(denials & np.isin(sensors, sensors[~denials]))])

    def consistent(self, literals: Set[int]) -> bool:
        """Whether some state meets all of these."""
        valued = [
            self.alternatives[item_of(literal)].start for literal in literals if value_of(literal)
        ]
        valued = [first for first in valued if first >= 0]
        return len(set(valued)) == len(valued) and not any(
            negated(lit) in literals for lit in literals
        )

    @cached_property
    def graded(self) -> dict[int, list[GradedItem]]:
        """The groups of graded items, by the place of their first among the synthetic items."""
        groups: dict[int, list[GradedItem]] = {}
        for item in self.synthetic_items:
            if isinstance(item, GradedItem):
                groups.setdefault(item.group, []).append(item)
        return groups

    @cached_property
    def crisp(self) -> list[SyntheticItem]:
        """The synthetic items that are not graded."""
        return [item for item in self.synthetic_items if not isinstance(item, GradedItem)]

    @cached_property
    def recipes(self) -> list[RecipeItem]:
        """The item at the head of each recipe: the one whose host has a sensed result."""
        stacked = [item for item in self.crisp if isinstance(item, RecipeItem)]
        return [item for item in stacked if item.host.result[0].item in self.primitive_items]

    @cached_property
    def graded_names(self) -> frozenset[str]:
        return frozenset(item.name for group in self.graded.values() for item in group)

    def is_upkeep(self, schema: Schema) -> bool:
        """Whether a schema is one of those that carry a group's probabilities forward."""
        return bool(schema.result) and schema.result[-1].item in self.graded_names

    def literals(self, conditions: Iterable[Condition]) -> list[int]:
        return list(map(self.literal.__getitem__, conditions))

    def place(self, item: str) -> int:
        return item_of(self.literal[Condition(item, True)])

    def spelled(self, literals: Iterable[int]) -> Conditions:
        """Conditions in the order of their items, so that equal sets are equal tuples."""
        return tuple(map(self.conditions.__getitem__, sorted(literals)))

    def numbering(self, schemas: Iterable[Schema]) -> dict[Condition, int]:
        """`literal`, and after those the conditions with variables that some schemas have."""
        sides = (c.item for s in schemas if s.has_variables for c in s.context + s.result)
        more = (
            Condition(i, on)
            for i in dict.fromkeys(filter(has_variables, sides))
            for on in (False, True)
        )
        return self.literal | {
            condition: at for at, condition in enumerate(more, len(self.literal))
        }

    def ragged(self, conjunctions: Iterable[Conditions]) -> Ragged:
        return Ragged.of([self.literals(conditions) for conditions in conjunctions])

    def items_of(self, name: str) -> tuple[str, ...]:
        """The item with this name, or the items of the sensor or family with this name."""
        if name in self.items:
            return (name,)
        if name in self.named:
            return tuple(
                item for item in self.primitive_items if Condition(item, True).term.name == name
            )
        if name in self.members:
            return tuple(i for own in self.members[name].values() for i in self.named[own].items)
        raise ClasmError(f"No item or sensor is named {name!r}. Try {some(self.items)}.")

    def enough_for(self, schemas: Iterable[Schema]) -> Vocabulary:
        """Without the synthetic items that are newer than any the schemas mention.

        The last level's items are in no schema yet, and there may be thousands of them.
        """
        pending, used = list(schemas), 0
        while pending:
            mentioned: set[Condition] = set()
            for schema in pending:
                mentioned.update(schema.context, schema.result)
                if schema.action in self.goals:
                    mentioned.add(self.goals[schema.action])
            last = max((self.literal.get(condition, 0) for condition in mentioned), default=0)
            needed = item_of(last) + 1 - len(self.primitive_items)
            added = self.synthetic_items[used : max(used, needed)]
            used += len(added)
            mates = [m for i in added if isinstance(i, GradedItem) for m in self.graded[i.group]]
            pending = [setter for item in (*added, *mates) for setter in item.evidence.setters]
        return replace(self, synthetic_items=self.synthetic_items[:used])

    def predicted_by(self, group: Sequence[GradedItem]) -> list[int]:
        """The primitive items whose odds a group of graded items gives."""
        said = {c.item for item in group for setter in item.setters for c in setter.result}
        places = zip(self.sensors, item_slices(self.sensors), strict=True)
        return [i for s, at in places if said & set(s.items) for i in range(at.start, at.stop)]

    def up_to(self, level: int) -> Vocabulary:
        """Without the items and actions that later levels made."""
        return replace(
            self,
            synthetic_items=tuple(item for item in self.synthetic_items if item.level <= level),
            composite_actions=tuple(a for a in self.composite_actions if a.level <= level),
        )

    def as_of(self, level: int) -> Vocabulary:
        """As if one level had made all the items and actions."""
        return replace(
            self,
            synthetic_items=tuple(replace(item, level=level) for item in self.synthetic_items),
            composite_actions=tuple(replace(a, level=level) for a in self.composite_actions),
        )

    def with_items(self, hosts: Iterable[Schema], level: int) -> Vocabulary:
        """This vocabulary and a synthetic item for each host."""
        taken = {*self.items, *self.actions, *(sensor.name for sensor in self.sensors)}
        names = (name for number in count(1) if (name := f"[s{number}]") not in taken)
        made = (TrialItem(name, host, level) for host, name in zip(hosts, names, strict=False))
        return replace(self, synthetic_items=(*self.synthetic_items, *made))

    def with_actions(self, results: Iterable[Condition], level: int) -> Vocabulary:
        """This vocabulary and a composite action for each result that is not yet a goal."""
        made, taken = [], {*self.items, *self.actions}
        for goal in self.spelled(self.literals(set(results) - set(self.goals.values()))):
            name = f"achieve({goal})"
            while name in taken:
                name += "'"
            taken.add(name)
            made.append(CompositeAction(name, goal, level))
        return replace(self, composite_actions=(*self.composite_actions, *made))


def _phrases(sensor: Sensor) -> Iterator[Phrase]:
    if sensor.compares:
        number, relation, edge = sensor.compares
        yield Phrase.of(Term(number), spell(edge), relation)
    elif sensor.kind == "number":
        for value, effect in zip(sensor.values, sensor.effects, strict=True):
            phrase = Phrase.of(Term(sensor.name), value, " ")
            phrase.spread = effect.spread
            yield phrase
    else:
        yield from (
            Phrase.of(Term(sensor.name), v)
            for v in ([None] if sensor.kind == "binary" else sensor.values)
        )
