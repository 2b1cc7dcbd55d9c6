"""The network: its schema nodes and their links, and what each node holds at the moment."""

from typing import NamedTuple

import numpy as np

from clasm.base.literals import item_count, item_of
from clasm.core.vocabulary import Ragged, Vocabulary
from clasm.learners.marginal.mechanism import proven
from clasm.learners.marginal.tables import NONE, Tables

SLOPE_CYCLES = 5


class Network(NamedTuple):
    """Schema nodes, parents first. A node has its parent's context links and one more."""

    slots: np.ndarray  # in the engine's tables
    parents: np.ndarray
    conditions: np.ndarray  # a literal. A composite action's schemas begin with its goal.
    results: np.ndarray  # a target: a literal, or one of the `sets`
    actions: np.ndarray
    priorities: np.ndarray  # for each item: how much else must be in place to change it
    sets: Ragged  # the results of several items
    wholes: np.ndarray  # for each schema, the one of those that is its context, or NONE

    @classmethod
    def of(
        cls, tables: Tables, vocabulary: Vocabulary, sets: list[list[int]], acting: bool
    ) -> Network:
        table = tables.in_use()
        primitive = table["action"] < len(vocabulary.primitive_actions)
        reliable = proven(table)
        # Composite actions matter to the network only as ways to a goal.
        member = (table["action"] != NONE) & (primitive | reliable & acting)
        layers = [np.flatnonzero(member & (table["parent"] == NONE))]
        while len(layers[-1]):
            layers.append(np.flatnonzero(member & np.isin(table["parent"], layers[-1])))
        slots = np.concatenate(layers)
        nodes, node_of = table[slots], np.full(len(table) + 1, NONE)
        node_of[slots] = np.arange(len(slots))
        goals = np.full(len(tables.actions), NONE)
        goals[tables.composite[tables.composite != NONE]] = np.flatnonzero(tables.composite != NONE)
        conditions = np.where(nodes["parent"] == NONE, goals[nodes["action"]], nodes["condition"])
        priorities = np.zeros(item_count(tables.contexts.shape[2]), np.int64)
        if acting:
            single = table["target"] < tables.contexts.shape[2]
            trusted = np.flatnonzero(reliable & primitive & single).tolist()
            priorities[: len(vocabulary.items)] = _priorities(tables, vocabulary, trusted)
        results, actions = nodes["target"].astype(np.int64), nodes["action"].astype(np.int64)
        parents, wholes = node_of[nodes["parent"]], np.full(len(slots), NONE)
        for target, literals in enumerate(sets if acting else (), tables.contexts.shape[2]):
            key = np.bitwise_xor.reduce(tables.keys[literals])
            wholes[(nodes["key"] == key) & primitive[slots]] = target
        return cls(
            slots, parents, conditions, results, actions, priorities, Ragged.of(sets), wholes
        )

    def links(self) -> int:
        """Context and result links."""
        depths = (self.conditions != NONE).astype(int)
        for node in np.flatnonzero(self.parents != NONE):
            depths[node] += depths[self.parents[node]]
        return int(depths.sum()) + len(depths)


class Nodes(NamedTuple):
    """Each node's state: the items first, then the bare schemas, then the network's schemas."""

    activation: np.ndarray
    trace: np.ndarray  # 1 just after it was taken or borne out, and fading; attention follows it
    earlier: np.ndarray  # cycles x nodes: the last few activations
    desirability: np.ndarray
    attention: np.ndarray
    spotlit: np.ndarray
    applicable: np.ndarray
    responding: np.ndarray  # the share of its result that was broadcast

    @classmethod
    def at_rest(cls, count: int) -> Nodes:
        activation, trace, desirability, attention, responding = np.zeros((5, count), np.float32)
        earlier, (spotlit, applicable) = (
            np.zeros((SLOPE_CYCLES, count), np.float32),
            np.zeros((2, count), bool),
        )
        return cls(
            activation, trace, earlier, desirability, attention, spotlit, applicable, responding
        )

    def rearranged(self, sources: np.ndarray) -> Nodes:
        """The state of the nodes at `sources`; one that is NONE starts at rest."""
        return Nodes(
            *(np.ascontiguousarray(part[..., sources] * (sources != NONE)) for part in self)
        )


def _priorities(tables: Tables, vocabulary: Vocabulary, reliable: list[int]) -> np.ndarray:
    """For each item, the number of other sensors that the schemas which change it depend on."""
    items = np.arange(len(vocabulary.items))
    sensors = np.where(vocabulary.categories < 0, items, vocabulary.categories)
    depends = np.eye(len(items), dtype=bool)
    for slot in reliable:
        needs = item_of(np.array(tables.context(slot), int))
        depends[sensors[item_of(tables.schemas["target"][slot])], sensors[needs]] = True
    for middle in items:
        depends |= depends[:, [middle]] & depends[middle]
    return depends.sum(axis=1)[sensors]
