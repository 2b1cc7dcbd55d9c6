"""Comparisons of numbers and effects on them, as PDDL expressions over numeric fluents."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from clasm.core.terms import OPPOSITES
from clasm.data.effects import Effect


def format_comparison(fluent: str, relation: str, edge: float, is_true: bool) -> str:
    """Return the condition `fluent relation edge`, or its negation unless `is_true`."""
    operands = f"{fluent} {format_number(edge)}"
    if is_true:
        return f"({relation} {operands})"
    opposite = OPPOSITES.get(relation)
    return f"({opposite} {operands})" if opposite else f"(not (= {operands}))"


def format_assignments(
    fluent: str, effect: Effect, format_factor: Callable[[str], str]
) -> list[tuple[list[str], str]]:
    """Return the assignments of `effect` to `fluent`, each with the conditions of its case.

    PDDL cannot clip, so each bound is a case. `format_factor` gives the expression of a number.
    """
    summands = [] if effect.sets else [fluent]
    for coefficient, factors in effect.summands:
        summands.append(
            _join_operands("*", [format_number(coefficient), *map(format_factor, factors)])
        )
    total = _join_operands("+", summands or ["0"])
    clipped = {
        f"({relation} {total} {format_number(bound)})": format_number(bound)
        for relation, bound in (("<", effect.low), (">", effect.high))
        if bound is not None
    }
    cases = [([f"(not {condition})" for condition in clipped], total)]
    cases += [([condition], bound) for condition, bound in clipped.items()]
    return [(conditions, f"(assign {fluent} {value})") for conditions, value in cases]


def format_digits(value: float) -> str:
    """Return `value` as a literal without an exponent, as an initial state takes it."""
    return np.format_float_positional(value, trim="-")


def format_number(value: float) -> str:
    """Return `value` as an expression. Not every parser reads a negative literal."""
    return format_digits(value) if value >= 0 else f"(- 0 {format_digits(-value)})"


def _join_operands(operator: str, operands: list[str]) -> str:
    """Apply `operator` to two `operands` at a time, which every parser reads."""
    return reduce(lambda first, second: f"({operator} {first} {second})", operands)
