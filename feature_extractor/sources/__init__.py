"""One reader for each kind of input: captures, interfaces, flow logs and tables.

`folders` says which files of a folder are read. Every flow log gives the chunks of `flow_logs`,
which `logs` makes records of.
"""
