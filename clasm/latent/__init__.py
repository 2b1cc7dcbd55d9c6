"""Synthetic items for hidden state: several proposers, and one acceptance test for them all."""

from clasm.latent.reification import reify_items
from clasm.latent.sequence_items import add_sequence_splits, is_sequence_reliable
from clasm.latent.trial_items import drop_unreliable_composite_schemas

__all__ = [
    "add_sequence_splits",
    "drop_unreliable_composite_schemas",
    "is_sequence_reliable",
    "reify_items",
]
