"""Acting on any learner's model: controllers, values and exploration."""
