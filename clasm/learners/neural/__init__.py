"""McCauley's neural schema mechanism. `cycle.py` holds what happens in each step."""

from clasm.learners.neural.learner import NeuralSchemas

__all__ = ["NeuralSchemas"]
