"""Cuts records into pieces that each fit a message."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.state.messages.traffic import RECORDS_A_MESSAGE

_TEXT_BYTES_A_MESSAGE = 1 << 20  # of metadata and DNS queries, beside the fixed-size records


def pieces(records: Records, most: int = RECORDS_A_MESSAGE) -> Iterator[Records]:
    """In order, and at least one."""
    for start in range(0, len(records) or 1, most):
        yield from _halved(records[start : start + most])


def _halved(records: Records) -> Iterator[Records]:
    tables = [table for table in (records.metadata, records.dns) if table is not None]
    if sum(table.nbytes for table in tables) <= _TEXT_BYTES_A_MESSAGE:
        yield records
    elif len(records) > 1:
        yield from _halved(records[: len(records) // 2])
        yield from _halved(records[len(records) // 2 :])
    elif records.dns is None or len(records.dns) < 2:
        yield records
    else:  # one connection can carry any number of queries
        half = len(records.dns) // 2
        early, late = records.dns[:half], records.dns[half:]
        if early["row"][half - 1].as_py() == 0:  # they all come before the record
            yield from _halved(replace(Records.blank(0), dns=early))
            yield from _halved(replace(records, dns=late))
        else:
            yield from _halved(replace(records, dns=early))
            rows = pa.array(np.zeros(len(late), np.int32))
            yield from _halved(replace(Records.blank(0), dns=late.set_column(0, "row", rows)))
