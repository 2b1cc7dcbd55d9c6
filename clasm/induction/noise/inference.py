"""The posterior of the true states, by the factored frontier algorithm.

It is the forward-backward algorithm with one marginal for each sensor in place of the joint
distribution. The cost is linear in the steps and in the sensors.
"""

from typing import NamedTuple

import numpy as np

from clasm.base.compiled import lean_kernel, part
from clasm.data.sensors import OFF
from clasm.induction.noise.constants import EXCEPTION_PROBABILITY, NEGLIGIBLE
from clasm.induction.noise.layout import NO_SENSOR, Layout
from clasm.induction.noise.network import LEAF, Forest, Network
from clasm.induction.noise.readings import ABSENT, NO_ACTION, Readings

TINY = 1e-30  # keeps products of probabilities away from underflow


class Statistics(NamedTuple):
    """The expected counts of EM."""

    transitions: np.ndarray  # for each leaf and next value
    law_gains: np.ndarray  # likewise: the gain in log-likelihood if that value always followed
    initial: np.ndarray  # for each sensor and value
    readings: np.ndarray  # for each sensor
    wrong_readings: np.ndarray
    wrong_estimates: np.ndarray  # those that remain if the most probable value is taken
    log_likelihoods: np.ndarray


class Posterior(NamedTuple):
    """What is inferred about a block of states."""

    beliefs: np.ndarray  # states x the values of all sensors
    estimates: np.ndarray  # states x sensors: the most probable value
    statistics: Statistics


class Workspace(NamedTuple):
    """The branches that one sensor's transition may take, and the messages of the backward pass.

    A branch ends in a leaf, or in an uncertain test that starts two further branches.
    """

    nodes: np.ndarray  # where each branch ends
    parents: np.ndarray  # the sensor that is tested there
    children: np.ndarray  # the branch on which that test holds; the next is the one where it fails
    priors: np.ndarray  # the probability of each branch
    masses: np.ndarray  # that, times the likelihood of the later readings
    own_values: np.ndarray  # the sensor's value before the step, for each branch at a root
    distribution: np.ndarray  # over the sensor's next values
    evidence: np.ndarray  # lag x values: the likelihood of the readings from that state on
    messages: np.ndarray  # lag x values: the factor by which this transition changes the evidence
    likelihoods: np.ndarray  # for each sensor, of the readings since its last logarithm
    law_ratios: np.ndarray  # likewise for each of `Statistics.law_gains`


def infer_states(
    layout: Layout, network: Network, sensors: np.ndarray, readings: Readings
) -> Posterior:
    """Return the posterior of `sensors`, which must include their parents, given `readings`."""
    value_count = layout.offsets[-1]
    branch_count = len(network.forest.tests) + value_count
    workspace = Workspace(
        nodes=np.empty(branch_count, np.int64),
        parents=np.empty(branch_count, np.int64),
        children=np.empty(branch_count, np.int64),
        priors=np.empty(branch_count),
        masses=np.empty(branch_count),
        own_values=np.empty(value_count, np.int64),
        distribution=np.empty(value_count),
        evidence=np.ones((2, value_count)),
        messages=np.ones((2, value_count)),
        likelihoods=np.ones(len(layout.groups)),
        law_ratios=np.ones(len(network.probabilities)),
    )
    statistics = Statistics(
        np.zeros(len(network.probabilities)),
        np.zeros(len(network.probabilities)),
        np.zeros(value_count),
        *np.zeros((4, len(layout.groups))),
    )
    beliefs = np.zeros((len(readings.values), value_count), np.float32)
    estimates = readings.values.copy()
    arguments = (layout, network, sensors, readings, beliefs, workspace)
    _run_forward(*arguments, statistics.log_likelihoods)
    statistics.log_likelihoods[:] += np.log(workspace.likelihoods)
    _run_backward(*arguments, statistics)
    statistics.law_gains[:] += np.log(workspace.law_ratios)
    _summarize_beliefs(layout.offsets, sensors, readings, beliefs, estimates, statistics)
    return Posterior(beliefs, estimates, statistics)


@part
def _compute_likelihood(
    layout: Layout, network: Network, readings: Readings, state: int, sensor: int, value: int
) -> float:
    """Return the likelihood of the reading and the action of `state`, if `sensor` has `value`."""
    reading = readings.values[state, sensor]
    likelihood = 1.0
    if reading == value:
        likelihood = 1 - network.rates[sensor]
    elif reading >= 0 or (reading == ABSENT and value != OFF):
        other_count = layout.offsets[sensor + 1] - layout.offsets[sensor] - 1
        likelihood = network.rates[sensor] / other_count
    action = readings.actions[state]
    if action != NO_ACTION:
        likelihood *= network.weights[layout.situations[action, sensor] + value]
    return likelihood


@part
def _trace_branches(
    layout: Layout,
    forest: Forest,
    beliefs: np.ndarray,
    state: int,
    action: int,
    sensor: int,
    workspace: Workspace,
) -> tuple[int, int]:
    """Write to `workspace` the branches that `sensor` may take from `state` under `action`.

    Return the number of branches at the roots, which come first, and the number of all of them.
    """
    nodes, parents, children, priors, _, own_values = workspace[:6]
    first = layout.offsets[sensor]
    root_count = 0
    for value in range(layout.offsets[sensor + 1] - first):
        if beliefs[state, first + value] > NEGLIGIBLE:
            nodes[root_count] = forest.roots[layout.situations[action, sensor] + value]
            priors[root_count] = beliefs[state, first + value]
            own_values[root_count] = value
            root_count += 1
    branch_count = root_count
    branch = 0
    while branch < branch_count:
        node = nodes[branch]
        while forest.tests[node] != LEAF:
            parent = forest.tests[node]
            if parent >= len(layout.groups):
                parent = layout.slots[action, parent - len(layout.groups)]
            share = 0.0
            if parent != NO_SENSOR:
                index = layout.offsets[parent] + forest.values[node]
                share = beliefs[state + 1 - forest.lags[node], index]
            if priors[branch] * min(share, 1 - share) > NEGLIGIBLE:
                parents[branch] = parent
                children[branch] = branch_count
                nodes[branch_count] = node + 1
                nodes[branch_count + 1] = forest.links[node]
                priors[branch_count] = priors[branch] * share
                priors[branch_count + 1] = priors[branch] * (1 - share)
                branch_count += 2
                break
            node = node + 1 if share > 0.5 else forest.links[node]
        nodes[branch] = node
        branch += 1
    return root_count, branch_count


@lean_kernel
def _run_forward(
    layout: Layout,
    network: Network,
    sensors: np.ndarray,
    readings: Readings,
    beliefs: np.ndarray,
    workspace: Workspace,
    log_likelihoods: np.ndarray,
) -> None:
    """Write to `beliefs` the distribution of each of `sensors`, given the readings so far."""
    forest = network.forest
    distribution = workspace.distribution
    for state in range(len(beliefs)):
        action = readings.actions[state - 1] if state else NO_ACTION
        for sensor in sensors:
            first = layout.offsets[sensor]
            value_count = layout.offsets[sensor + 1] - first
            if action == NO_ACTION:
                is_start = readings.is_start[state] and readings.values[state, sensor] != ABSENT
                for value in range(value_count):
                    distribution[value] = network.initial[first + value] if is_start else 1.0
            else:
                for value in range(value_count):
                    distribution[value] = TINY
                _, branch_count = _trace_branches(
                    layout, forest, beliefs, state - 1, action, sensor, workspace
                )
                for branch in range(branch_count):
                    node = workspace.nodes[branch]
                    for value in range(value_count if forest.tests[node] == LEAF else 0):
                        probability = network.probabilities[forest.links[node] + value]
                        distribution[value] += workspace.priors[branch] * probability
            total = 0.0
            for value in range(value_count):
                likelihood = _compute_likelihood(layout, network, readings, state, sensor, value)
                distribution[value] *= likelihood
                total += distribution[value]
            for value in range(value_count):
                beliefs[state, first + value] = distribution[value] / total
            workspace.likelihoods[sensor] *= total
            if workspace.likelihoods[sensor] < TINY:
                log_likelihoods[sensor] += np.log(workspace.likelihoods[sensor])
                workspace.likelihoods[sensor] = 1.0


@lean_kernel
def _run_backward(
    layout: Layout,
    network: Network,
    sensors: np.ndarray,
    readings: Readings,
    beliefs: np.ndarray,
    workspace: Workspace,
    statistics: Statistics,
) -> None:
    """Condition `beliefs` on the later readings too, and add the leaves' `statistics`."""
    evidence = workspace.evidence
    for state in range(len(beliefs) - 1, -1, -1):
        for sensor in sensors:
            first = layout.offsets[sensor]
            for value in range(layout.offsets[sensor + 1] - first):
                likelihood = _compute_likelihood(layout, network, readings, state, sensor, value)
                evidence[0, first + value] = evidence[1, first + value]
                evidence[1, first + value] = likelihood
        action = readings.actions[state]
        if action == NO_ACTION or state + 1 == len(beliefs):
            continue
        # A sensor's evidence is complete once the later sensors, which may test it, are done.
        for position in range(len(sensors) - 1, -1, -1):
            sensor = sensors[position]
            root_count, branch_count = _trace_branches(
                layout, network.forest, beliefs, state, action, sensor, workspace
            )
            total = _weigh_branches(layout, network, sensor, branch_count, workspace)
            first = layout.offsets[sensor]
            for value in range(layout.offsets[sensor + 1] - first):
                beliefs[state + 1, first + value] = workspace.distribution[value] / total
            # An effect on unrelated facts would otherwise make up for a poor initial distribution.
            is_unrelated = layout.is_unrelated[layout.situations[action, sensor]]
            if not (is_unrelated and readings.is_start[state]):
                _count_leaves(layout, network, sensor, branch_count, total, workspace, statistics)
            for branch in range(root_count if root_count > 1 else 0):
                index = first + workspace.own_values[branch]
                beliefs[state, index] = workspace.masses[branch] / total
                evidence[1, index] *= workspace.masses[branch] / (total * workspace.priors[branch])
            if branch_count > root_count:
                _update_parents(
                    layout, network.forest, beliefs, state, branch_count, total, workspace
                )


@part
def _weigh_branches(
    layout: Layout, network: Network, sensor: int, branch_count: int, workspace: Workspace
) -> float:
    """Write the masses of the branches and next values of `sensor`, and return their total."""
    nodes, _, children, priors, masses, _, distribution, evidence = workspace[:8]
    first = layout.offsets[sensor]
    value_count = layout.offsets[sensor + 1] - first
    total = TINY
    for value in range(value_count):
        total += evidence[0, first + value]
    for value in range(value_count):
        evidence[0, first + value] = evidence[0, first + value] / total + TINY
        distribution[value] = 0.0
    total = 0.0
    for branch in range(branch_count - 1, -1, -1):
        if network.forest.tests[nodes[branch]] != LEAF:
            masses[branch] = masses[children[branch]] + masses[children[branch] + 1]
            continue
        masses[branch] = 0.0
        for value in range(value_count):
            probability = network.probabilities[network.forest.links[nodes[branch]] + value]
            mass = priors[branch] * probability * evidence[0, first + value]
            masses[branch] += mass
            distribution[value] += mass
        total += masses[branch]
    return max(total, TINY * TINY)


@part
def _count_leaves(
    layout: Layout,
    network: Network,
    sensor: int,
    branch_count: int,
    total_mass: float,
    workspace: Workspace,
    statistics: Statistics,
) -> None:
    """Add this transition of `sensor` to the `statistics` of each leaf that it may reach."""
    first = layout.offsets[sensor]
    value_count = layout.offsets[sensor + 1] - first
    for branch in range(branch_count):
        node = workspace.nodes[branch]
        if network.forest.tests[node] != LEAF:
            continue
        weight = workspace.priors[branch] / total_mass
        elsewhere = max(0.0, 1 - workspace.masses[branch] / total_mass)
        for value in range(value_count):
            index = network.forest.links[node] + value
            evidence = workspace.evidence[0, first + value]
            statistics.transitions[index] += weight * network.probabilities[index] * evidence
            evidence += EXCEPTION_PROBABILITY * (1 / value_count - evidence)
            workspace.law_ratios[index] *= elsewhere + weight * evidence
            if not TINY < workspace.law_ratios[index] < 1 / TINY:
                statistics.law_gains[index] += np.log(workspace.law_ratios[index])
                workspace.law_ratios[index] = 1.0


@part
def _update_parents(
    layout: Layout,
    forest: Forest,
    beliefs: np.ndarray,
    state: int,
    branch_count: int,
    total_mass: float,
    workspace: Workspace,
) -> None:
    """Multiply the beliefs and the evidence of each uncertain parent by this transition's message.

    A parent may be tested on several branches, so all terms are summed before any is applied.
    """
    nodes, parents, children, priors, masses, _, _, evidence, messages = workspace[:9]
    for branch in range(branch_count):
        node = nodes[branch]
        if forest.tests[node] != LEAF:
            first = layout.offsets[parents[branch]]
            for index in range(first, layout.offsets[parents[branch] + 1]):
                child = children[branch] + (index != first + forest.values[node])
                difference = masses[child] * priors[branch] / priors[child] - masses[branch]
                messages[forest.lags[node], index] += difference / total_mass
    for branch in range(branch_count):
        if forest.tests[nodes[branch]] != LEAF:
            lag = forest.lags[nodes[branch]]
            indices = range(layout.offsets[parents[branch]], layout.offsets[parents[branch] + 1])
            total = TINY
            for index in indices:
                messages[lag, index] = max(messages[lag, index], NEGLIGIBLE)
                total += beliefs[state + 1 - lag, index] * messages[lag, index]
            for index in indices:
                beliefs[state + 1 - lag, index] *= messages[lag, index] / total
                evidence[lag, index] *= messages[lag, index] / total
                messages[lag, index] = 1.0


@lean_kernel
def _summarize_beliefs(
    offsets: np.ndarray,
    sensors: np.ndarray,
    readings: Readings,
    beliefs: np.ndarray,
    estimates: np.ndarray,
    statistics: Statistics,
) -> None:
    """Write the most probable values to `estimates`, and the expected errors to `statistics`."""
    values, _, is_start = readings
    _, _, initial_counts, reading_counts, wrong_readings, wrong_estimates, _ = statistics
    for state in range(len(values)):
        for sensor in sensors:
            reading = values[state, sensor]
            first = offsets[sensor]
            best = first
            for index in range(first, offsets[sensor + 1]):
                if beliefs[state, index] > beliefs[state, best]:
                    best = index
                if is_start[state] and reading != ABSENT:
                    initial_counts[index] += beliefs[state, index]
            estimates[state, sensor] = best - first
            if reading >= 0:
                reading_counts[sensor] += 1
                wrong_readings[sensor] += 1 - beliefs[state, first + reading]
                wrong_estimates[sensor] += 1 - beliefs[state, best]
