"""Sensor noise: how often each sensor is wrong, and what its true values were."""

from collections.abc import Callable

from clasm.data.experience import Experience
from clasm.induction.noise.model import NoiseModel, fit_noise_model

__all__ = ["NoiseModel", "denoise", "fit_noise_model"]


def denoise(
    experience: Experience, map_function: Callable = map
) -> tuple[Experience, dict[str, float]]:
    """Return `experience` with its wrong readings corrected, and the rate of each noisy sensor.

    A value that stays uncertain becomes Unknown. A log without noise is returned as it is.
    `map_function` may be the `map` of a thread pool. It does not affect the result.
    """
    model = fit_noise_model(experience, map_function)
    if model is None:
        return experience, {}
    return model.correct_readings(experience, map_function), model.rates
