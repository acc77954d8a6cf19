"""Measurements. Each module runs alone and prints a table; `make benchmark` runs them all."""
