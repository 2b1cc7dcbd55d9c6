"""Self-organizing maps: the training kernel, one map, and training to stability."""
