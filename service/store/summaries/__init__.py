"""History: the hourly summaries, in immutable Parquet files that DuckDB reads.

A step's summaries are committed to the view as they come, with the log's position, and are `fresh`
until `archive` has moved them to a file. A file counts once the view lists it, and each is listed
in the transaction that drops what it replaces, so no summary is ever lost or counted twice.

`files` has the format, `sorting` the order within a file, and `selection` is where queries start.
"""
