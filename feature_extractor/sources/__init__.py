"""One reader for each kind of input: captures, interfaces, flow logs and tables.

`folders` says which files are read, and in what order.
"""
