"""Chaput's CLASM. Start at `levels.py`."""

from clasm.learners.clasm.learner import CLASM

__all__ = ["CLASM"]
