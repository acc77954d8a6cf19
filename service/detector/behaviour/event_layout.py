"""Lays a batch's events out for the kernels, each with its marks as bits."""

import functools
from collections import defaultdict

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS, parse_address
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.catalogue import MARKS
from flowgauge.service.detector.behaviour.context_index import ContextIndex
from flowgauge.service.detector.behaviour.marks import Events, Mark
from flowgauge.service.detector.behaviour.names import hashed
from flowgauge.service.detector.behaviour.tracking.events import MarkedEvent
from flowgauge.service.detector.behaviour.tracking.rows import INBOUND, INTERNAL, OUTBOUND
from flowgauge.service.detector.home import Home

_HEAD_BYTES = 400  # about what the heads of a request and its response take


def laid_out(table: pa.Table, home: Home, index: ContextIndex) -> Array:
    """Those with a home end that add anything. Each `name` is still to be filled in."""
    events, table = MarkedEvent.zeros(len(table)), table.combine_chunks()
    events["position"], ends = np.arange(len(table)), events["ends"]
    for name in ("row", "ts", "src_port"):
        events[name] = table[name].to_numpy()
    for name in ("src_high", "src_low", "dst_high", "dst_low"):
        ends[name] = table[name].to_numpy()
    ends["protocol"] = table["ip_protocol"].to_numpy()
    ends["port"] = np.maximum(table["dst_port"].to_numpy(), 0)
    src_is_home, dst_is_home = (
        home.held_at(ends[f"{end}_high"], ends[f"{end}_low"], events["row"])
        for end in ("src", "dst")
    )
    ends["direction"] = np.where(src_is_home, np.where(dst_is_home, INTERNAL, OUTBOUND), INBOUND)
    kinds = table["kind"].combine_chunks().dictionary_encode()
    for number, kind in enumerate(kinds.dictionary.to_pylist()):
        rows = np.flatnonzero(kinds.indices.to_numpy() == number)
        some = Events(table, rows)
        for position, mark in _marks_by_kind()[kind]:
            _add_mark(events, rows, some, position, mark)
        if kind == "http":
            _add_requests(events, rows, some)
            _add_proxied(events, rows, some, home, index)
        elif kind == "tls":
            events["client"][rows] = hashed(some["ja4"])
    is_known = (
        (src_is_home | dst_is_home) & (ends["dst_high"] != NO_ADDRESS) & np.isfinite(events["ts"])
    )
    adds = events["marks"] | events["client"] | events["value"] | (events["size"] > 0)
    return events.take(np.flatnonzero(is_known & (adds != 0)))


def marks_by_position(events: Array) -> Array:
    """Each event's marks as bits, with the one that counts its value."""
    marks = np.zeros(events["position"].max(initial=0) + 1, np.int64)
    counting = (events["value"] != 0).astype(np.int64) << events["counted_by"]
    marks[events["position"]] = events["marks"] | counting
    return marks


def artifacts_of(table: pa.Table, position: int, marks: int) -> dict[str, list[str]]:
    """What these marks, given as bits, keep of one event."""
    kept = _kept_by(marks)
    columns = {kind: name for kind, name in kept if table.schema.get_field_index(name) >= 0}
    return {
        kind: [text] for kind, name in columns.items() if (text := table[name][position].as_py())
    }


@functools.lru_cache(1 << 10)
def _kept_by(marks: int) -> list[tuple[str, str]]:
    held = (mark for at, mark in enumerate(MARKS.values()) if marks >> at & 1)
    return [kind_and_column for mark in held for kind_and_column in mark.keeps.items()]


@functools.cache
def _marks_by_kind() -> dict[str, list[tuple[int, Mark]]]:
    by_kind = defaultdict(list)
    for position, mark in enumerate(MARKS.values()):
        for kind in mark.kinds:
            by_kind[kind].append((position, mark))
    return by_kind


def _add_mark(events: Array, rows: Array, some: Events, position: int, mark: Mark) -> None:
    holds = mark.holds(some)
    if mark.counts:
        succeeds = mark.succeeds(some) if mark.succeeds else np.zeros_like(holds)
        counted = holds | succeeds
        events["value"][rows[counted]] = hashed(some[mark.counts])[counted]
        events["counted_by"][rows[counted]], events["is_success"][rows[succeeds]] = position, True
    elif len(rows := rows[holds]):
        events["marks"][rows] |= 1 << position
        events["traits"][rows] |= mark.is_trait << position
        events["is_on_pair"][rows] |= mark.is_on_pair
        events["is_notable"][rows] |= mark.is_notable or mark.is_on_pair


def _add_requests(events: Array, rows: Array, requests: Events) -> None:
    bodies = (np.nan_to_num(requests.numbers(name)) for name in ("request_bytes", "response_bytes"))
    events["size"][rows] = _HEAD_BYTES + sum(bodies)
    is_visit = events["ends"]["direction"][rows] == INBOUND
    # The clients that give no name count as one, apart from those whose name the feed lacks.
    clients = hashed(requests["user_agent"]) | requests.are("user_agent", "")
    events["client"][rows] = clients * ~is_visit
    if (posts := is_visit & requests.are("method", "POST")).any():
        events["client"][rows[posts]] = hashed(requests["path"])[posts]


def _add_proxied(
    events: Array, rows: Array, requests: Events, home: Home, index: ContextIndex
) -> None:
    """A request to a home host for an outside address is a call to that address, by proxy."""
    ends, bare_host = events["ends"], 1 << list(MARKS).index("bare_host")
    asks = np.flatnonzero(
        (ends["direction"][rows] == INTERNAL) & (events["marks"][rows] & bare_host != 0)
    )
    if not len(asks):
        return
    names = requests["name"].take(asks).dictionary_encode()
    is_tunnel, given = requests.are("method", "CONNECT"), requests.numbers("name_port")
    ports = np.where((given > 0) & (given <= 0xFFFF), given, np.where(is_tunnel, 443, 80))
    for number, name in enumerate(names.dictionary.to_pylist()):
        if address := _outside_address(name.strip("[]"), home):
            own = asks[names.indices.to_numpy() == number]
            at = rows[own]
            ends["dst_high"][at], ends["dst_low"][at] = parse_address(address)
            ends["port"][at], ends["direction"][at] = ports[own], OUTBOUND
            events["is_proxied"][at] = True
            events["is_listed"][at] = bool(index.list_with_address(address))


def _outside_address(name: str, home: Home) -> str | None:
    try:
        return None if name in home or name.startswith(("127.", "0.")) or name == "::1" else name
    except ValueError:  # it only looked like one
        return None
