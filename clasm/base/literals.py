"""A literal is an item with a value, as one integer. Only this module knows how.

Each function takes integers or arrays, in Python and in kernels. Literals sort as their items do,
with Off just before On.
"""

from typing import Any


def literal_of(item: Any, value: Any) -> Any:
    return 2 * item + value


def item_of(literal: Any) -> Any:
    return literal >> 1


def value_of(literal: Any) -> Any:
    return literal & 1


def negated(literal: Any) -> Any:
    return literal ^ 1


def item_count(literals: int) -> int:
    return literals // 2


def literal_count(items: int) -> int:
    return 2 * items
