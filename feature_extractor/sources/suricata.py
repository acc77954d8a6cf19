"""The flow events of Suricata's EVE log."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base import services as flag
from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.feature_extractor.decode.transport import ACK, FIN, PSH, RST, SYN
from flowgauge.feature_extractor.sources.flow_logs import LogChunk, begin_chunk
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import first_json_object, read_json_lines
from flowgauge.feature_extractor.text.times import read_starts

_ENDPOINTS = ("src_ip", "src_port", "dest_ip", "dest_port")
_COUNTERS = ("pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient")
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(["event_type", "src_ip", "dest_ip", "proto"], pa.string()),
        **dict.fromkeys(["src_port", "dest_port", "icmp_type", "icmp_code"], pa.int64()),
        "flow": pa.struct(
            {"start": pa.string(), "end": pa.string(), **dict.fromkeys(_COUNTERS, pa.float64())}
        ),
        "tcp": pa.struct(dict.fromkeys(["tcp_flags_ts", "tcp_flags_tc"], pa.string())),
    }
)
_ETHERNET_HEADER, _UDP_HEADER, _USUAL_TCP_HEADER = 14, 8, 32


def open_eve_log(source: Source) -> Iterator[LogChunk] | None:
    """None if the source is no EVE log."""
    return _chunks(source) if "event_type" in first_json_object(source) else None


def _chunks(source: Source) -> Iterator[LogChunk]:
    found = False
    for cells in read_json_lines(source, _SCHEMA):
        if len(events := cells.where(cells.mapped("event_type", "flow".__eq__))):
            found = True
            yield _chunk(events)
    if not found:
        raise source.error("this EVE log has no flow events; enable `flow` in Suricata's outputs")


def _chunk(cells: Cells) -> LogChunk:
    table = cells.table
    for port, icmp_field in (("src_port", "icmp_type"), ("dest_port", "icmp_code")):
        either = pc.coalesce(table[icmp_field], table[port])
        table = table.drop_columns(port).append_column(port, either)
    cells, chunk = begin_chunk(replace(cells, table=table), "flow.start", _ENDPOINTS)
    flows = chunk.flows
    flows["duration"] = (read_starts(cells, "flow.end") - chunk.keys["ts"]).round(6).clip(0)
    sent, received = (
        cells.mapped(f"tcp.tcp_flags_{way}", lambda text: int(text or "0", 16) & 0xFF).astype(int)
        for way in ("ts", "tc")
    )
    for side, way, flags in (("src", "toserver", sent), ("dst", "toclient", received)):
        flows[f"{side}_packets"] = cells.numbers(f"flow.pkts_{way}", whole=True)
        frame_bytes = cells.numbers(f"flow.bytes_{way}", whole=True)
        flows[f"{side}_bytes"] = _payload(chunk.keys, frame_bytes, flows[f"{side}_packets"], flags)
    flows["state"] = [
        _state(*flags) for flags in zip(sent.tolist(), received.tolist(), strict=True)
    ]
    flows["half_open"] = sent & (SYN | ACK) == SYN
    return chunk


def _payload(keys: Array, frame_bytes: Floats, packets: Floats, tcp_flags: Array) -> Floats:
    """An estimate: Suricata counts whole frames."""
    is_tcp, is_udp = keys["ip_protocol"] == TCP, keys["ip_protocol"] == UDP
    headers = _ETHERNET_HEADER + np.where(keys["src_high"] == 0, 20, 40)
    headers += is_tcp * _USUAL_TCP_HEADER + is_udp * _UDP_HEADER
    return np.where(is_tcp & (tcp_flags & PSH == 0), 0, (frame_bytes - packets * headers).clip(0))


def _state(sent: int, received: int) -> int:
    """Zeek's state, as far as the flags that each side ever sent can tell it."""
    if sent & received & FIN:
        return flag.SF
    if received & RST:
        return flag.RSTR if received & SYN else flag.REJ if sent & SYN else flag.RSTRH
    if sent & RST:
        return flag.RSTO if received & SYN else flag.RSTOS0 if sent & SYN else flag.OTH
    if sent & FIN:
        return flag.S2 if received & SYN else flag.SH
    if received & FIN:
        return flag.S3 if sent & SYN else flag.SHR
    if sent & SYN:
        return flag.S1 if received & SYN else flag.S0
    return flag.OTH
