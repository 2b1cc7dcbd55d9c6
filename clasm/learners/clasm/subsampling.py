"""A long log is learned from a sample: evenly spaced steps, and rare events that have a cause."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from clasm.data.amounts import beyond_unsaid
from clasm.data.experience import Experience
from clasm.data.packed import stretch_of
from clasm.data.sensors import OFF, ON
from clasm.induction.criterion import compute_table_gain, is_significant
from clasm.induction.noise import NoiseModel
from clasm.learners.base import Progress
from clasm.learners.clasm.incremental import (
    add_counts,
    correct_readings,
    count_trials,
    find_errors,
    restore_noise_model,
)
from clasm.model.model import Model

# A sample has at most this many blocks. Together they are as long as a log that is learned whole.
MAX_BLOCK_COUNT = 2000
# This many are evenly spaced, which leaves room for hundreds of rare events.
UNIFORM_BLOCK_COUNT = 1400
# Those come in runs of this many, so that hidden state can be followed through them.
BLOCKS_PER_RUN = 50
# This many examples of an event are enough to find its conditions.
EXAMPLE_COUNT = 30

LevelLoop = Callable[[Experience, Model | None], Iterator[Model]]
Event = tuple[int, int]  # an action, and an item that the model mispredicted under it


@beyond_unsaid()
def fit_subsample(
    run_levels: LevelLoop, log: Experience, start: Model | None, progress: Progress
) -> Model:
    """Return the last model of `run_levels` on a sample of `log`, counted on all of `log`.

    `start` is a model to continue from.
    """
    blocks = _assign_blocks(log)
    run_count = UNIFORM_BLOCK_COUNT // BLOCKS_PER_RUN
    run_starts = np.linspace(0, blocks[-1] - BLOCKS_PER_RUN, run_count).astype(int)
    chosen = set(np.add.outer(run_starts, np.arange(BLOCKS_PER_RUN)).flat)
    uniform_count = len(chosen)
    sample = log.excerpt(np.isin(blocks, list(chosen)))
    *_, model = run_levels(sample, start)
    noise_model = restore_noise_model(model, sample)
    for steps in _find_rare_events(model, noise_model, log, sample, progress):
        if len(chosen) >= MAX_BLOCK_COUNT:
            break
        chosen.update(blocks[steps])
    if len(chosen) > uniform_count:
        sample = log.excerpt(np.isin(blocks, list(chosen)))
        *_, model = run_levels(sample, start)
        noise_model = restore_noise_model(model, sample)

    progress("the counts", 0, 1)
    counts = -count_trials(model, correct_readings(noise_model, sample))
    for stretch in log.stretches():
        counts += count_trials(model, correct_readings(noise_model, stretch))
    return add_counts(model, counts, log)


def _assign_blocks(log: Experience) -> np.ndarray:
    """Return the block of each step of `log`. A block starts with an episode, if one is near."""
    length = max(1, stretch_of(len(log.items)) // MAX_BLOCK_COUNT)
    edges = np.arange(length, len(log), length)
    episode_starts = np.flatnonzero(np.append(log.starts, True))
    next_starts = episode_starts[episode_starts.searchsorted(edges)]
    is_first = np.zeros(len(log) + 1, np.int32)
    is_first[np.where(next_starts < edges + length, next_starts, edges)] = 1
    return is_first[:-1].cumsum(dtype=np.int32)


def _find_rare_events(
    model: Model,
    noise_model: NoiseModel | None,
    log: Experience,
    sample: Experience,
    progress: Progress,
) -> Iterator[list[int]]:
    """Yield steps of `log` for each event that `sample` has too few of, the rarest first.

    An event that depends on no item is left out: a fit would overestimate its probability.
    """
    totals: Counter[Event] = Counter()
    examples: dict[Event, list[int]] = defaultdict(list)
    offset = 0
    for stretch in log.stretches():
        progress("what the rest adds", offset, len(log))
        steps, items = find_errors(model, correct_readings(noise_model, stretch))
        for step, item in zip(steps.tolist(), items.tolist(), strict=True):
            event = (int(stretch.actions[step]), item)
            totals[event] += 1
            if totals[event] <= EXAMPLE_COUNT:
                examples[event].append(offset + step)
        offset += len(stretch)

    @cache
    def count_usual_values(action: int) -> np.ndarray:
        return _count_values(sample.before[sample.actions == action])

    item_names = np.array(log.items)
    for (action, item), total in reversed(totals.most_common()):
        if total * len(sample) >= EXAMPLE_COUNT * len(log):
            return
        counts = _count_values(log.before[np.array(examples[action, item])])
        gains = compute_table_gain(np.stack([counts, count_usual_values(action)], axis=1))
        gains[item_names == model.vocabulary.items[item]] = 0
        if total > 1 and is_significant(float(gains.max()), math.log(len(gains))):
            yield examples[action, item]


def _count_values(states: np.ndarray) -> np.ndarray:
    """Return how often each item is Off, and how often On, in `states`."""
    return np.stack([(states == value).sum(axis=0) for value in (OFF, ON)], axis=1)
