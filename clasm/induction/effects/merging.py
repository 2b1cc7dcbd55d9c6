"""From the leaves of a model tree to distinct effects with short coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clasm.data.effects import Effect
from clasm.induction.effects.constants import (
    MAX_OUTLIER_SHARE,
    MAX_POOLED_ERROR_RATIO,
    MIN_SUPPORT_SIZE,
    ROUNDING_PENALTY,
    SEPARATION_RATIO,
)
from clasm.induction.effects.least_squares import is_reduction_significant
from clasm.induction.effects.leaves import Leaf
from clasm.induction.effects.regression import (
    UNBOUNDED,
    LinearFit,
    RegressionTarget,
    fit_regression,
)
from clasm.induction.effects.thresholds import round_threshold

EXACT_ERROR = 1e-3  # of a target's negligible error: what rounding may add to an exact fit


@dataclass(eq=False)
class Component:
    """One effect: its fit, the rows assigned to it, and the leaves that they came from."""

    fit: LinearFit
    rows: np.ndarray
    error: float = 0.0
    leaves: tuple[Leaf, ...] = ()
    is_extended: bool = False  # whether a bound has extended it beyond its leaves' contexts

    @property
    def spread(self) -> float:
        return float((self.error / len(self.rows)) ** 0.5)


def merge_leaves(target: RegressionTarget, leaves: Sequence[Leaf]) -> list[Component]:
    """Return one component for each set of `leaves` whose fits the rows cannot tell apart."""
    components: list[Component] = []
    for leaf in sorted(leaves, key=lambda leaf: -len(leaf.rows)):
        component = Component(leaf.fit, leaf.rows, leaf.error, (leaf,))
        for index, larger in enumerate(components):
            if union := _unite_components(target, larger, component):
                if not _is_outlier_scatter(component, larger):
                    components[index] = union
                break
        else:
            components.append(component)
    for component in components:
        component.fit = round_coefficients(target, component)
        component.error = component.fit.compute_error(target, component.rows)
    return _merge_bounds(target, components)


def merge_duplicates(target: RegressionTarget, components: list[Component]) -> list[Component]:
    """Merge each of `components` into another that predicts the same on all its rows.

    "No change" is never merged into a change.
    """
    components = sorted(components, key=lambda component: len(component.rows))
    for component in components.copy():
        for other in reversed(components):
            if other is component or (is_idle(component.fit) and not is_idle(other.fit)):
                continue
            samples = component.rows[:MIN_SUPPORT_SIZE], component.rows
            if all(_predict_alike(target, component.fit, other.fit, rows) for rows in samples):
                if not _is_outlier_scatter(component, other):
                    _absorb_component(target, other, component)
                components.remove(component)
                break
    return sorted(components, key=lambda component: -len(component.rows))


def is_idle(fit: LinearFit) -> bool:
    """Return whether `fit` is "no change"."""
    return not fit.coefficients.any() and fit.bounds == UNBOUNDED


def round_coefficients(target: RegressionTarget, component: Component) -> LinearFit:
    """Give each coefficient in turn the fewest digits that the rows cannot tell from its own."""
    rows = component.rows
    terms = component.fit.terms
    columns = np.array([LinearFit((t,), np.ones(1)).predict_changes(target, rows) for t in terms])
    gram = columns @ columns.T
    coefficients = component.fit.coefficients.copy()
    exact_loss = EXACT_ERROR**2 * target.compute_error_floor(len(rows))
    max_loss = 2 * component.error / len(rows) + exact_loss
    if len(terms) > 3:
        max_loss += ROUNDING_PENALTY * component.error / len(terms)
    candidate_count = float(target.inputs.shape[1] ** 2)  # of many numbers, some will seem to drift
    for index in reversed(range(len(terms))):
        # The earlier terms, down to the constant, compensate as far as they can.
        compensation = np.linalg.lstsq(gram[:index, :index], gram[:index, index])[0]
        weight = max(0.0, gram[index, index] - gram[:index, index] @ compensation)
        value = coefficients[index]
        options = [float(f"{value:.{digit_count}g}") for digit_count in range(1, 10)]
        rounded = next((o for o in options if weight * (o - value) ** 2 <= max_loss), options[-1])
        # No constant, or no trace of the reading before, is the null hypothesis.
        null = {(): 0.0, (target.own_index,): -1.0}.get(terms[index], rounded)
        loss = weight * (null - value) ** 2
        if loss < exact_loss or not is_reduction_significant(
            loss, component.error, float(len(rows)), candidate_count
        ):
            rounded = null
        coefficients[:index] += compensation * (value - rounded)
        coefficients[index] = rounded
    return component.fit._replace(coefficients=coefficients)


def make_effect(target: RegressionTarget, component: Component, names: Sequence[str]) -> Effect:
    """Return the effect of `component`, with `names` for the inputs of `target`."""
    fit = component.fit
    errors = np.square(fit.compute_residuals(target, component.rows))
    spread = float(np.sqrt(errors.mean()))
    # One text has one spread. Where most rows are exact, the few others must not blur them.
    if np.median(errors) <= (EXACT_ERROR * min(target.tolerance, spread)) ** 2:
        spread = 0.0
    if spread < EXACT_ERROR * max(target.negligible_error, target.tolerance):
        spread = 0.0
    spread = float(f"{spread:.2g}")
    if is_idle(fit):
        return Effect(spread=spread)
    coefficients = dict(zip(fit.terms, fit.coefficients.tolist(), strict=True))
    sets = target.own_index < 0 or coefficients.get((target.own_index,)) == -1
    if sets:
        coefficients.pop((target.own_index,), None)
    summands = tuple(
        (coefficient, tuple(names[index] for index in term))
        for term, coefficient in coefficients.items()
        if coefficient
    )
    low, high = (float(f"{bound:.7g}") if np.isfinite(bound) else None for bound in fit.bounds)
    return Effect(summands, sets, low, high, spread)


def _unite_components(
    target: RegressionTarget, larger: Component, smaller: Component
) -> Component | None:
    """Return one component for both, unless separate fits are significantly better."""
    sample = smaller.rows[:: max(1, len(smaller.rows) // MIN_SUPPORT_SIZE**2)]
    variance = max(smaller.spread, larger.spread, target.negligible_error) ** 2
    if larger.fit.compute_error(target, sample) > 2 * len(sample) * variance:
        return None
    rows = np.append(larger.rows, smaller.rows)
    degree = max(1, len(larger.fit.terms[-1]), len(smaller.fit.terms[-1]))
    fit, error = fit_regression(target._replace(degree=degree), rows)
    if all(_explains_as_well(target, fit, part) for part in (larger, smaller)):
        return Component(fit, rows, error, larger.leaves + smaller.leaves)
    return None


def _is_outlier_scatter(component: Component, other: Component) -> bool:
    """Return whether `component`, which has the fit of `other`, only holds outliers around it."""
    is_split_off = any(leaf.mixture for leaf in component.leaves)
    is_rare = len(component.rows) < MAX_OUTLIER_SHARE * len(other.rows)
    return is_split_off and is_rare and SEPARATION_RATIO * component.spread > other.spread


def _explains_as_well(target: RegressionTarget, fit: LinearFit, component: Component) -> bool:
    """Return whether the own fit of `component` gains nothing significant over `fit`."""
    row_count = len(component.rows)
    loss = fit.compute_error(target, component.rows) - component.error
    if loss <= EXACT_ERROR**2 * target.compute_error_floor(row_count):
        return True
    candidate_count = float(row_count) ** (len(component.fit.terms) / 2)
    return not is_reduction_significant(loss, component.error, float(row_count), candidate_count)


def _merge_bounds(target: RegressionTarget, components: list[Component]) -> list[Component]:
    """Merge each of `components` into another of its actions that explains it with a new bound.

    Noisy readings do not pile up at a bound, so the tree gives the clipped rows their own leaf.
    The same happens to rows that rest at the bound, which "no change" explains as it is.
    """
    for component in components[::-1]:
        actions = frozenset().union(*(leaf.actions for leaf in component.leaves))
        after = target.get_readings_after(component.rows)
        value = float(np.median(after))
        deviation = np.median(np.abs(after - value))
        for other in components:
            if other is component or is_idle(component.fit) or deviation > 2 * other.spread:
                continue
            # The spread of a piece of a curve is no noise, and says nothing of a bound.
            is_curved = len(other.fit.terms[-1]) > 1
            if is_curved or not any(leaf.actions & actions for leaf in other.leaves):
                continue
            margin = 3 * other.spread / len(after) ** 0.5 + target.tolerance / 4
            clipped = _add_bound(target, other, round_threshold(value - margin, value + margin))
            if is_idle(other.fit):
                clipped = other.fit
            max_error = MAX_POOLED_ERROR_RATIO * len(after) * other.spread**2
            is_explained = clipped.compute_error(target, component.rows) <= max_error
            is_explained = is_explained or _explains_as_well(target, clipped, component)
            if is_explained and _explains_as_well(target, clipped, other):
                other.fit = clipped
                other.is_extended = True
                _absorb_component(target, other, component)
                components.remove(component)
                break
    return components


def _add_bound(target: RegressionTarget, component: Component, bound: float) -> LinearFit:
    """Return the fit of `component` with `bound` on the side that its readings have left free."""
    low, high = component.fit.bounds
    is_upper = np.median(target.get_readings_after(component.rows)) < bound
    return component.fit._replace(bounds=(low, bound) if is_upper else (bound, high))


def _absorb_component(target: RegressionTarget, component: Component, other: Component) -> None:
    component.rows = np.append(component.rows, other.rows)
    component.error = component.fit.compute_error(target, component.rows)
    component.leaves += other.leaves


def _predict_alike(
    target: RegressionTarget, first: LinearFit, second: LinearFit, rows: np.ndarray
) -> bool:
    differences = first.predict_changes(target, rows) - second.predict_changes(target, rows)
    return bool(np.abs(differences).max() <= target.tolerance / 2)
