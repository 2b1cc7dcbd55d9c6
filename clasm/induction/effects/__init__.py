"""Numbers as items: effects for results to choose, and thresholds for contexts to use."""

from clasm.induction.effects.encoding import NumericEncoding, encode_numbers
from clasm.induction.effects.thresholds import add_thresholds, round_threshold

__all__ = ["NumericEncoding", "add_thresholds", "encode_numbers", "round_threshold"]
