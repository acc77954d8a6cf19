"""Tuning as a file. `state/tuning.py` has its shape.

`file` reads and writes it, and `export` makes it from the view. `merging` says what a sensor's
tuning becomes under a file, and `changes` which commands bring that about. `tuned` follows those
commands outside a sensor, for `score` and for `fates`, which says what they would lose.
"""
