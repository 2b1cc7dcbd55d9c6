"""Confidence intervals over seeds."""

from collections.abc import Sequence

import numpy as np
from mpmath import betainc, findroot


def mean_and_margin(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval by Student's t; NaN for a single value."""
    if len(values) < 2:
        return float(np.mean(values)), float("nan")
    error = np.std(values, ddof=1) / len(values) ** 0.5
    return float(np.mean(values)), float(_critical_t(len(values) - 1) * error)


def _critical_t(degrees: int) -> float:
    """Not from SciPy: numba imports that wherever it is installed, which slows every command."""

    def beyond(t: float) -> float:
        return betainc(degrees / 2, 0.5, 0, degrees / (degrees + t * t), regularized=True)

    return float(findroot(lambda t: beyond(t) - 0.05, 2))
