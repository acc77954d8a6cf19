"""Inserts many rows with few statements."""

from collections.abc import Sequence
from sqlite3 import Connection

_ROWS_A_STATEMENT = (256, 16, 1)  # few sizes, so that every statement stays prepared


def insert_columns(
    database: Connection, insert: str, columns: Sequence[Sequence[object]], upsert: str = ""
) -> None:
    """`insert` is a statement up to its `VALUES`, and `upsert` is what follows them.

    `executemany` would start the statement, and give up the GIL, for every row.
    """
    width, start = len(columns), 0
    values: list[object] = [None] * (width * len(columns[0]))
    for position, column in enumerate(columns):
        values[position::width] = column
    row = f"({', '.join('?' * width)})"
    for rows in _ROWS_A_STATEMENT:
        statement, step = f"{insert} VALUES {', '.join([row] * rows)} {upsert}", rows * width
        while start + step <= len(values):
            database.execute(statement, values[start : start + step])
            start += step
