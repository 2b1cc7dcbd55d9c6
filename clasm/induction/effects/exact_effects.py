"""Effects that hold exactly: the most frequent changes and set values, with their bounds."""

from typing import NamedTuple

import numpy as np

from clasm.induction.effects.constants import (
    EXACT_CUT_RATIO,
    MAX_OUTCOME_COUNT,
    MAX_OUTLIER_SHARE,
    MIN_REPEAT_COUNT,
)
from clasm.induction.effects.regression import (
    UNBOUNDED,
    LinearFit,
    RegressionTarget,
    fit_regression,
    is_whole,
)

NO_CHANGE = LinearFit(((),), np.zeros(1))


class ExactEffect(NamedTuple):
    """A fit without error, and the rows that it is assigned."""

    fit: LinearFit
    rows: np.ndarray


def find_exact_effects(target: RegressionTarget, rows: np.ndarray) -> list[ExactEffect]:
    """Return a greedy cover of `rows` by constant changes and set values, "no change" first.

    Rows that no frequent value explains are left out, and so are those of an exact linear law.
    """
    finder = ExactEffectFinder(target, rows)
    fits = finder.cover_changed_rows()
    if finder.is_linear(fits):
        fits = []
    fits = finder.simplify_fits(fits)
    unchanged = ~finder.is_changed
    if finder.is_discrete or finder.is_isolated(finder.changes, unchanged):
        fits.insert(0, NO_CHANGE)
    effects = []
    is_assigned = np.zeros(len(rows), bool)
    for fit in fits:
        matches = finder.match_rows(fit) & ~is_assigned
        is_assigned |= matches
        if matches.any():
            effects.append(ExactEffect(fit, rows[matches]))
    return effects


class ExactEffectFinder:
    """The readings of some rows of a target, and the exact effects that they repeat."""

    def __init__(self, target: RegressionTarget, rows: np.ndarray) -> None:
        self.target = target
        self.rows = rows
        self.tolerance = target.tolerance
        self.changes = target.changes[rows]
        self.before = target.get_readings_before(rows)
        self.after = self.before + self.changes
        self.is_changed = np.abs(self.changes) > self.tolerance
        self.is_discrete = self._has_few_outcomes()

    def match_rows(self, fit: LinearFit) -> np.ndarray:
        """Return a mask of the rows that `fit` explains."""
        return np.asarray(np.abs(fit.compute_residuals(self.target, self.rows)) <= self.tolerance)

    def is_isolated(self, values: np.ndarray, matches: np.ndarray) -> bool:
        """Return whether the one value of `matches` is far more frequent than its neighbours.

        Otherwise it is a sample of a continuous distribution, repeated only by rounding.
        """
        match_count = np.count_nonzero(matches)
        if match_count < MIN_REPEAT_COUNT:
            return False
        is_near = np.abs(values - values[np.argmax(matches)]) <= 3 * self.tolerance
        is_adjacent = is_near & ~matches & self.is_changed
        return bool(np.count_nonzero(is_adjacent) <= MAX_OUTLIER_SHARE * match_count)

    def cover_changed_rows(self) -> list[LinearFit]:
        """Return fits in order of the rows that each newly explains, while those are many."""
        fits = []
        is_uncovered = self.is_changed.copy()
        while is_uncovered.any():
            candidates = self._propose_fits(is_uncovered)
            matches = [self.match_rows(fit) & is_uncovered for fit in candidates]
            counts = [np.count_nonzero(mask) for mask in matches]
            if max(counts, default=0) < MAX_OUTLIER_SHARE * np.count_nonzero(is_uncovered):
                break
            best = int(np.argmax(counts))
            fits.append(candidates[best])
            is_uncovered &= ~matches[best]
        return fits

    def is_linear(self, fits: list[LinearFit]) -> bool:
        """Return whether one exact linear law explains all changes with fewer parameters."""
        has_remainder = (self.is_changed & ~self._match_any(fits)).any()
        effect_count = len(fits) + int(has_remainder)
        if not fits or effect_count < 2:
            return False
        rows = self.rows[self.is_changed]
        target = self.target._replace(degree=2, negligible_error=EXACT_CUT_RATIO * self.tolerance)
        fit, error = fit_regression(target, rows)
        parameter_count = len(fit.terms) - int(abs(fit.coefficients[0]) <= self.tolerance / 2)
        is_shorter = parameter_count < effect_count or has_remainder
        return bool(is_shorter and error <= len(rows) * EXACT_CUT_RATIO * self.tolerance**2)

    def simplify_fits(self, fits: list[LinearFit]) -> list[LinearFit]:
        """Return `fits` without the members and bounds that explain nothing more.

        A lone change gets a bound if that explains every unchanged row, and so saves a context.
        """
        is_covered = self._match_any(fits) & self.is_changed
        fits = fits.copy()
        for index in reversed(range(len(fits))):
            for replacement in ([], [fits[index]._replace(bounds=UNBOUNDED)]):
                simpler = fits[:index] + replacement + fits[index + 1 :]
                if self._match_any(simpler)[is_covered].all():
                    fits = simpler
                    break
        if len(fits) == 1 and len(fits[0].terms) == 1 and not self.is_changed.all():
            clipped = self._add_bound(fits[0])
            if self.match_rows(clipped).all():
                return [clipped]
        return fits

    def _has_few_outcomes(self) -> bool:
        """Return whether adjacent values are separate outcomes, and not rounding of one."""
        if not is_whole(self.after) or not is_whole(self.before):
            changes = self.changes[self.is_changed]
            has_one_change = not len(changes) or np.ptp(changes) <= self.tolerance
            return has_one_change and len(changes) != 1
        for values in (self.changes, self.after):
            counts = np.sort(np.unique(values, return_counts=True)[1])
            if counts[:-MAX_OUTCOME_COUNT].sum() <= EXACT_CUT_RATIO * len(values):
                return True
        return False

    def _propose_fits(self, is_uncovered: np.ndarray) -> list[LinearFit]:
        """Return the most frequent change and set value of `is_uncovered`, the simplest first."""
        fits = []
        change = self._find_frequent_value(self.changes, is_uncovered)
        if change is not None:
            fits.append(LinearFit(((),), np.array([change])))
        if self.target.own_index < 0:
            return fits
        value = self._find_frequent_value(self.after, is_uncovered)
        if value is not None:
            fits.append(LinearFit(((), (self.target.own_index,)), np.array([value, -1.0])))
        if change is not None:
            clipped = self._add_bound(fits[0])
            partial_count = np.count_nonzero(
                self.match_rows(clipped) & ~self.match_rows(fits[0]) & self.is_changed
            )
            if partial_count > 1 or self.match_rows(clipped)[is_uncovered].all():
                fits.append(clipped)
        return fits

    def _find_frequent_value(self, values: np.ndarray, is_uncovered: np.ndarray) -> float | None:
        """Return the mode of `values` on `is_uncovered`, if it is an effect and no coincidence."""
        ordered = np.sort(values[is_uncovered])
        if not self.is_discrete:
            # A frequent value fills a long run of the sorted values; most logs have none.
            gap = max(MIN_REPEAT_COUNT - 1, int(MAX_OUTLIER_SHARE * len(ordered) / 2))
            if not (ordered[gap:] - ordered[:-gap] <= self.tolerance).any():
                return None
        counts = ordered.searchsorted(ordered + self.tolerance, "right") - np.arange(len(ordered))
        start = int(np.argmax(counts))
        value = self._round_value(float(ordered[start + counts[start] // 2]))
        if self.is_discrete:
            return value
        matches = np.abs(values - value) <= self.tolerance
        if not self.is_isolated(values, matches):
            return None
        # A deterministic law repeats its change whenever the same reading recurs.
        before = self.before[matches & self.is_changed]
        return value if self.target.own_index < 0 or np.ptp(before) > self.tolerance else None

    def _add_bound(self, fit: LinearFit) -> LinearFit:
        """Return the constant change `fit`, clipped at the farthest reading in its direction."""
        if fit.coefficients[0] < 0:
            low = self._round_value(float(self.after[self.changes < 0].min()))
            return fit._replace(bounds=(low, np.inf))
        high = self._round_value(float(self.after[self.changes > 0].max()))
        return fit._replace(bounds=(-np.inf, high))

    def _round_value(self, value: float) -> float:
        """Return the decimal with the fewest digits that is well within tolerance of `value`."""
        candidates = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 17)))
        return next((c for c in candidates if abs(c - value) <= self.tolerance / 4), value)

    def _match_any(self, fits: list[LinearFit]) -> np.ndarray:
        matches = np.zeros(len(self.rows), bool)
        for fit in fits:
            matches |= self.match_rows(fit)
        return matches
