"""What the readers of Zeek's and Suricata's events share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.events import DETAILS
from flowgauge.feature_extractor.base.hashing import hash_of_columns
from flowgauge.feature_extractor.base.records import Key
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, IP_PROTOCOLS, TCP
from flowgauge.feature_extractor.names.spelling import rewritten, translated
from flowgauge.feature_extractor.sources.flow_logs import (
    FACTS,
    LOGGED_ENDS,
    LogChunk,
    Stream,
    required_starts,
)
from flowgauge.feature_extractor.sources.logs.notes import digests, note_table
from flowgauge.feature_extractor.text.cells import Cells

_TRUE, _FALSE = pa.array(["t", "true"]), pa.array(["f", "false"])
# The details by which two events of one connection and time are told apart.
_TELLING = ("kind", "path", "operation", "share", "file_name", "account", "service", "signature_id")
_TLS_VERSIONS = {"10": "1.0", "1": "1.0", "11": "1.1", "12": "1.2", "13": "1.3"}


@dataclass(frozen=True)
class EventRows:
    """When some rows were logged, and between which client and server."""

    keys: Array
    origins: Array  # a digest of the sensor's id for the connection
    serials: Array  # and of its number for the message, where it has one

    def turned(self, is_reply: Array) -> "EventRows":
        """With the ends swapped in the rows that name the server first."""
        keys = self.keys.copy()
        for part in ("high", "low", "port"):
            src, dst = keys[f"src_{part}"], keys[f"dst_{part}"]
            src[is_reply], dst[is_reply] = dst[is_reply], src[is_reply]
        return replace(self, keys=keys)

    def over(self, protocol: int, rows: Any = True) -> "EventRows":
        """For a log that does not name its protocol."""
        self.keys["ip_protocol"] = np.where(rows, protocol, TCP)
        return self

    def events(
        self, kind: str, keep: Any = True, link: pa.Array | None = None, **details: Any
    ) -> LogChunk:
        """Of the rows to `keep` that have a client. `link` names the `facts` that complete them."""
        keys = self.keys
        if not (keep := marked(keep) & (keys["src_high"] != NO_ADDRESS)).any():
            return LogChunk()
        columns = {
            "origin": self.origins,
            "link": np.zeros(len(keys), np.int64) if link is None else _links(link),
            "kind": pa.repeat(kind, len(keys)),
        }
        for name, values in details.items():
            column = pa.repeat(values, len(keys)) if isinstance(values, str) else values
            columns[name] = column.cast(DETAILS.field(name).type)
        telling = [digests(columns[name])[0] for name in _TELLING if name in columns]
        ends = [keys[name] for name in ("src_low", "dst_low", "src_port", "dst_port")]
        columns["content"] = hash_of_columns(self.serials, *ends, *telling).view(np.int64)
        table = pa.table(
            [columns[name] if name in columns else keys[name] for name in LOGGED_ENDS.names],
            schema=LOGGED_ENDS,
        )
        for name in details:
            table = table.append_column(name, columns[name])
        return LogChunk(events=table if keep.all() else table.filter(keep))


@dataclass(frozen=True)
class Dialect:
    """What a sensor calls the fields that all its rows have."""

    time: str
    source_id: str
    endpoints: Sequence[str]
    serials: Sequence[str]  # that tell apart the messages of one packet

    def rows(self, cells: Cells) -> EventRows:
        """The protocol is TCP unless the rows name theirs."""
        keys = Key.zeros(len(cells))
        keys["ts"] = required_starts(cells, self.time)
        cells.fill_endpoints(keys, self.endpoints)
        protocols = cells.mapped("proto", lambda name: IP_PROTOCOLS.get(name.lower() or "tcp", 0))
        is_icmpv6 = (protocols == ICMP) & (keys["src_high"] != 0)
        keys["ip_protocol"] = np.where(is_icmpv6, ICMPV6, protocols)
        texts = cells.raw(self.source_id), either(cells, *self.serials)
        return EventRows(keys, *(digests(text)[1] for text in texts))

    def stream(self, read: Callable[[Cells], LogChunk], shows: str, columns: str) -> Stream:
        """`shows` and `columns` are lists of words."""
        common = (self.time, self.source_id, "proto", *self.endpoints, *self.serials)
        return Stream((*common, *columns.split()), lambda c, _: read(c), shows=shows.split())


ZEEK = Dialect(
    "ts", "uid", ("id_orig_h", "id_orig_p", "id_resp_h", "id_resp_p"), ("trans_depth", "message_id")
)
EVE = Dialect(
    "timestamp",
    "flow_id",
    ("src_ip", "src_port", "dest_ip", "dest_port"),
    ("tx_id", "fileinfo_tx_id", "smb_id", "dcerpc_call_id"),
)


def facts(times: Array, link: pa.Array, keep: Any = True, **texts: pa.Array) -> LogChunk:
    """What some rows say of the events that have the same link."""
    links, notes = _links(link), []
    for name, text in texts.items():
        table = note_table(times, FACTS[name], (links, np.zeros_like(links)), 0, text)
        notes.append(table.filter(marked(keep) & (links != 0) & marked(text.is_valid())))
    return LogChunk(notes=pa.concat_tables(notes))


def _links(texts: pa.Array) -> Array:
    return np.where(texts.is_valid(), digests(texts)[0] | 1, 0)


def marked(flags: Any) -> Array:
    """For NumPy, with null as false."""
    return np.asarray(flags.fill_null(False) if isinstance(flags, pa.Array) else flags)


def either(cells: Cells, *names: str) -> pa.Array:
    """The first of these columns that has a value."""
    return pc.coalesce(*map(cells.raw, names))


def among(texts: pa.Array, *values: str) -> Array:
    """Marks the rows that have one of the values."""
    return marked(pc.is_in(texts, pa.array(values)))


def flags(texts: pa.Array) -> pa.Array:
    """From T and F, or true and false."""
    texts = pc.ascii_lower(texts)
    return pc.if_else(
        pc.is_in(texts, _TRUE), True, pc.if_else(pc.is_in(texts, _FALSE), False, None)
    )


def counts(texts: pa.Array, digits: int = 15) -> pa.Array:
    """Null for what is no count: a peer chooses many of these, and may not hide a row that way."""
    texts = pc.replace_substring_regex(texts, r"\.0*$", "")
    is_count = pc.and_(pc.ascii_is_decimal(texts), pc.less_equal(pc.binary_length(texts), digits))
    return pc.if_else(is_count, texts, None).cast(pa.int64())


def or_absent(texts: pa.Array, was_seen: Any) -> pa.Array:
    """Empty where the message that would have held the text was seen."""
    return pc.coalesce(texts, pc.if_else(np.broadcast_to(marked(was_seen), len(texts)), "", None))


def port_of(hosts: pa.Array) -> pa.Array:
    """Of a Host header or a CONNECT's target; null unless it names one."""
    ports = counts(rewritten(hosts, (r"^(?:\[.*\]|[^:]*):(\d+)$|.*", r"\1")), digits=5)
    return pc.if_else(pc.less_equal(ports, 0xFFFF), ports, None)


def first_of(lists: pa.Array) -> pa.Array:
    """Of items that commas separate."""
    return rewritten(lists, (",.*", ""))


def tls_version(texts: pa.Array) -> pa.Array:
    """From `TLSv12`, `TLS 1.2` or `SSLv3`."""

    def spelled(text: str) -> str | None:
        digits = "".join(filter(str.isdigit, text.partition("-")[0].partition("draft")[0]))
        if text.upper().startswith("SSL"):
            return f"SSL {digits}"
        return _TLS_VERSIONS.get(digits) if "TLS" in text.upper() else None

    return translated(texts, spelled)


def ldap_outcome(results: pa.Array) -> dict[str, pa.Array]:
    """`is_success` and `error`. A bind of several steps has neither until its last."""
    results = pc.ascii_lower(rewritten(results, ("_", " "), (r"(?i).*in progress|,.*", "")))
    is_success = pc.equal(results, "success")
    return {"is_success": is_success, "error": pc.if_else(is_success, None, results)}
