"""Another detector's verdicts: Suricata's EVE alerts, matched to our connections."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DURATION
from flowgauge.feature_extractor.base.services import IP_PROTOCOLS, TCP, UDP
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import first_json_object, read_json_lines
from flowgauge.feature_extractor.text.times import read_times

_MATCH_SECONDS = 60  # from a connection within which an alert is still about it
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(["timestamp", "event_type", "src_ip", "dest_ip", "proto"], pa.string()),
        **dict.fromkeys(["src_port", "dest_port"], pa.int64()),
        "flow": pa.struct({"start": pa.string()}),
        "alert": pa.struct({"signature": pa.string()}),
    }
)


@dataclass(frozen=True)
class Alerts:
    """Another detector's alerts, each with the row of the connection that it matches, or NONE."""

    signatures: Array
    rows: Array  # each one's connection, or NONE
    warnings: list[str]

    def flags(self, connections: int) -> Array:
        """For each connection, whether an alert matches it."""
        return np.isin(np.arange(connections), self.rows)


def match_alerts(path: Path, records: Records) -> Alerts:
    """Read an EVE file, and find each alert's connection by its ends and time."""
    if np.isnan(records.keys["ts"]).any():
        raise InputError(path, "alerts can only be matched to an input with times and addresses")
    keys, signatures, warnings = _read(path)
    starts = records.keys["ts"]
    ends = starts + np.nan_to_num(records.features[DURATION])
    by_flow = defaultdict(list)
    for row, flow in enumerate(_flows(records.keys)):
        by_flow[flow].append(row)
    candidates = {flow: np.array(rows) for flow, rows in by_flow.items()}
    matched = np.full(len(keys), NONE)
    for at, (flow, time) in enumerate(zip(_flows(keys), keys["ts"], strict=True)):
        if (rows := candidates.get(flow)) is not None:
            gaps = np.maximum(starts[rows] - time, time - ends[rows]).clip(0)
            matched[at] = rows[gaps.argmin()] if gaps.min() <= _MATCH_SECONDS else NONE
    if len(keys) and (matched == NONE).all():
        raise InputError(
            path, f"none of its {len(keys):,} alerts has the hosts, ports and time of a connection"
        )
    if not len(keys):
        warnings.append(f"{path}: it has no alert, so that detector calls everything normal")
    return Alerts(signatures, matched, warnings)


def _read(path: Path) -> tuple[Array, Array, list[str]]:
    keys, signatures = [Records.blank(0).keys], [np.empty(0, str)]
    with Source(path) as source:
        if source.head.strip() and "event_type" not in first_json_object(source):
            raise source.error("not a Suricata EVE log")
        for cells in read_json_lines(source, _SCHEMA):
            if len(cells := cells.where(cells.mapped("event_type", "alert".__eq__))):
                keys.append(new := Records.blank(len(cells)).keys)
                cells.fill_endpoints(new, ("src_ip", "src_port", "dest_ip", "dest_port"))
                # An alert can be written long after its packet, when the flow times out.
                (raised,), (began,) = (read_times(cells, n) for n in ("timestamp", "flow.start"))
                new["ts"] = np.where(raised - began > _MATCH_SECONDS, began, raised)
                new["ip_protocol"] = cells.mapped("proto", lambda n: IP_PROTOCOLS.get(n.lower(), 0))
                signatures.append(cells.mapped("alert.signature", str))
    return np.concatenate(keys), np.concatenate(signatures), source.warnings


def _flows(keys: Array) -> list[tuple[int, frozenset[tuple[int, ...]]]]:
    """The same in both directions. ICMP has no ports."""
    has_ports = np.isin(keys["ip_protocol"], [TCP, UDP])
    sources, targets = (
        np.column_stack([keys[f"{end}_high"], keys[f"{end}_low"], keys[f"{end}_port"] * has_ports])
        for end in ("src", "dst")
    )
    each = zip(keys["ip_protocol"].tolist(), sources.tolist(), targets.tolist(), strict=True)
    return [(protocol, frozenset([tuple(a), tuple(b)])) for protocol, a, b in each]
