"""Gives the rows of other sensors' flow logs their windows, and a capture's order.

A row is written when its connection ends, hours after its neighbours, so a log is held whole:
about 300 bytes a row.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flowgauge.feature_extractor.base import schema, services
from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import Array, Floats, inner, kernel
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.hashing import rekey
from flowgauge.feature_extractor.base.records import BATCH_ROWS, Key, Records
from flowgauge.feature_extractor.base.services import (
    ICMP,
    ICMPV6,
    IP_PROTOCOLS,
    TCP,
    is_icmp,
    protocol_code,
    service_code,
)
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.decode.packet import Endpoint, same_endpoint
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.times import read_starts
from flowgauge.feature_extractor.windows.openings import LoggedFlow as LoggedFlow
from flowgauge.feature_extractor.windows.outcome import outcome_of
from flowgauge.feature_extractor.windows.sliding import (
    SETTLING_TIME,
    VALUES,
    Windows,
    observe,
    write_windows,
)

MOST_ROWS = 20_000_000
_SETTLING_SECONDS = SETTLING_TIME / SECOND


@dataclass(frozen=True)
class LogChunk:
    keys: Array
    flows: Array
    other_protocols: int  # rows left out


def begin_chunk(cells: Cells, start: str, endpoints: Sequence[str]) -> tuple[Cells, LogChunk]:
    """The TCP, UDP and ICMP rows, and a chunk with their keys."""
    protocols = cells.mapped("proto", lambda text: IP_PROTOCOLS.get(text.lower(), 0))
    cells = cells.where(protocols > 0)
    keys = Key.zeros(len(cells))
    keys["ts"] = read_starts(cells, start)
    cells.require(~np.isnan(keys["ts"]), start, "is missing")
    cells.fill_endpoints(keys, endpoints)
    cells.require(keys["src_high"] != NO_ADDRESS, endpoints[0], "is missing")
    cells.require(keys["dst_high"] != NO_ADDRESS, endpoints[2], "is missing")
    keys["ip_protocol"] = protocols[protocols > 0]
    keys["ip_protocol"][(keys["ip_protocol"] == ICMP) & (keys["src_high"] != 0)] = ICMPV6
    for port in ("src_port", "dst_port"):
        keys[port] = keys[port].clip(0)
    return cells, LogChunk(keys, LoggedFlow.zeros(len(cells)), len(protocols) - len(cells))


def with_windows(chunks: Iterable[LogChunk]) -> Iterator[Records]:
    """The records' labels are the codes that the chunks gave them."""
    held, count = [LogChunk(Key.zeros(0), LoggedFlow.zeros(0), 0)], 0
    for chunk in chunks:
        held.append(chunk)
        if (count := count + len(chunk.keys)) > MOST_ROWS:
            raise InputError("flow logs", f"over {MOST_ROWS:,} rows will not be held; split them")
    keys = np.concatenate([chunk.keys for chunk in held], dtype=Key.dtype)
    flows = np.concatenate([chunk.flows for chunk in held], dtype=LoggedFlow.dtype)
    del held
    # Ties are broken by content, so that the order of the file does not matter.
    tiebreak = [keys[name] for name in ("dst_port", "src_port", "dst_low", "src_low")]
    by_start = np.lexsort([*tiebreak, keys["ts"]])
    keys, flows = keys.take(by_start), flows.take(by_start)
    keys["id"] = np.arange(len(keys))
    keys["completed"] = keys["ts"] + np.nan_to_num(flows["duration"]) + _SETTLING_SECONDS
    windows = Windows.zeros(1)
    rekey(Windows.within(windows).tallies.hash_key)
    values = np.empty((len(keys), VALUES), np.int32)
    _observe_all(windows, keys, flows, Endpoint.zeros(2), values)
    by_completion = np.argsort(keys["completed"], kind="stable")
    for start in range(0, len(keys), BATCH_ROWS):
        rows = by_completion[start : start + BATCH_ROWS]
        records = Records(keys.take(rows), Records.blank(len(rows)).features)
        _write_all(
            records.keys, flows.take(rows), values[rows], Endpoint.zeros(2), records.features
        )
        yield records


@inner
def _load_ends(key: Key, ends: Array) -> None:
    ends[0].high, ends[0].low, ends[0].port = key.src_high, key.src_low, key.src_port
    ends[1].high, ends[1].low, ends[1].port = key.dst_high, key.dst_low, key.dst_port


@inner
def _early_state(flow: LoggedFlow) -> int:
    """The state after the settling time: a later reset had not happened yet."""
    reset = flow.state in (services.RSTO, services.RSTR)
    return services.S1 if reset and flow.duration > _SETTLING_SECONDS else flow.state


@kernel
def _observe_all(windows: Array, keys: Array, flows: Array, ends: Array, values: Array) -> None:
    for row in range(len(keys)):
        key, flow = keys[row], flows[row]
        _load_ends(key, ends)
        answered = flow.dst_packets > 0 or (flow.dst_packets != 0 and flow.state != services.S0)
        state = _early_state(flow)
        sent, half_open = flow.src_bytes, flow.half_open != 0
        outcome = outcome_of(key.ip_protocol, state, ends[1], sent, answered, half_open)
        time = round(key.ts * 1e6) * 1000
        observe(windows[0], time, ends[0], ends[1], key.ip_protocol, outcome, values[row])


@kernel
def _write_all(keys: Array, flows: Array, values: Array, ends: Array, features: Floats) -> None:
    for row in range(len(keys)):
        key, flow = keys[row], flows[row]
        _load_ends(key, ends)
        features[schema.DURATION, row] = flow.duration
        features[schema.PROTOCOL, row] = protocol_code(key.ip_protocol)
        features[schema.SERVICE, row] = service_code(key.ip_protocol, key.src_port, key.dst_port)
        features[schema.FLAG, row] = flow.state if key.ip_protocol == TCP else services.SF
        features[schema.SRC_BYTES, row] = flow.src_bytes
        features[schema.DST_BYTES, row] = flow.dst_bytes
        features[schema.LAND, row] = same_endpoint(ends[0], ends[1]) and not is_icmp(
            key.ip_protocol
        )
        features[schema.SRC_PACKETS, row] = flow.src_packets
        features[schema.DST_PACKETS, row] = flow.dst_packets
        write_windows(values[row], features, row)
