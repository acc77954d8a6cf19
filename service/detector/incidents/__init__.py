"""Groups alerts into incidents. Start at `incidents`; `grouping` has the rules."""
