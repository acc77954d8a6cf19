"""What every stage shares. Start at `schema` and `records`; `compiled` explains kernels."""
