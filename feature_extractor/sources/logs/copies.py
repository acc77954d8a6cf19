"""Rows that were logged twice: by two log writers, or by workers that each saw all packets.

A real repeat differs in its port or its size, or begins after the first has ended.
"""

from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import F64, I32, Array, Floats, Struct, inner, kernel
from flowgauge.feature_extractor.base.hashing import hash_of_columns
from flowgauge.feature_extractor.base.prefetch import prefetch_later
from flowgauge.feature_extractor.base.records import OPEN, SOURCE_ID
from flowgauge.feature_extractor.base.services import REJ, RSTO, RSTR, SF, TCP
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.sources.logs.notes import digests

LOGGED_TWICE = "logged twice"
_MOST_SKEW_SECONDS = 0.005  # between two workers' times of one packet
_MILLISECOND, _ROUNDING_SECONDS = 0.001, 2e-6
_SLOT_SECONDS, _SLOTS = 0.25, 1 << 16
_QUERY_COLUMNS = ("src_high", "src_low", "dst_low", "type", "rcode")


class LoggedRow(Struct):
    """The last row whose content and time led to this slot."""

    ts: F64
    content: I32
    origin: I32


class Copies(Stored):
    """Remembers recent rows. One that another has displaced is missed, and so counts twice."""

    count: int
    _rows: Array

    def __init__(self) -> None:
        self.count = 0
        self._rows = LoggedRow.zeros(_SLOTS)

    def restore(self, state: Any) -> None:
        super().restore(state)
        self._rows = self._rows.copy()  # kernels write to it

    def among_connections(self, chunk: LogChunk) -> Array:
        """Marks them. A flow meter's rows have no id, and times too coarse to tell."""
        has_id, is_copy = (
            np.asarray(chunk.metadata[SOURCE_ID].is_valid()),
            np.zeros(len(chunk), bool),
        )
        _mark_connections(self._rows, chunk.keys, chunk.flows, has_id, is_copy)
        self.count += int(is_copy.sum())
        return is_copy

    def without(self, chunk: LogChunk) -> dict[str, Any]:
        """Its `dns` and `events`, less the copies."""
        dns, events = chunk.dns, chunk.events
        if len(dns):
            names, asker = digests(dns["name"].combine_chunks())[0], dns["row"].to_numpy()
            columns = (dns[name].to_numpy() for name in _QUERY_COLUMNS)
            contents = hash_of_columns(names, asker & 0xFFFF, *columns).view(np.int64)
            dns = self._without(dns, contents, asker.astype(np.int64) << 32)
        if len(events):
            contents, origins = events["content"].to_numpy(), events["origin"].to_numpy()
            events = self._without(events, contents, origins)
        return {"dns": dns, "events": events}

    def _without(self, table: Any, contents: Array, origins: Array) -> Any:
        times, is_copy = table["ts"].to_numpy(), np.empty(len(table), bool)
        order = np.argsort(times, kind="stable")
        _mark(self._rows, contents[order], times[order], origins[order], is_copy)
        self.count += int(is_copy.sum())
        return table.take(np.sort(order[~is_copy])) if is_copy.any() else table


@inner
def _mixed(value: int, word: int) -> int:
    value = (value + word) * 0x2545F4914F6CDD1D
    return value ^ value >> 29


@inner
def _slot(content: int, ts: float) -> int:
    return _mixed(content, int(ts / _SLOT_SECONDS)) % _SLOTS


@inner
def _is_copy(rows: Array, content: int, ts: float, origin: int, seconds: float) -> bool:
    """Of a row within `seconds`, or within a worker's skew if their origins differ."""
    for time in (ts - _MOST_SKEW_SECONDS, ts + _MOST_SKEW_SECONDS):
        row = rows[_slot(content, time)]
        within = seconds if row.origin == origin >> 32 else _MOST_SKEW_SECONDS
        if row.content == content >> 32 and abs(row.ts - ts) <= within:
            return True
    row = rows[_slot(content, ts)]
    row.ts, row.content, row.origin = ts, content >> 32, origin >> 32
    return False


@kernel
def _mark(rows: Array, contents: Array, times: Floats, origins: Array, is_copy: Array) -> None:
    for at in range(len(times)):
        is_copy[at] = _is_copy(rows, contents[at], times[at], origins[at], _ROUNDING_SECONDS)


@kernel
def _mark_connections(
    rows: Array, keys: Array, flows: Array, has_id: Array, is_copy: Array
) -> None:
    for at in range(len(keys)):
        prefetch_later(keys, at)
        key, flow = keys[at], flows[at]
        duration = flow.duration if flow.duration > 0 else 0.0
        kind = int(duration) + 1 << 24 if key.stage == OPEN else 0  # it is logged as it goes on
        kind |= key.label << 16 | key.ip_protocol << 8 | flow.state
        content = _mixed(_mixed(key.src_high, key.src_low), key.src_port << 16 | key.dst_port)
        content = _mixed(_mixed(_mixed(content, key.dst_high), key.dst_low), kind)
        # A worker may drop packets, but counts TCP's data by its sequence numbers.
        sizes = flow.src_bytes, flow.dst_bytes
        for size in sizes if sizes[0] + sizes[1] > 0 else (flow.src_packets, flow.dst_packets):
            content = _mixed(content, int(size) if size > 0 else 0)
        # A sensor logs the next call at once only if this one ended, or it saw none of it.
        has_ended = key.ip_protocol == TCP and flow.state in (SF, REJ, RSTO, RSTR)
        least = _ROUNDING_SECONDS if has_ended or key.unseen else _MILLISECOND
        seconds = min(max(duration, least), _MOST_SKEW_SECONDS)
        is_copy[at] = has_id[at] and _is_copy(rows, content, key.ts, 0, seconds)
