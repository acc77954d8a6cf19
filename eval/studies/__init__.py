"""Ways to validate a detector, one module each. Start at `assessment` and `holdout`."""
