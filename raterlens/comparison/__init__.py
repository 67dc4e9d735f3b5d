"""Leave-one-out cross-validation, ranking and stacking."""
