"""Loads what the detector needs from disk, so that the detector itself does no I/O.

`models.py` opens model files, `classifiers.py` imports a user's River classifier, and
`provenance.py` knows the public data sets.
"""
