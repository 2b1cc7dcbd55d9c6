"""Deterministic machines, by evidence-driven state merging.

EM seldom finds counters and parities, where nothing short of the whole structure lowers the loss.
But such a machine has a homing word: a few symbols after which its state is known. The traces that
follow the word form a prefix tree, whose nodes are merged wherever they never disagree.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from clasm.base.compiled import kernel
from clasm.latent.code_lengths import renumber_rows
from clasm.latent.constants import (
    LAG_COUNT,
    MAX_MACHINE_COUNT,
    MAX_TABLE_SIZE,
    MAX_WORD_COUNT,
    MAX_WORD_OCCURRENCES,
    MIN_WORD_OCCURRENCES,
    STATE_COUNTS,
    TRACE_OVERLAP,
)
from clasm.latent.hmm import InputOutputHMM, SymbolSequence


class PrefixTree(NamedTuple):
    """Node 0 is the root. Edge e leads to node e until a merge redirects it, and edge 0 is none."""

    edges: np.ndarray  # node x situation
    symbols: np.ndarray  # for each edge
    destinations: np.ndarray  # for each edge
    visits: np.ndarray  # for each node


def infer_machines(sequence: SymbolSequence) -> list[InputOutputHMM]:
    """Return an HMM for each frequent homing word of `sequence` that gives a small machine."""
    situation_count = sequence.situations.max() + 1
    capacity = len(sequence.symbols) + TRACE_OVERLAP * MAX_WORD_OCCURRENCES + 1
    capacity = min(capacity, MAX_TABLE_SIZE // situation_count)
    machines: list[InputOutputHMM] = []
    failure_count = 0
    for firsts in _find_words(sequence):
        edges = np.zeros((capacity, situation_count), np.int32)
        symbols, visits = np.zeros((2, capacity), np.int64)
        tree = PrefixTree(edges, symbols, np.arange(capacity), visits)
        if not _add_traces(tree, sequence, firsts[:MAX_WORD_OCCURRENCES]):
            continue
        if states := _merge_nodes(tree):
            machines.append(_convert_tree(tree, states, sequence, firsts).run_em(3))
        else:
            failure_count += 1
        if MAX_MACHINE_COUNT in (len(machines), failure_count):
            break
    return machines


def _find_words(sequence: SymbolSequence) -> Iterator[np.ndarray]:
    """Yield the steps that follow each frequent word. The first reading of an episode is a word."""
    word_indices = np.zeros(len(sequence.symbols), np.int64)
    words = []
    for length in range(1, LAG_COUNT + 1):
        word_indices = renumber_rows([word_indices, np.roll(sequence.symbols, length)])
        counts = np.bincount(word_indices)
        words += [(counts[w], w, word_indices) for w in np.argsort(-counts)[:MAX_WORD_COUNT]]
    words.sort(key=lambda entry: -entry[0])
    is_inner = sequence.first_readings < 0
    masks = chain(
        (sequence.first_readings == reading for reading in range(sequence.outcome_count)),
        ((indices == word) & is_inner for _, word, indices in words[:MAX_WORD_COUNT]),
    )
    for mask in masks:
        if np.count_nonzero(mask) >= MIN_WORD_OCCURRENCES:
            yield np.flatnonzero(mask)


def _convert_tree(
    tree: PrefixTree, states: list[int], sequence: SymbolSequence, firsts: np.ndarray
) -> InputOutputHMM:
    """Return the HMM of the nodes `states` of `tree`, whose traces begin at the steps `firsts`."""
    counts = np.zeros((len(sequence.situations), len(states), len(states)), np.float32)
    for index, state in enumerate(states):
        for edge in filter(None, tree.edges[state]):
            destination = states.index(tree.destinations[edge])
            counts[tree.symbols[edge], index, destination] = tree.visits[state]
    initial_counts = np.zeros((sequence.outcome_count + 1, len(states)))
    readings = sequence.first_readings[firsts]
    np.add.at(initial_counts[:, 0], readings[readings >= 0], 1)
    return InputOutputHMM(sequence, counts, initial_counts, is_tied=False)


@kernel
def _add_traces(tree: PrefixTree, sequence: SymbolSequence, firsts: np.ndarray) -> bool:
    """Add the traces that begin at `firsts` until `tree` is full. Return False if two disagree."""
    edges, symbols, _, visits = tree
    node_count = 1
    for index in range(len(firsts)):
        node = 0
        visits[0] += 1
        end = min(firsts[min(index + 1, len(firsts) - 1)] + TRACE_OVERLAP, len(sequence.symbols))
        for step in range(firsts[index], end):
            symbol = sequence.symbols[step]
            is_unknown = sequence.outcomes[symbol] == sequence.outcome_count
            if is_unknown or (node and sequence.first_readings[step] >= 0):
                break
            situation = sequence.situations[symbol]
            if not edges[node, situation]:
                if node_count == len(edges):
                    return True
                edges[node, situation] = node_count
                symbols[node_count] = symbol
                node_count += 1
            node = edges[node, situation]
            if symbols[node] != symbol:
                return False
            visits[node] += 1
    return True


def _merge_nodes(tree: PrefixTree) -> list[int]:
    """Fold each frontier node, the most visited first, into the state that it agrees with most.

    Return the nodes that remain as states, or none if there are too many.
    """
    states = [0]
    is_done = np.arange(len(tree.edges)) == 0
    stacks = np.empty((2, len(tree.edges), 2), np.int64)
    while len(states) <= STATE_COUNTS[-1]:
        children = tree.edges[states].ravel()
        frontier = children[~is_done[children]]
        if not len(frontier):
            return states
        node = int(frontier[tree.visits[frontier].argmax()])
        agreements = [_fold_branch(tree, state, node, False, stacks) for state in states]
        is_done[node] = True
        if max(agreements) < 0:
            tree.destinations[node] = node
            states.append(node)
        else:
            _fold_branch(tree, states[int(np.argmax(agreements))], node, True, stacks)
    return []


@kernel
def _fold_branch(
    tree: PrefixTree, state: int, branch: int, commit: bool, stacks: np.ndarray
) -> int:
    """Fold `branch` into `state`, and undo that unless `commit`.

    Return the number of edges that agree, or -1 if any differs.
    """
    edges, symbols, destinations, visits = tree
    pending = stacks[0]
    grafts = stacks[1]
    pending[0, 0] = state
    pending[0, 1] = branch
    destinations[branch] = state
    pending_count = 1
    graft_count = 0
    agreement_count = 0
    while pending_count and agreement_count >= 0:
        pending_count -= 1
        receiver = pending[pending_count, 0]
        node = pending[pending_count, 1]
        if commit:
            visits[receiver] += visits[node]
        for situation in range(edges.shape[1]):
            edge = edges[node, situation]
            receiver_edge = edges[receiver, situation]
            if edge and not receiver_edge:
                edges[receiver, situation] = edge
                grafts[graft_count, 0] = receiver
                grafts[graft_count, 1] = situation
                graft_count += 1
            elif edge and symbols[edge] == symbols[receiver_edge]:
                pending[pending_count, 0] = destinations[receiver_edge]
                pending[pending_count, 1] = destinations[edge]
                pending_count += 1
                agreement_count += 1
            elif edge:
                agreement_count = -1
                break
    if not commit:
        for graft in range(graft_count):
            edges[grafts[graft, 0], grafts[graft, 1]] = 0
    return agreement_count
