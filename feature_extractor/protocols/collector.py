"""Runs the parsers, and holds their events and server names until a batch of records takes them."""

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array, Bytes
from flowgauge.feature_extractor.base.events import EVENTS, events_from
from flowgauge.feature_extractor.base.records import NAME
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.protocols.columns import DESCRIBERS, Columns, Fields
from flowgauge.feature_extractor.protocols.dispatch import parse_segments
from flowgauge.feature_extractor.protocols.drafts import KIND_NAMES, ROW_TEXTS, SERVER_NAME


class Collector:
    """In the tables that wait, `row` counts from the first record of the next batch."""

    def __init__(self, parsers: Array) -> None:
        self._parsers, self._rows = parsers, parsers["rows"][0]
        self._records_taken = 0
        self._names: list[pa.Table] = []
        self._events: list[pa.Table] = []

    def __len__(self) -> int:
        return int(self._rows["count"]) + sum(map(len, self._names + self._events))

    def parse(self, segments: Array, frames: Bytes, reassembled: Bytes) -> None:
        """Their payloads lie in one of the two buffers."""
        # It runs even without segments, so that a live link never stalls later to compile it.
        while True:
            segments = segments[parse_segments(self._parsers, segments, frames, reassembled) :]
            if not len(segments):
                return
            self._make_tables()

    def take(self, records: int, with_all: bool) -> tuple[pa.Table | None, pa.Table | None]:
        """The metadata and the events of so many records; `with_all` adds those after the last."""
        self._make_tables()
        names, self._names = _split(self._names, records, records)
        events, self._events = _split(self._events, records + with_all, records)
        self._records_taken += records
        if names is None:
            return None, events
        places = np.full(records, -1)
        places[names["row"].to_numpy()] = np.arange(len(names))
        return pa.table({NAME: names[NAME].take(pa.array(places, mask=places < 0))}), events

    def _make_tables(self) -> None:
        count, self._rows["count"] = int(self._rows["count"]), 0
        if not count:
            return
        headings = self._rows["headings"][:count]
        buffers = [None, pa.py_buffer(self._rows["offsets"]), pa.py_buffer(self._rows["text"])]
        texts = pa.Array.from_buffers(pa.binary(), count * ROW_TEXTS, buffers)
        kinds = headings["kind"].copy()
        places = (headings["records_before"] - self._records_taken).astype(np.int32)
        if len(named := np.flatnonzero(kinds == SERVER_NAME)):
            names = texts.take(named * ROW_TEXTS).view(pa.string())
            self._names.append(pa.table({"row": places[named], NAME: names}))
        if len(rows := np.flatnonzero(kinds != SERVER_NAME)):
            ends = _ends(headings, rows) | {"row": places[rows]}
            self._events.append(events_from(ends | _details(headings, rows, texts)))


def _ends(headings: Array, rows: Array) -> Columns:
    seconds, fraction = np.divmod(headings["captured_ns"][rows], SECOND)
    ends = {
        f"{side}_{part}": headings[role][part][rows]
        for side, role in (("src", "client"), ("dst", "server"))
        for part in ("high", "low", "port")
    }
    return ends | {
        "ts": seconds + fraction / SECOND,
        "kind": pa.array(KIND_NAMES).take(headings["kind"][rows]),
        "ip_protocol": headings["protocol"][rows],
    }


def _details(headings: Array, rows: Array, texts: pa.Array) -> Columns:
    """Each kind is described apart, and each column is then put in the order of all the rows."""
    kinds = headings["kind"][rows]
    parts: dict[str, list[tuple[Array, pa.Array]]] = {}
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        own = rows[places := np.flatnonzero(kinds == kind)]
        fields = Fields(own, headings["known"][own], headings["numbers"][own], texts)
        for name, column in DESCRIBERS[kind](fields).items():
            parts.setdefault(name, []).append((places, column.cast(EVENTS.field(name).type)))
    return {name: _in_order(own, len(rows)) for name, own in parts.items()}


def _in_order(parts: list[tuple[Array, pa.Array]], count: int) -> pa.Array:
    places, columns = zip(*parts, strict=True)
    sources = np.full(count, -1, np.int32)
    sources[np.concatenate(places)] = np.arange(sum(map(len, places)))
    return pa.concat_arrays(columns).take(pa.array(sources, mask=sources < 0))


def _split(tables: list[pa.Table], end: int, shift: int) -> tuple[pa.Table | None, list[pa.Table]]:
    """The rows before `end`, and the others, which count from `shift` on."""
    if not tables:
        return None, []
    table = pa.concat_tables(tables, promote_options="default")
    rows = table["row"].to_numpy()
    cut = int(np.searchsorted(rows, end))
    rest = table[cut:].set_column(0, "row", pa.array(rows[cut:] - np.int32(shift)))
    return table[:cut] if cut else None, [rest] if len(rest) else []
