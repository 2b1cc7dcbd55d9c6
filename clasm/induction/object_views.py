"""Views of objects. A binding gives an object to each slot, and the atoms are facts about slots.

The first slots are an action's arguments. `deictic_references` adds further ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, product

import numpy as np

from clasm.base.literals import literal_of
from clasm.core.families import Members
from clasm.core.terms import Argument, Phrase, Term, Variable
from clasm.data.facts import ANY_TYPE, Signature
from clasm.data.sensors import ON
from clasm.induction.dataset import Dataset, View
from clasm.induction.layers import (
    Layer,
    Predicate,
    create_view,
    list_layers,
    list_predicates,
    mark_items,
)
from clasm.induction.table import PADDING, TransitionTable, group_rows

NO_OBJECT = -1


def generate_variables() -> Iterator[Variable]:
    """Yield variables for slots without a name."""
    yield from map(Variable, "xyzuvw")
    yield from (Variable(f"x{number}") for number in count(7))


class Facts:
    """The families over objects in a `table`, with each object as an integer id."""

    def __init__(self, table: TransitionTable) -> None:
        vocabulary = table.vocabulary
        self.table = table
        self.is_declared = vocabulary.signature is not None  # the log itself names its objects
        self.signature = vocabulary.signature or Signature()
        self.parameter_types = dict(self.signature.predicates)
        families = [family for family in vocabulary.families if not family.places]
        self.layers = [one for family in families for one in list_layers(family, vocabulary.named)]
        self.predicates = list_predicates(self.layers, vocabulary)
        self.is_member = mark_items(self.predicates, len(vocabulary.items))

        locations = [location for layer in self.layers for location in layer.sensors]
        for verb in vocabulary.action_families:
            locations += vocabulary.action_members[verb.name]
        names = {one for location in locations for one in location}
        names.update(name for name, _ in self.signature.constants)
        self.objects: list[Argument] = sorted(names, key=str)
        self.ids = {name: index for index, name in enumerate(self.objects)}
        # For each layer, members x positions; and for each predicate, each member's item.
        self.members = {layer: self.encode_objects(list(layer.sensors)) for layer in self.layers}
        self.items = {
            p: np.array([p.items.get(one, table.false_item) for one in p.layer.sensors])
            for p in self.predicates
        }
        self._member_indices = {
            layer: {tuple(ids): index for index, ids in enumerate(members.tolist())}
            for layer, members in self.members.items()
        }
        self.position_objects = {
            layer: [set(column) for column in members.T.tolist()]
            for layer, members in self.members.items()
        }

    def encode_objects(self, locations: Sequence[Sequence[Argument]]) -> np.ndarray:
        """Return the ids of the objects in `locations`, a row for each."""
        ids = [[self.ids[one] for one in location] for location in locations]
        return np.array(ids, np.int64).reshape(len(ids), -1)

    def find_members(self, layer: Layer, objects: np.ndarray) -> np.ndarray:
        """Return the index of the member of `layer` about each row of `objects`, or -1."""
        indices = self._member_indices[layer]
        return np.array([indices.get(ids, -1) for ids in map(tuple, objects.tolist())], np.int64)

    def get_type(self, layer: Layer, position: int) -> str:
        """Return the type that the signature declares at `position` of `layer`."""
        parameters = self.parameter_types.get(layer.family.name)
        return parameters[position][1] if parameters else ANY_TYPE

    def list_frames(self) -> list[Frame]:
        """Return the frame of each verb, and of each action without arguments, that was taken."""
        vocabulary = self.table.vocabulary
        verbs = {
            verb.name: vocabulary.action_members[verb.name]
            for verb in vocabulary.action_families
            if not verb.places
        }
        grouped = {name for members in verbs.values() for name in members.values()}
        actions: list[tuple[str, Members]] = list(verbs.items())
        actions += [(one, {(): one}) for one in vocabulary.primitive_actions if one not in grouped]
        frames = [self._create_frame(name, members) for name, members in actions]
        return [frame for frame in frames if len(frame.rows)]

    def _create_frame(self, name: str, members: Members) -> Frame:
        table = self.table
        member_of_action = np.full(len(table.vocabulary.primitive_actions), -1)
        actions = [table.vocabulary.action_index[action] for action in members.values()]
        member_of_action[actions] = np.arange(len(actions))
        row_members = member_of_action[table.experience.actions[table.steps]]
        rows = np.flatnonzero((row_members >= 0) & (table.steps != PADDING))

        slots: dict[Argument, str] = {}
        declared = dict(self.signature.actions).get(name, ())
        for index, variable in zip(
            range(len(next(iter(members)))), generate_variables(), strict=False
        ):
            if declared:
                slots[Variable(declared[index][0])] = declared[index][1]
            else:
                slots[variable] = ANY_TYPE
        objects = self.encode_objects(list(members))[row_members[rows]]
        frame = Frame(self, Term(name, tuple(slots)), slots, rows, objects)
        for constant, kind in self.signature.constants:
            frame = frame.add_slot(constant, kind, np.full(len(rows), self.ids[constant]))
        return frame


@dataclass(frozen=True, eq=False)
class Frame:
    """The rows of one action, with an object in each slot."""

    facts: Facts
    action: Term
    slots: dict[Argument, str]  # each with its type
    rows: np.ndarray  # of the table
    objects: np.ndarray  # rows x slots
    references: dict[Argument, Term] = field(default_factory=dict)  # the fact that fills a slot
    quantified: Variable | None = None  # the slot that every object fills in turn

    def add_slot(self, slot: Argument, kind: str, objects: np.ndarray) -> Frame:
        """Return the frame with one more `slot` of type `kind`, which holds `objects`."""
        slots = self.slots | {slot: kind}
        return replace(self, slots=slots, objects=np.column_stack([self.objects, objects]))

    def quantify(self, slot: Variable, kind: str, objects: np.ndarray) -> Frame:
        """Return the frame with each row once for each of `objects` in a further `slot`."""
        repeated = replace(
            self,
            rows=self.rows.repeat(len(objects)),
            objects=self.objects.repeat(len(objects), axis=0),
            quantified=slot,
        )
        return repeated.add_slot(slot, kind, np.tile(objects, len(self.rows)))

    def list_fitting_slots(self, layer: Layer) -> list[list[int]]:
        """Return, for each position of `layer`, the indices of the slots that may stand there."""
        facts = self.facts
        return [
            [
                index
                for index, kind in enumerate(self.slots.values())
                if not objects.isdisjoint(self._slot_objects[index])
                and facts.signature.is_a(kind, facts.get_type(layer, position))
            ]
            for position, objects in enumerate(facts.position_objects[layer])
        ]

    @cached_property
    def bindings(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct rows of `objects`, and the index of each row's."""
        distinct, indices = np.unique(self.objects, axis=0, return_inverse=True)
        return distinct, indices.ravel()

    @cached_property
    def dataset(self) -> Dataset:
        segments = group_rows(self.rows, self.bindings[1])
        return Dataset.from_segments(self.view, Phrase.of(self.action), segments)

    @cached_property
    def view(self) -> View:
        facts = self.facts
        atoms, items = self._list_atoms()
        ground_items = np.flatnonzero(~facts.is_member)
        is_target = np.ones(len(atoms) + len(ground_items), bool)
        if self.quantified:
            is_target[: len(atoms)] = [self.quantified in location for _, _, location in atoms]
            is_target[len(atoms) :] = False
        is_single = facts.is_declared or not any(isinstance(one, Variable) for one in self.slots)
        return create_view(
            facts.table,
            "arguments and each object" if self.quantified else "arguments",
            atoms,
            items,
            ground_items,
            is_target=is_target,
            references=self._list_references(atoms),
            min_binding_count=1 if is_single else 2,
            has_row_per_step=not self.quantified,
        )

    @cached_property
    def _slot_objects(self) -> list[set[int]]:
        return [set(column) for column in self.bindings[0].T.tolist()]

    def _list_atoms(self) -> tuple[list[tuple[str, Predicate, tuple]], np.ndarray]:
        """Return each fact about the slots that some binding has, and bindings x their items."""
        facts = self.facts
        table = facts.table
        bindings = self.bindings[0]
        slots = list(self.slots)
        atoms: list[tuple[str, Predicate, tuple]] = []
        columns = []
        for layer in sorted(facts.layers, key=lambda one: one.kinds == {"number"}):
            predicates = [predicate for predicate in facts.predicates if predicate.layer is layer]
            for indices in product(*self.list_fitting_slots(layer)):
                objects = bindings[:, list(indices)]
                members = facts.find_members(layer, objects)
                if (members < 0).all():
                    continue
                location = tuple(slots[index] for index in indices)
                # A fact that the log lacks is false. One about an empty slot has no value.
                is_empty = (objects == NO_OBJECT).any(axis=1)
                missing = np.where(is_empty, table.absent_item, table.false_item)
                for predicate in predicates:
                    phrase: str = predicate.make_phrase(location)
                    if location in predicate.items:  # a fact about constants has its own name
                        phrase = table.vocabulary.items[predicate.items[location]]
                    atoms.append((phrase, predicate, location))
                    columns.append(np.where(members < 0, missing, facts.items[predicate][members]))
        return atoms, np.array(columns, np.int64).reshape(len(atoms), len(bindings)).T

    def _list_references(self, atoms: list[tuple[str, Predicate, tuple]]) -> dict[int, tuple]:
        """Return, for each of `atoms`, the literals of the facts that identify its objects."""
        if not self.references:
            return {}
        indices = {p.layer.make_term(location): i for i, (_, p, location) in enumerate(atoms)}
        references = {}
        for index, (_, _, location) in enumerate(atoms):
            mentioned = set(location)
            literals = []
            for slot, fact in reversed(self.references.items()):
                if slot in mentioned:
                    mentioned.update(fact.arguments)
                    literals.append(literal_of(indices[fact], ON))
            references[index] = tuple(literals)
        return references
