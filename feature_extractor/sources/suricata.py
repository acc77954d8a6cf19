"""Suricata's EVE log: connections, DNS queries, and notes on connections."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.names.cleaning import clean_text, host_names
from flowgauge.feature_extractor.sources.events import suricata as suricata_events
from flowgauge.feature_extractor.sources.events.rows import EVE, either
from flowgauge.feature_extractor.sources.flow_logs import (
    ALERT,
    SERVER_NAME,
    LogChunk,
    Stream,
    application_code,
    begin_chunk,
)
from flowgauge.feature_extractor.sources.logs.flags import fill_from_flags
from flowgauge.feature_extractor.sources.logs.notes import (
    QueryColumns,
    connection_notes,
    digests,
    query_chunk,
)
from flowgauge.feature_extractor.text.addresses import hardware_address
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.label_names import LabelNames
from flowgauge.feature_extractor.text.times import read_starts

_ENDPOINTS = EVE.endpoints
_IDENTITY = ("timestamp", "flow_id")
_FLOW_COLUMNS = (
    "flow_id", *_ENDPOINTS, "proto", "app_proto", "icmp_type", "icmp_code", "flow_start",
    "flow_end", "flow_pkts_toserver", "flow_pkts_toclient", "flow_bytes_toserver",
    "flow_bytes_toclient", "tcp_tcp_flags_ts", "tcp_tcp_flags_tc", "ether_src_macs",
    "ether_dest_macs",
)  # fmt: skip
_DNS_COLUMNS = (
    *_IDENTITY, *_ENDPOINTS, "dns_type", "dns_id", "dns_rcode", "dns_rrname", "dns_rrtype",
    "dns_queries_rrname", "dns_queries_rrtype", "dns_answers_rdata", "dns_grouped_a",
    "dns_grouped_aaaa",
)  # fmt: skip
_ETHERNET_HEADER = 14


def _flow(cells: Cells, _: LabelNames) -> LogChunk:
    for port, icmp_field in (("src_port", "icmp_type"), ("dest_port", "icmp_code")):
        either = np.where(
            cells.raw(icmp_field).is_valid(), cells.ports(icmp_field), cells.ports(port)
        )
        cells = cells.with_columns(**{port: pa.array(either.clip(0))})
    cells, chunk = begin_chunk(cells, "flow_start", _ENDPOINTS, "flow_id")
    keys, flows = chunk.keys, chunk.flows
    flows["duration"] = (read_starts(cells, "flow_end") - keys["ts"]).round(6).clip(0)
    sent, received = (
        cells.mapped(f"tcp_tcp_flags_{way}", lambda text: int(text or "0", 16) & 0xFF).astype(int)
        for way in ("ts", "tc")
    )
    ip_bytes = []
    for side, way in (("src", "toserver"), ("dst", "toclient")):
        packets = flows[f"{side}_packets"] = cells.numbers(f"flow_pkts_{way}", whole=True)
        ip_bytes.append(cells.numbers(f"flow_bytes_{way}", whole=True) - _ETHERNET_HEADER * packets)
    fill_from_flags(chunk, sent, received, ip_bytes)
    keys["application"] = cells.mapped("app_proto", _application)
    keys["src_mac"] = cells.mapped("ether_src_macs", hardware_address)
    keys["dst_mac"] = cells.mapped("ether_dest_macs", hardware_address)
    return chunk


def _application(name: str) -> int:
    if not name:
        return 0
    return application_code(
        [] if name in ("failed", "unknown") else [name.replace("http2", "http")]
    )


def _dns(cells: Cells, _: LabelNames) -> LogChunk:
    """Versions 2 and 3 of the event. A query and its response are an event each."""
    is_response = cells.mapped("dns_type", lambda kind: kind in ("answer", "response"))
    # Some versions give a response the addresses of its packet, and others those of its flow.
    turned = is_response & (cells.ports("src_port") == 53) & (cells.ports("dest_port") != 53)
    ends = [cells.text(name) for name in _ENDPOINTS]
    grouped = (cells.raw(f"dns_grouped_{kind}").fill_null("") for kind in ("a", "aaaa"))
    cells = cells.with_columns(
        **{name: pc.if_else(turned, ends[at - 2], ends[at]) for at, name in enumerate(_ENDPOINTS)},
        name=either(cells, "dns_rrname", "dns_queries_rrname"),
        type=either(cells, "dns_rrtype", "dns_queries_rrtype"),
        rcode=pc.if_else(is_response, cells.raw("dns_rcode").fill_null("0"), None),
        answers=pc.coalesce(
            cells.raw("dns_answers_rdata"), pc.binary_join_element_wise(*grouped, ",")
        ),
    )
    exchanges = pc.binary_join_element_wise(cells.raw("flow_id"), cells.raw("dns_id"), " ")
    columns = QueryColumns(*_IDENTITY, _ENDPOINTS, "name", "type", "rcode", "answers")
    return query_chunk(cells, columns, digests(exchanges)[0] | 1)


def _names_in(column: str) -> Stream:
    def read(cells: Cells, _: LabelNames) -> LogChunk:
        return connection_notes(cells, SERVER_NAME, _IDENTITY, text=host_names(cells.raw(column)))

    return Stream((*_IDENTITY, column), read)


def _alert(cells: Cells, _: LabelNames) -> LogChunk:
    severities = np.nan_to_num(cells.numbers("alert_severity", whole=True)).astype(np.int64)
    signatures = clean_text(cells.raw("alert_signature"))
    return connection_notes(cells, ALERT, _IDENTITY, severities, signatures)


_EVENTS = suricata_events.STREAMS
STREAMS = _EVENTS | {
    "flow": Stream(_FLOW_COLUMNS, _flow, has_connections=True),
    "dns": Stream(_DNS_COLUMNS, _dns),
    "tls": _names_in("tls_sni") | _EVENTS["tls"],
    "quic": _names_in("quic_sni"),
    "http": _names_in("http_hostname") | _EVENTS["http"],
    "alert": Stream((*_IDENTITY, "alert_signature", "alert_severity"), _alert) | _EVENTS["alert"],
}
