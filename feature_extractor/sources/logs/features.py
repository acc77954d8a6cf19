"""The features of logged connections, judged by what the log could see."""

import numpy as np

from flowgauge.feature_extractor.base import schema, services
from flowgauge.feature_extractor.base.addresses import is_group_address
from flowgauge.feature_extractor.base.compiled import Array, Floats, inner, kernel
from flowgauge.feature_extractor.base.prefetch import (
    ROWS_AHEAD,
    prefetch,
    prefetch_columns,
    prefetch_later,
    prefetch_row,
)
from flowgauge.feature_extractor.base.records import (
    APPLICATIONS,
    BOTH_SEEN,
    ORIGINATOR_UNSEEN,
    RESPONDER_UNSEEN,
    Key,
    Records,
)
from flowgauge.feature_extractor.base.services import TCP, UDP, is_icmp, protocol_code, service_code
from flowgauge.feature_extractor.sources.flow_logs import LogChunk, LoggedFlow
from flowgauge.feature_extractor.windows.values import write_windows

_MOST_EVIDENCE, _ENOUGH_EVIDENCE = 16, 3
_UNRECOGNISED = APPLICATIONS.index("unrecognised")


def records_of(chunk: LogChunk, values: Array, rows: Array) -> Records:
    """Of these rows of the chunk, whose windows are `values`. What no log tells is missing."""
    keys, features = chunk.keys.take(rows), np.empty((len(schema.FEATURES), len(rows)))
    _write_all(keys, chunk.flows, values, rows, features)
    return Records(keys, features, chunk.label_names, metadata=chunk.metadata.take(rows))


@inner
def _write_basic(key: Key, flow: LoggedFlow, features: Floats, row: int) -> None:
    protocol = key.ip_protocol
    same_host = key.src_low == key.dst_low and key.src_high == key.dst_high
    features[schema.DURATION, row] = flow.duration
    features[schema.PROTOCOL, row] = protocol_code(protocol)
    features[schema.SERVICE, row] = service_code(protocol, key.src_port, key.dst_port)
    features[schema.FLAG, row] = flow.state if protocol == TCP else services.SF
    features[schema.SRC_BYTES, row] = flow.src_bytes
    features[schema.DST_BYTES, row] = flow.dst_bytes
    features[schema.LAND, row] = (
        same_host and key.src_port == key.dst_port and not is_icmp(protocol)
    )
    features[schema.SRC_PACKETS, row] = flow.src_packets
    features[schema.DST_PACKETS, row] = flow.dst_packets


@kernel
def _write_all(keys: Array, flows: Array, values: Array, rows: Array, features: Floats) -> None:
    for row in range(len(keys)):
        prefetch_later(keys, row)
        coming = rows[min(row + ROWS_AHEAD, len(rows) - 1)]
        prefetch(flows, coming)
        prefetch_row(values, coming)
        prefetch_columns(features, row)
        for unknown in range(schema.WRONG_FRAGMENT, schema.FIRST_WINDOW):
            features[unknown, row] = np.nan
        _write_basic(keys[row], flows[rows[row]], features, row)
        write_windows(values[rows[row]], features, row)


@inner
def _blank_unseen_side(key: Key, flow: LoggedFlow) -> None:
    """Zeek can count an unseen side's bytes by the acknowledgements, and otherwise writes 0."""
    if key.unseen == RESPONDER_UNSEEN:
        flow.dst_packets = np.nan
        flow.dst_bytes = flow.dst_bytes if flow.dst_bytes > 0 else np.nan
    else:
        flow.src_packets = np.nan
        flow.src_bytes = flow.src_bytes if flow.src_bytes > 0 else np.nan
    flow.half_open = 0
    if key.application == _UNRECOGNISED:
        key.application = 0


@kernel
def judge_one_sided(keys: Array, flows: Array, evidence: int) -> int:
    """Make missing what an unseen direction hides. Returns the `evidence` for the next call.

    A TCP connection shows by itself that it was answered. Silence in UDP is put down to the
    sensor only while most recent TCP connections are one-sided.
    """
    for row in range(len(keys)):
        prefetch_later(keys, row)
        prefetch_later(flows, row)
        key, flow = keys[row], flows[row]
        if key.ip_protocol == TCP and key.unseen != BOTH_SEEN:
            evidence = min(evidence + 1, _MOST_EVIDENCE)
        elif key.ip_protocol == TCP and flow.src_packets > 0 and flow.dst_packets > 0:
            evidence = max(evidence - 1, -_MOST_EVIDENCE)
        elif key.ip_protocol == UDP and evidence >= _ENOUGH_EVIDENCE:
            if flow.src_packets == 0:
                key.unseen = ORIGINATOR_UNSEEN
            elif flow.dst_packets == 0 and not is_group_address(key.dst_high, key.dst_low):
                key.unseen = RESPONDER_UNSEEN
        if key.unseen != BOTH_SEEN:
            _blank_unseen_side(key, flow)
    return evidence
