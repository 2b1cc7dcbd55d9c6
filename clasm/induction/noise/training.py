"""Fitting the network to readings by structural expectation maximization (EM)."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from clasm.data.sensors import OFF
from clasm.induction.criterion import is_significant
from clasm.induction.noise import constants
from clasm.induction.noise.inference import Statistics, infer_states
from clasm.induction.noise.laws import estimate_weights, gather_slot_beliefs, select_laws
from clasm.induction.noise.layout import Layout
from clasm.induction.noise.network import (
    LEAF,
    Forest,
    Network,
    count_transitions,
    find_leaf_situations,
    get_leaf_starts,
    normalize_counts,
    sum_leaves,
)
from clasm.induction.noise.readings import (
    ABSENT,
    Readings,
)
from clasm.induction.noise.screening import compute_rate_bounds, find_suspects
from clasm.induction.noise.trees import add_trees, grow_trees


class Trainer:
    """EM on `readings`. Only the sensors in `is_discrete` may be noisy."""

    def __init__(
        self, layout: Layout, readings: Readings, is_discrete: np.ndarray, map_function: Callable
    ) -> None:
        self.layout = layout
        self.readings = readings
        self.is_discrete = is_discrete
        self.map_function = map_function
        self.stumps, self.read_counts = count_transitions(layout, readings)
        self.bounds = compute_rate_bounds(layout, self.stumps, self.read_counts) * is_discrete

    @cached_property
    def counts(self) -> np.ndarray:
        """The transitions of each stump. Unlike `read_counts`, they include ABSENT facts."""
        is_absent = self.readings.values == ABSENT
        if not is_absent.any():
            return self.read_counts
        values = np.where(is_absent, OFF, self.readings.values)
        return count_transitions(self.layout, self.readings._replace(values=values))[1]

    def detect_noise(self) -> np.ndarray:
        """Return the rates of the first batch of suspects that has any noisy sensor, or zeros."""
        suspects = find_suspects(
            self.layout, self.readings, self.stumps, self.read_counts, self.bounds
        )
        for start in range(0, len(suspects), constants.DETECTION_BATCH_SIZE):
            batch = suspects[start : start + constants.DETECTION_BATCH_SIZE]
            rates = self._test_suspects(np.flatnonzero(np.isin(self.layout.groups, batch)))
            if rates.any():
                return rates
        return np.zeros(len(self.bounds))

    def fit_network(self, detected_rates: np.ndarray) -> tuple[Network, np.ndarray]:
        """Return the network of all sensors, and whether each is noisy.

        A sensor that has 0 in `detected_rates` starts at the median of the others.
        """
        sensors = np.arange(len(detected_rates))
        is_detected = detected_rates > 0
        rates = np.where(is_detected, detected_rates, np.median(detected_rates[is_detected]))
        rates = np.where(self.bounds < constants.MIN_RATE, 0, np.minimum(rates, self.bounds))
        network = self._create_network(rates)
        network, statistics, estimates = self._run_em(network, sensors, 1)
        iteration_count = constants.READINGS_PER_ROUND // self.readings.values.size
        iteration_count = min(iteration_count, constants.MAX_ITERATION_COUNT)
        iteration_count = max(iteration_count, constants.MIN_ITERATION_COUNT)
        for _ in range(constants.ROUND_COUNT):
            network = self._regrow_forest(network, statistics, estimates)
            network, statistics, estimates = self._run_em(network, sensors, iteration_count)
            if (network.rates[is_detected] < constants.MIN_RATE).all():  # the trees explain it
                return network, np.zeros(len(sensors), bool)
        for _ in range(iteration_count - 1):
            network, statistics, _ = self._run_em(network, sensors, 1)
            network = select_laws(self.layout, network, statistics)
        if self.layout.slots.size:
            network = network._replace(weights=self._estimate_weights(network, sensors))
        wrong_readings = self._pool(statistics.wrong_readings)
        residuals = self._pool(statistics.wrong_estimates)
        is_corrected = residuals < constants.MAX_RESIDUAL_SHARE * wrong_readings
        is_noisy = is_corrected & (network.rates >= constants.MIN_RATE)
        is_reliable = residuals < constants.MAX_RESIDUAL_RATE * self._pool(statistics.readings)
        # The other sensors count as noisy only on the evidence of a detected one.
        return network, is_noisy & (is_noisy & is_reliable & is_detected).any()

    def _test_suspects(self, suspects: np.ndarray) -> np.ndarray:
        """Return the rate of each of `suspects` that is noisy on its own evidence, and 0 elsewhere.

        Such a sensor is a hidden Markov chain that fits significantly better than its readings do.
        """
        rates = np.zeros(len(self.bounds))
        exact, _ = self._run_e_step(self._create_network(rates), suspects)
        rates[suspects] = np.minimum(constants.INITIAL_RATE, self.bounds[suspects])
        network = self._create_network(rates)
        network, statistics, _ = self._run_em(network, suspects, constants.MAX_ITERATION_COUNT)
        gains = self._pool(statistics.log_likelihoods - exact.log_likelihoods)
        description_length = math.log(len(np.unique(self.layout.groups)))
        is_noisy = np.array([is_significant(gain, description_length) for gain in gains])
        is_noisy &= (network.rates >= constants.MIN_RATE) & (network.rates <= self.bounds)
        return np.where(is_noisy, network.rates, 0)

    def _create_network(self, rates: np.ndarray) -> Network:
        """Return the network with `rates` in which each sensor depends only on its own value."""
        sizes = np.diff(self.layout.offsets)
        return Network(
            forest=self.stumps,
            probabilities=self._subtract_noise(self.stumps, self.counts, rates),
            initial=(1 / sizes).repeat(sizes),
            rates=rates,
            weights=np.ones(len(self.stumps.roots)),
        )

    def _regrow_forest(
        self, network: Network, statistics: Statistics, estimates: np.ndarray
    ) -> Network:
        """Return `network` with trees that are grown on `estimates`, from the last `statistics`."""
        trees = grow_trees(
            self.layout, self.readings, estimates, self.is_discrete, self.map_function
        )
        forest, counts = add_trees(self.stumps, self.counts, trees)
        probabilities = self._subtract_noise(forest, counts, network.rates)
        # A stump that was in use keeps what EM has made of it.
        stump_counts = statistics.transitions[: len(self.counts)]
        fitted = np.flatnonzero(sum_leaves(self.stumps, stump_counts))
        probabilities[fitted] = network.probabilities[fitted]
        return network._replace(forest=forest, probabilities=probabilities)

    def _subtract_noise(self, forest: Forest, counts: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Return the probabilities for raw `counts`, less the wrong readings that `rates` cause."""
        stray_rates = rates / np.maximum(1, np.diff(self.layout.offsets) - 1)
        groups = self.layout.situation_groups[find_leaf_situations(forest)]
        leaf_sizes = np.diff(get_leaf_starts(forest), append=len(counts))
        stray_counts = stray_rates[groups].repeat(leaf_sizes) * sum_leaves(forest, counts)
        least_counts = constants.MIN_INITIAL_SHARE * counts
        return normalize_counts(forest, np.maximum(counts - stray_counts, least_counts))

    def _run_em(
        self, network: Network, sensors: np.ndarray, iteration_count: int
    ) -> tuple[Network, Statistics, np.ndarray]:
        """Return `network` after `iteration_count` iterations, and the last E-step's results."""
        for _ in range(iteration_count):
            statistics, estimates = self._run_e_step(network, sensors)
            network = self._run_m_step(network, statistics)
        return network, statistics, estimates

    def _run_e_step(self, network: Network, sensors: np.ndarray) -> tuple[Statistics, np.ndarray]:
        """Return the expected counts of `sensors`, and their most probable values."""

        def infer_block(block: Readings) -> tuple[Statistics, np.ndarray]:
            posterior = infer_states(self.layout, network, sensors, block)
            return posterior.statistics, posterior.estimates

        results = self.map_function(infer_block, self.readings.split_blocks())
        statistics, estimates = zip(*results, strict=True)
        totals = (np.sum(parts, axis=0) for parts in zip(*statistics, strict=True))
        return Statistics(*totals), np.vstack(estimates)

    def _run_m_step(self, network: Network, statistics: Statistics) -> Network:
        """Return `network` with the parameters that `statistics` give."""
        forest = network.forest
        # The minimum description length estimate charges half a count for each kind of change.
        counts = np.maximum(statistics.transitions - 0.5, 0)
        unchanged = get_leaf_starts(forest) + forest.values[forest.tests == LEAF]
        counts[unchanged] = statistics.transitions[unchanged]
        reading_counts = np.maximum(1, self._pool(statistics.readings))
        rates = self._pool(statistics.wrong_readings) / reading_counts
        # The sensors of a group share their initial distribution too.
        offsets = self.layout.offsets
        sizes = np.diff(offsets)
        shared = np.arange(offsets[-1]) + (offsets[self.layout.groups] - offsets[:-1]).repeat(sizes)
        initial = np.bincount(shared, statistics.initial)[shared] + (1 / sizes).repeat(sizes)
        return network._replace(
            probabilities=normalize_counts(forest, counts),
            initial=initial / np.add.reduceat(initial, offsets[:-1]).repeat(sizes),
            rates=np.where(network.rates > 0, rates.clip(0, 0.5), 0),
        )

    def _estimate_weights(self, network: Network, sensors: np.ndarray) -> np.ndarray:
        """Return the likelihood that each situation's action is taken in it."""

        def gather_block(block: Readings) -> tuple[np.ndarray, np.ndarray]:
            beliefs = infer_states(self.layout, network, sensors, block).beliefs
            return gather_slot_beliefs(self.layout, block, beliefs)

        results = self.map_function(gather_block, self.readings.split_blocks())
        situations, beliefs = map(np.concatenate, zip(*results, strict=True))
        return estimate_weights(self.layout, situations, beliefs)

    def _pool(self, values: np.ndarray) -> np.ndarray:
        """Return, for each sensor, the sum of `values` over its group."""
        return np.bincount(self.layout.groups, values)[self.layout.groups]
