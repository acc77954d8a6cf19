"""Cuts records into pieces that each fit a message."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.state.messages.base import LARGEST_UNPACKED
from flowgauge.service.state.messages.traffic import RECORDS_A_MESSAGE

_TEXT_BYTES_A_MESSAGE = 1 << 20  # of metadata, queries and events, beside the fixed-size records
_BYTES_A_LARGE_PIECE = LARGEST_UNPACKED - (1 << 20)  # which leaves room for the tables' headers


def large_pieces(records: Records, most: int) -> Iterator[Records]:
    """As few as a sensor will unpack. One that compresses badly must still be cut into `pieces`."""
    size = records.keys.nbytes + records.features.nbytes + _text_bytes(records)
    if len(records) <= most and size <= _BYTES_A_LARGE_PIECE:
        yield records
    elif len(records) > 1:
        step = min(math.ceil(len(records) / 2), most)
        for start in range(0, len(records), step):
            yield from large_pieces(records[start : start + step], most)
    else:
        yield from pieces(records)


def pieces(records: Records, most: int = RECORDS_A_MESSAGE) -> Iterator[Records]:
    """In order, and at least one. Each fits even if nothing compresses."""
    for start in range(0, len(records) or 1, most):
        yield from _halved(records[start : start + most])


def _text_bytes(records: Records) -> int:
    tables = (records.metadata, records.dns, records.events)
    return sum(table.nbytes for table in tables if table is not None)


def _halved(records: Records) -> Iterator[Records]:
    if _text_bytes(records) <= _TEXT_BYTES_A_MESSAGE:
        yield records
    elif len(records) > 1:
        yield from _halved(records[: len(records) // 2])
        yield from _halved(records[len(records) // 2 :])
    else:  # any number of queries and events can stand before and after one connection
        yield from _between(records, 0)
        if len(records):
            yield replace(records, dns=None, events=None)
            yield from _between(records, 1)


def _between(records: Records, row: int) -> Iterator[Records]:
    """The queries and events that stand just before this row, in batches of their own."""
    for name in ("dns", "events"):
        if table := getattr(records, name):
            table = table.filter(table["row"].to_numpy() == row)
            table = table.set_column(0, "row", pa.array(np.zeros(len(table), np.int32)))
            yield from (replace(Records.blank(0), **{name: part}) for part in _parts(table))


def _parts(table: pa.Table) -> Iterator[pa.Table]:
    if len(table) > 1 and table.nbytes > _TEXT_BYTES_A_MESSAGE:
        yield from _parts(table[: len(table) // 2])
        yield from _parts(table[len(table) // 2 :])
    elif len(table):
        yield table
