"""A binary heap of numbers by priority, in an array whose first cell holds their count."""

import numpy as np

from clasm.base.compiled import part

NUMBERS = 2**32  # a cell is its priority times this, plus its number: the lower wins a tie


@part
def push(heap: np.ndarray, priority: int, number: int) -> None:
    heap[0] += 1
    at, cell = heap[0], priority * NUMBERS + number
    while at > 1 and heap[at // 2] > cell:
        heap[at], at = heap[at // 2], at // 2
    heap[at] = cell


@part
def pop(heap: np.ndarray) -> tuple[int, int]:
    """The lowest priority, and its number."""
    top, cell, at, child = heap[1], heap[heap[0]], 1, 2
    heap[0] -= 1
    while child <= heap[0]:
        child += child < heap[0] and heap[child + 1] < heap[child]
        if heap[child] >= cell:
            break
        heap[at], at, child = heap[child], child, 2 * child
    heap[at] = cell
    return top // NUMBERS, top % NUMBERS
