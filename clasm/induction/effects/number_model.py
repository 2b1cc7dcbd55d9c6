"""The effects of one number, the effect of each step, and the regions in which each applies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clasm.data.effects import Effect
from clasm.induction.effects.regression import LinearFit, RegressionTarget
from clasm.induction.effects.table import Region

UNASSIGNED = -1  # a step with a missing reading, or an outlier


class EffectRegion(NamedTuple):
    """The steps of one effect in one region."""

    region: Region
    effect_index: int
    is_candidate: bool  # whether the condition search gets its context at no cost


@dataclass(frozen=True, eq=False)
class NumberModel:
    """What was learned about one number. The first of `effects` is "no change"."""

    target: RegressionTarget
    effects: list[Effect]
    fits: list[LinearFit]
    assignments: np.ndarray  # the index of each step's effect, or UNASSIGNED
    labels: np.ndarray  # effects x steps: the training labels
    regions: list[EffectRegion]

    def compute_residuals(self) -> np.ndarray:
        """Return each step's residual under its own effect, and 0 if it has none."""
        residuals = np.zeros(len(self.assignments))
        for index, fit in enumerate(self.fits):
            rows = np.flatnonzero(self.assignments == index)
            residuals[rows] = fit.compute_residuals(self.target, rows)
        return residuals

    def get_factor_indices(self) -> set[int]:
        """Return the numbers that the effects multiply."""
        return {index for fit in self.fits for term in fit.terms for index in term}

    def get_changing_regions(self) -> list[EffectRegion]:
        """Return the regions of the effects other than "no change"."""
        return [region for region in self.regions if region.effect_index]
