"""Train and harvest: one map on one dataset, and the schemas in its weights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel
from clasm.base.errors import LIMITS, check_limit
from clasm.base.literals import item_of, literal_of, value_of
from clasm.core.schema import Schema
from clasm.data.sensors import OFF, ON
from clasm.induction.constants import MAX_DENSE_MAP_ITEM_COUNT
from clasm.induction.dataset import NO_CATEGORY, Dataset, DatasetArrays
from clasm.induction.table import unpack_masks
from clasm.run.maps import ActionMap
from clasm.som.rows import Rows
from clasm.som.stability import FEWEST_ROWS, Schedule, train_until_stable
from clasm.som.trainers import TRAINERS


class MapSettings(NamedTuple):
    """How maps are trained and harvested. `CLASM` documents all but `presents_every_step`."""

    side: int
    threshold: float
    trainer: str
    schedule: Schedule
    seed: int
    presents_every_step: bool  # otherwise an epoch is a sample, which is all that a harvest needs


@dataclass(frozen=True)
class TrainedMap:
    """A map, with its weights at full precision."""

    dataset: Dataset
    weights: np.ndarray  # side x side x (contexts, then changes)
    atoms: np.ndarray  # the indices of those that have weights; the others were always Off
    record: ActionMap  # what a model keeps


def train_map(
    dataset: Dataset, settings: MapSettings, level: int, changes: np.ndarray | None = None
) -> TrainedMap:
    """Train a map on the rows of `dataset` until it is stable.

    `changes` holds the rows with an unexplained change. Where a view has a row for each cell or
    object, most rows are idle, so the map sees a sample of which half are from `changes`. Only a
    ground map's hits count every step.
    """
    view = dataset.view
    actions = dataset.table.vocabulary.action_index
    rng = np.random.default_rng([settings.seed, level, actions.get(dataset.action, len(actions))])
    sample_size = FEWEST_ROWS * settings.side**2
    if changes is not None and not view.has_row_per_step:
        halves = (changes, dataset.masks & ~changes)
        segments, bits = np.hstack([_sample_rows(rows, sample_size // 2, rng) for rows in halves])
        counts = np.ones(len(segments), np.int64)
    elif view.frame and np.bitwise_count(dataset.masks).sum() > sample_size:
        segments, bits = _sample_rows(dataset.masks, sample_size, rng)
        counts = dataset.weights[segments]
    else:
        segments, bits = np.nonzero(unpack_masks(dataset.masks))
        counts = dataset.weights[segments]

    vectors = encode_vectors(dataset, segments, bits)
    atoms = find_mapped_atoms(vectors)
    is_sparse = len(atoms) < len(view.atoms)
    if is_sparse:
        vectors = np.ascontiguousarray(vectors[:, np.append(atoms, atoms + len(view.atoms))])

    side = settings.side
    weights = rng.random((side, side, vectors.shape[1]), np.float32)
    weights[..., len(atoms) :] = 2 * weights[..., len(atoms) :] - 1  # changes lie in -1..1
    trainer = TRAINERS[settings.trainer](weights, Rows.from_halves(vectors))
    presentations = np.repeat(np.arange(len(counts)), counts)
    epoch_size = len(presentations) if settings.presents_every_step else 0
    read_signs = partial(compute_signs, threshold=settings.threshold)
    stability = train_until_stable(
        trainer, presentations, epoch_size, read_signs, settings.schedule, rng
    )

    weights = trainer.weights()
    hits = np.bincount(trainer.winners(), counts, side * side).astype(np.int64).reshape(side, side)
    names = tuple(str(view.atoms[atom]) for atom in atoms) if view.frame or is_sparse else ()
    record = ActionMap(
        level, dataset.action, weights.astype(np.float16), hits, stability, None, view.frame, names
    )
    return TrainedMap(dataset, weights, atoms, record)


def encode_vectors(dataset: Dataset, segments: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """Return twice the vector of the row at each of `bits` in `segments`.

    A vector is the atoms before the step (On 1, Off 0, Unknown 0.5), and then their changes.
    """
    vectors = np.empty((len(segments), 2 * len(dataset.view.atoms)), np.int8)
    rows = np.stack([segments, bits], axis=1)
    _encode_vectors(dataset.arrays, dataset.table.changes, dataset.view.is_target, rows, vectors)
    return vectors


def find_mapped_atoms(vectors: np.ndarray) -> np.ndarray:
    """Return the atoms that a map of `vectors` has weights for: all, unless few of many occur."""
    atom_count = vectors.shape[1] // 2
    if atom_count > MAX_DENSE_MAP_ITEM_COUNT:
        occurring = np.flatnonzero(vectors.any(axis=0).reshape(2, -1).any(axis=0))
        if 0 < 4 * len(occurring) < atom_count:
            return occurring
    return np.arange(atom_count)


def check_map_size(datasets: Sequence[Dataset], side: int) -> None:
    """Refuse `datasets` whose maps, of `side` x `side` nodes, would not fit in memory."""
    limit = "weights in a level's maps"
    weights_per_atom = 2 * side**2
    if weights_per_atom * sum(len(dataset.view.atoms) for dataset in datasets) > LIMITS[limit]:
        atom_count = 0
        for dataset in datasets:
            vectors = encode_vectors(dataset, *np.nonzero(unpack_masks(dataset.masks)))
            atom_count += len(find_mapped_atoms(vectors))
        check_limit(limit, weights_per_atom * atom_count, "Use a smaller --side.")


def compute_signs(weights: np.ndarray, threshold: float) -> np.ndarray:
    """Return +1 where `weights` read as On by `threshold`, -1 where Off, and 0 elsewhere."""
    floors = np.repeat(np.array([1 - threshold, -threshold], np.float32), weights.shape[-1] // 2)
    return (weights > threshold).view(np.int8) - (weights < floors).view(np.int8)


class Harvest:
    """The schemas in the weights of `trained`: one for each node with a result, without duplicates.

    A harvested schema has a condition for nearly every atom, so it is decoded only on demand.
    """

    def __init__(self, trained: TrainedMap, threshold: float) -> None:
        dataset = trained.dataset
        view = dataset.view
        self.dataset = dataset
        self.level = trained.record.level
        signs = compute_signs(trained.weights, threshold).reshape(-1, 2, len(trained.atoms))
        self._is_mapped = np.isin(np.arange(len(view.atoms)), trained.atoms)
        literals = np.zeros((len(signs), 2, view.literal_count), bool)
        literals[:, 0, literal_of(np.flatnonzero(~self._is_mapped), OFF)] = True
        literals[..., literal_of(trained.atoms, OFF)] = signs < 0
        literals[..., literal_of(trained.atoms, ON)] = signs > 0

        may_result = np.repeat(view.is_target, 2)
        if goal := dataset.table.vocabulary.goals.get(dataset.action):
            may_result[[view.literal_index[goal], view.literal_index[goal.opposite()]]] = False
        literals[:, 1] &= may_result
        has_result = literals[:, 1].any(axis=1)
        if not self._is_mapped.all():  # such an action has few steps, and most nodes win none
            has_result &= trained.record.hits.ravel() > 0

        duplicates = defaultdict(list)
        for node in np.flatnonzero(has_result).tolist():
            duplicates[literals[node].tobytes()].append(node)
        self.nodes = list(duplicates.values())
        firsts = [nodes[0] for nodes in self.nodes]
        self.contexts = literals[firsts, 0]  # schemas x literals
        self.results = literals[firsts, 1]
        self.record = replace(trained.record, harvested=len(firsts))
        self._schemas: dict[int, Schema] = {}

    def get_seeds(self, result: int) -> np.ndarray:
        """Return the contexts of the schemas that have `result`, as schemas x literals."""
        return np.asarray(self.contexts[self.results[:, result]])

    def decode_schemas(self) -> list[Schema]:
        """Return every harvested schema, counted on the dataset."""
        return [self._decode_schema(index) for index in range(len(self.nodes))]

    def find_origins(self, context: Sequence[int], results: Sequence[int]) -> list[Schema]:
        """Return the schemas that have `context` and bring `results` about, the best first."""
        brings = self.results[:, results]
        indices = np.flatnonzero(brings.any(axis=1))
        if not len(indices):
            return []
        contexts = self.contexts[indices]
        # A part of the result may have held already.
        matches = (brings[indices] | contexts[:, results]).all(axis=1)
        matches &= contexts[:, context].all(axis=1)
        indices = indices[matches]
        if len(indices) and self.dataset.is_composite:
            # Nearly every node shows a goal's side effects, so the most general stands for all.
            indices = indices[[self.contexts[indices].sum(axis=1).argmin()]]
        origins = map(self._decode_schema, indices.tolist())
        return sorted(origins, key=lambda origin: -origin.confidence)

    def _decode_schema(self, index: int) -> Schema:
        if index in self._schemas:
            return self._schemas[index]
        dataset = self.dataset
        view = dataset.view
        context = np.flatnonzero(self.contexts[index])
        if not self._is_mapped.all():
            context = context[self._is_mapped[item_of(context)]]
            categories = view.categories[item_of(context)]
            is_valued = np.isin(categories, categories[value_of(context) == ON])
            context = context[(value_of(context) == ON) | ~is_valued | (categories == NO_CATEGORY)]
        results = np.flatnonzero(self.results[index]).tolist()
        active = dataset.select_rows(context[None])[0]
        successes, failures = dataset.count_steps(
            active & dataset.select_outcomes(results)
        ).tolist()
        self._schemas[index] = Schema(
            tuple(map(view.conditions.__getitem__, context.tolist())),
            dataset.action,
            tuple(compress(view.conditions, self.results[index].tolist())),
            successes,
            successes + failures,
            self.level,
            () if dataset.is_any_action else tuple(self.nodes[index]),
            view.frame,
        )
        return self._schemas[index]


def _sample_rows(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the segments and the bits of `size` random `rows`, drawn with replacement."""
    totals = np.cumsum(np.bitwise_count(rows), dtype=np.int64)
    if not totals[-1]:
        return np.zeros((2, 0), np.int64)
    ranks = rng.integers(totals[-1], size=size)
    segments = totals.searchsorted(ranks, "right")
    ranks_from_end = totals[segments] - ranks
    counts_from_end = unpack_masks(rows[segments])[:, ::-1].cumsum(axis=1, dtype=np.int8)
    return np.stack([segments, 63 - (counts_from_end < ranks_from_end[:, None]).sum(axis=1)])


@lean_kernel
def _encode_vectors(
    arrays: DatasetArrays,
    changes: np.ndarray,
    is_target: np.ndarray,
    rows: np.ndarray,
    vectors: np.ndarray,
) -> None:
    atom_count = len(is_target)
    one = np.uint64(1)
    for index in range(len(rows)):
        segment = rows[index, 0]
        bit = np.uint64(rows[index, 1])
        before = arrays.bits[arrays.words[segment]]
        changed = changes[arrays.words[segment]]
        literals = arrays.literals[arrays.bindings[segment]]
        for atom in range(atom_count):
            off = literals[np.uint64(literal_of(atom, OFF))]
            on = off + np.uint32(1)
            value = np.int64(before[on] >> bit & one) - np.int64(before[off] >> bit & one)
            change = np.int64(changed[on] >> bit & one) - np.int64(changed[off] >> bit & one)
            vectors[index, atom] = 1 + value
            vectors[index, atom_count + atom] = 2 * change * is_target[atom]
