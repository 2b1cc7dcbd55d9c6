"""Rule induction: views, datasets, maps, harvest, condition search, effects and selection."""
