"""Experience: columns of readings, the sensors that they become, and transitions."""
