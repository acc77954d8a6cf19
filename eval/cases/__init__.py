"""Judges the whole detector on inputs whose compromised hosts are known.

`table` reads the cases, `truth` says which incidents are true, `running` scores a case alone, and
`figures` adds up. `other_detector` judges EVE alerts by the same truth.
"""
