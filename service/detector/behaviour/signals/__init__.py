"""Signals that several patterns share. Each module has their `PRIORS`."""
