"""The noise model of a log: detecting noise, fitting it, and correcting readings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clasm.data.experience import Experience
from clasm.data.sensors import UNKNOWN
from clasm.induction.noise import constants
from clasm.induction.noise.inference import infer_states
from clasm.induction.noise.layout import Layout, build_layout
from clasm.induction.noise.network import (
    Network,
)
from clasm.induction.noise.readings import (
    Readings,
    extract_readings,
    replace_readings,
    sample_steps,
)
from clasm.induction.noise.training import Trainer


@dataclass(frozen=True)
class NoiseModel:
    """The laws by which the readings of a log are checked, and the `rates` of its noisy sensors."""

    layout: Layout
    network: Network
    rates: dict[str, float]

    def correct_readings(self, experience: Experience, map_function: Callable = map) -> Experience:
        """Return `experience` with each noisy reading replaced by its true value, or by Unknown.

        `experience` must have the sensors and actions of the log that the model was fitted to.
        """
        readings = extract_readings(experience)
        sensors = np.arange(len(self.layout.groups))

        def correct_block(block: Readings) -> np.ndarray:
            beliefs, estimates, _ = infer_states(self.layout, self.network, sensors, block)
            best = np.take_along_axis(beliefs, self.layout.offsets[:-1] + estimates, 1)
            estimates[(best < constants.MIN_POSTERIOR) | (block.values == UNKNOWN)] = UNKNOWN
            return estimates

        values = np.vstack(list(map_function(correct_block, readings.split_blocks())))
        noisy = np.flatnonzero([sensor.name in self.rates for sensor in experience.senses])
        return replace_readings(experience, values, noisy)


def fit_noise_model(experience: Experience, map_function: Callable = map) -> NoiseModel | None:
    """Return the noise model of `experience`, or None if its sensors are exact.

    `map_function` may be the `map` of a thread pool. It does not affect the result.
    """
    sensors = experience.senses
    # A number near the edge of a range flickers too, but it is not misread.
    is_discrete = np.array([s.kind != "ranges" and len(s.values) > 1 for s in sensors])
    if not is_discrete.any():
        return None
    readings = extract_readings(sample_steps(experience, constants.DETECTION_STEP_COUNT))
    layout = build_layout(experience, readings)
    detected_rates = Trainer(layout, readings, is_discrete, map_function).detect_noise()
    if not detected_rates.any():
        return None

    readings = extract_readings(sample_steps(experience, constants.TRAINING_STEP_COUNT))
    network, is_noisy = Trainer(layout, readings, is_discrete, map_function).fit_network(
        detected_rates
    )
    if not is_noisy.any():
        return None
    rates = {
        sensors[index].name: round(float(network.rates[index]), 4)
        for index in np.flatnonzero(is_noisy)
    }
    return NoiseModel(layout, network, rates)
