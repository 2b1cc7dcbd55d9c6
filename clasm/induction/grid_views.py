"""Views of a grid. A binding is a cell, and the atoms are the predicates of the cells around it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from clasm.base.literals import item_of, literal_of
from clasm.core.families import Family
from clasm.core.terms import Argument, Phrase, Term, Variable
from clasm.data.numbered import LEAST_MEMBERS
from clasm.data.sensors import ON, Sensor
from clasm.induction.constants import (
    GRID_RADIUS,
    MAX_LAYER_VALUE_COUNT,
    MAX_SQUARE_VIEW_ITEM_COUNT,
    MAX_VISIBLE_MEMBER_COUNT,
    SAMPLE_SIZE,
)
from clasm.induction.dataset import Dataset, View
from clasm.induction.layers import (
    Layer,
    Location,
    Predicate,
    create_view,
    list_layers,
    list_predicates,
    mark_items,
)
from clasm.induction.table import Segments, TransitionTable

AXES = "xy"
EACH_CELL = " cells"  # after a grid's name, the frame of the view from every cell


def group_layers(
    families: Iterable[Family], sensors: Mapping[str, Sensor]
) -> dict[tuple[Location, ...], list[Layer]]:
    """Return the layers of the grid `families` among `sensors`, by the cells that they lie over."""
    groups = defaultdict(list)
    for family in families:
        for layer in list_layers(family, sensors) if family.places else ():
            is_discrete = layer.kinds <= {"binary", "categorical"}
            if layer.kinds == {"number"} or (
                is_discrete and len(layer.values) <= MAX_LAYER_VALUE_COUNT
            ):
                groups[tuple(sorted(layer.sensors))].append(layer)
    return dict(groups)


def list_grids(table: TransitionTable) -> list[Grid]:
    """Return the grids of the families of `table` in which at least three cells change."""
    vocabulary = table.vocabulary
    has_changed = table.changes.any(axis=0).reshape(-1, 2).any(axis=1)
    grids: list[Grid] = []
    for cells, layers in group_layers(vocabulary.families, vocabulary.named).items():
        if predicates := list_predicates(layers, vocabulary):
            grid = Grid(table, np.array(cells), layers, predicates, grids)
            if np.count_nonzero(has_changed[grid.items].any(axis=0)) >= LEAST_MEMBERS:
                grids.append(grid)
    return grids


def make_variables(offset: Sequence[int]) -> tuple[Variable, ...]:
    """Return the arguments of the cell at `offset` from a binding."""
    return tuple(map(Variable, AXES, offset, strict=False))


def compute_distance(offset: Sequence[int]) -> int:
    """Return the Manhattan length of `offset`."""
    return sum(map(abs, offset))


@dataclass(frozen=True, eq=False)
class Grid:
    """The layers that lie over the same cells."""

    table: TransitionTable
    cells: np.ndarray  # cells x axes
    layers: list[Layer]
    predicates: list[Predicate]
    all_grids: list[Grid]  # of the table, this one included

    @property
    def name(self) -> str:
        return "+".join(dict.fromkeys(layer.family.name for layer in self.layers))

    @property
    def origin(self) -> tuple[int, ...]:
        return (0,) * self.cells.shape[1]

    @cached_property
    def items(self) -> np.ndarray:
        """Predicates x cells: the table's item."""
        cells = list(map(tuple, self.cells.tolist()))
        return np.array(
            [[predicate.items[cell] for cell in cells] for predicate in self.predicates]
        )

    @cached_property
    def is_member(self) -> np.ndarray:
        """For each item of the table, whether it belongs to this grid."""
        return mark_items(self.predicates, len(self.table.vocabulary.items))

    @cached_property
    def rates(self) -> np.ndarray:
        """For each predicate, the share of cells at which it holds."""
        return np.asarray(self.table.literal_rates[literal_of(self.items, ON)].mean(axis=1))

    def find_cells(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the index of the cell at each of `coordinates`, or -1 where there is none."""
        low = self.cells.min(axis=0) - 1
        shape = self.cells.max(axis=0) - low + 2
        indices = np.full(shape, -1)
        indices[tuple((self.cells - low).T)] = np.arange(len(self.cells))
        return np.asarray(indices[tuple((coordinates - low).clip(0, shape - 1).T)])

    def get_items(self, cells: np.ndarray) -> np.ndarray:
        """Return `cells` x predicates: the table's item, or the absent one for the index -1."""
        return np.where(cells[:, None] < 0, self.table.absent_item, self.items.T[cells])

    @cached_property
    def free_view(self) -> View:
        """The view from every cell, which learns the changes of that cell."""
        return self._create_view(self.name + EACH_CELL, is_free=True)

    @cached_property
    def anchored_view(self) -> View | None:
        """The view from the entity that moves most, if some predicate holds at one cell alone."""
        experience = self.table.experience
        sample = experience.before[:: max(1, len(experience) // SAMPLE_SIZE)]
        # Noise and missing readings hide it in some steps.
        is_unique = ((sample[:, self.items] == ON).sum(axis=2) == 1).mean(axis=0) > 0.5
        arrivals = self.table.changes[:, literal_of(self.items, ON)]
        arrival_counts = np.tensordot(self.table.weights, np.bitwise_count(arrivals), 1)
        is_unique &= np.count_nonzero(arrival_counts, axis=1) >= LEAST_MEMBERS
        is_unique &= [predicate.relation == "=" for predicate in self.predicates]
        if not is_unique.any():
            return None
        predicate = int((arrival_counts.sum(axis=1) * is_unique).argmax())
        return self._create_view(self.name, anchor=(literal_of(predicate, ON),))

    def list_verb_datasets(self) -> list[Dataset]:
        """Return a dataset for each verb whose arguments are cells: its binding is that cell."""
        vocabulary = self.table.vocabulary
        segments = self.table.action_segments
        datasets = []
        for verb in vocabulary.action_families:
            members = vocabulary.action_members[verb.name]
            if not verb.places or not acts_on_cells(members, self.cells):
                continue
            action_cells = np.full(len(vocabulary.primitive_actions), -1)
            actions = [vocabulary.action_index[name] for name in members.values()]
            action_cells[actions] = self.find_cells(np.array(list(members)))
            cells = action_cells[segments.keys]
            verb_segments = Segments(segments.words, cells, segments.masks).take(cells >= 0)
            action = Phrase.of(Term(verb.name, make_variables(self.origin)))
            datasets.append(Dataset.from_segments(self._verb_view, action, verb_segments))
        return datasets

    @cached_property
    def _verb_view(self) -> View:
        return self._create_view(self.name)

    def _create_view(self, frame: str, is_free: bool = False, anchor: tuple[int, ...] = ()) -> View:
        """Return a view whose atoms are ordered by distance, so that ties go to the nearest."""
        is_square = len(self.predicates) <= MAX_SQUARE_VIEW_ITEM_COUNT
        square = product(range(-GRID_RADIUS, GRID_RADIUS + 1), repeat=len(self.origin))
        offsets = [one for one in square if is_square or compute_distance(one) <= GRID_RADIUS]
        offsets.sort(key=compute_distance)
        atoms = [
            (predicate.make_phrase(make_variables(offset)), predicate, offset)
            for offset in offsets
            for predicate in self.predicates
        ]
        items = np.hstack([self.get_items(self.find_cells(self.cells + one)) for one in offsets])

        is_target = np.arange(len(atoms)) < (len(self.predicates) if is_free else len(atoms))
        if anchor:
            line_atoms, line_items = self._list_line_atoms(item_of(anchor[0]))
            atoms += line_atoms
            items = np.hstack([items, line_items])
            is_target = np.append(is_target, np.zeros(len(line_atoms), bool))

        is_visible = ~self.is_member
        is_outside_target = np.full(len(is_visible), len(self.predicates) > 1 or bool(anchor))
        for grid in self.all_grids:
            # Seen from every cell, single cells of another plane would only spell out a picture.
            # A short line beside a plane, such as an inventory, stays visible.
            is_peer = is_free and len(grid.origin) >= len(self.origin)
            if is_peer or len(grid.cells) * len(grid.layers) > MAX_VISIBLE_MEMBER_COUNT:
                is_visible &= ~grid.is_member
        return create_view(
            self.table,
            frame,
            atoms,
            items,
            np.flatnonzero(is_visible),
            is_target=np.append(is_target, is_outside_target[is_visible]),
            anchor=anchor,
            min_binding_count=LEAST_MEMBERS,
            has_row_per_step=not is_free,
        )

    def _list_line_atoms(self, index: int) -> tuple[list[tuple], np.ndarray]:
        """Return atoms that place the predicate at `index` in each row and column, and their items.

        Beside the anchor `robot(?x,?y)`, the atom `robot(0,?y)` says that `?x` is 0.
        """
        predicate = self.predicates[index]
        atoms = []
        columns = [np.zeros((len(self.cells), 0), np.int64)]
        for axis in range(len(self.origin)) if len(self.origin) > 1 else ():
            for coordinate in np.unique(self.cells[:, axis]).tolist():
                location: list[Argument] = [*make_variables(self.origin)]
                location[axis] = coordinate
                cells = self.cells.copy()
                cells[:, axis] = coordinate
                atoms.append((predicate.make_phrase(location), predicate, ("line", *location)))
                columns.append(self.get_items(self.find_cells(cells))[:, [index]])
        return atoms, np.hstack(columns)


def acts_on_cells(members: Mapping[Location, str], cells: np.ndarray) -> bool:
    """Return whether the arguments of a verb's `members` are at least half of `cells`."""
    return 2 * len(members) >= len(cells) and members.keys() <= set(map(tuple, cells.tolist()))
