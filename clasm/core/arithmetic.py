"""The transition's numbers: applying effects, and comparing with thresholds. NaN is Unknown."""

import numpy as np

from clasm.base.compiled import lean_kernel, part
from clasm.core.rules import FACTORS, Arithmetic
from clasm.data.sensors import UNKNOWN


@part
def affected(arithmetic: Arithmetic, number: int, choice: int, numbers: np.ndarray) -> float:
    """A number after the effect that was chosen for it."""
    if choice == UNKNOWN:
        return np.nan
    effect = arithmetic.effects[arithmetic.firsts[number] + choice]
    total = 0.0 if effect.sets else numbers[number]
    for at in range(effect.first, effect.last):
        summand = arithmetic.summands[at]
        product = summand.size
        for factor in range(FACTORS):
            if summand.factors[factor] >= 0:
                product *= numbers[summand.factors[factor]]
        total += product
    return effect.low if total < effect.low else effect.high if total > effect.high else total


@lean_kernel
def compare(thresholds: np.ndarray, numbers: np.ndarray, items: np.ndarray) -> None:
    for at in range(len(thresholds)):
        threshold = thresholds[at]
        value = numbers[threshold.number]
        met = value == threshold.edge if threshold.equals else value < threshold.edge
        items[threshold.item] = UNKNOWN if np.isnan(value) else met


@lean_kernel
def affect_all(
    arithmetic: Arithmetic, choices: np.ndarray, before: np.ndarray, after: np.ndarray
) -> None:
    """For many steps. `choices` has a value for every sensor."""
    for step in range(len(before)):
        for number in range(before.shape[1]):
            choice = choices[step, arithmetic.sensors[number]]
            after[step, number] = affected(arithmetic, number, choice, before[step])
