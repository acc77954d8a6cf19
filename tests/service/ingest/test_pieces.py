"""Events stay in their place among the records, from a sender to a sensor."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from flowgauge.feature_extractor.base.events import ENDS, events_from
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.names.stage import Names
from flowgauge.service.ingest.pieces import pieces
from flowgauge.service.state.codec import pack, unpack_as
from flowgauge.service.state.messages.traffic import Batch


def with_requests(count, rows):
    ends = {name: np.ones(len(rows), int) for name in ENDS.names}
    paths = [f"/{at:0250}" for at in range(len(rows))]
    details = {"kind": ["http"] * len(rows), "method": ["GET"] * len(rows), "path": paths}
    return replace(Records.blank(count), events=events_from(ends | details | {"row": rows}))


def sent(records):
    return unpack_as(Batch, pack(Batch(sensor="a", run="r", sequence=0, records=records))).records


@pytest.mark.parametrize("count", [0, 1, 3])
def test_any_number_of_events_arrive_in_their_places(count):
    records = with_requests(count, np.arange(count + 1).repeat(5000))
    parts = [sent(piece) for piece in pieces(records)]
    assert max(part.events.nbytes for part in parts if part.events) <= 1 << 20
    joined = Records.concat(parts)
    assert (len(joined), joined.events) == (count, records.events)


@pytest.mark.parametrize(
    ("column", "values"),
    [("row", [1, 0]), ("row", [0, 2]), ("kind", ["http", "?"]), ("ts", [np.nan, 1]),
     ("src_low", [None, 1]), ("dst_port", [1, 1 << 16])],
)  # fmt: skip
def test_unsound_events_are_refused(column, values):
    records = with_requests(1, [0, 1])
    with pytest.raises(ValueError, match="unsound"):
        sent(replace(records, events=events_from(records.events.to_pydict() | {column: values})))


def test_an_unknown_column_is_refused():
    records = with_requests(1, [0])
    with pytest.raises(ValueError, match="unsound"):
        sent(replace(records, events=records.events.append_column("cookie", pa.array(["a"]))))


def test_without_names_a_request_has_no_path():
    events = Names(enabled=False).apply(with_requests(1, [0])).events
    assert events.column_names == [*ENDS.names, "method"]
