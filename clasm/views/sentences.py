"""Conditions and actions in words."""

from clasm.core.schema import ANY_ACTION
from clasm.core.terms import Condition, Phrase, Term
from clasm.core.vocabulary import Vocabulary

EFFECTS = {"+=": "changes by", "-=": "falls by", ":=": "becomes"}


def condition_words(condition: Condition) -> str:
    term, value, on = condition.term, condition.value, condition.on
    if value is None:
        return f"{term} is {'on' if on else 'off'}"
    if isinstance(value, Term):
        return f"{term} takes the value of {value}"
    if condition.relation == "<":
        return f"{term} is {'below' if on else 'at least'} {value}"
    if isinstance(condition.item, Phrase) and condition.relation == " ":
        sign, _, amount = value.partition(" ")
        spread = condition.item.spread
        return f"{term} {EFFECTS[sign]} {amount}" + f", give or take {spread:.2g}" * bool(spread)
    return f"{term} is {'' if on else 'not '}{value}"


def action_words(action: str, vocabulary: Vocabulary) -> str:
    """They follow "after"."""
    if action in vocabulary.goals:
        return f"whatever brings it about that {condition_words(vocabulary.goals[action])}"
    is_any = action == ANY_ACTION and action not in vocabulary.action_index
    return "any action" if is_any else action
