"""The models that can be evaluated."""
