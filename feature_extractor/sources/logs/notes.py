"""The rows beside connections: DNS queries, and notes such as a server's name or a login."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS, packed_addresses
from flowgauge.feature_extractor.base.compiled import NONE, Array, Bytes, kernel
from flowgauge.feature_extractor.base.dns_codes import QUERY_TYPES, RCODES
from flowgauge.feature_extractor.base.records import Key
from flowgauge.feature_extractor.names.cleaning import clean_names
from flowgauge.feature_extractor.sources.flow_logs import (
    LOGGED_QUERIES,
    NOTES,
    LogChunk,
    required_starts,
    source_ids,
)
from flowgauge.feature_extractor.text.addresses import dotted_addresses, other_address
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.lines import buffers_of

_LOCAL_NAME_PORTS = (137, 5353, 5355)  # NetBIOS, mDNS and LLMNR, which Zeek logs as DNS
_OTHER_FAILURE = 2


@dataclass(frozen=True)
class QueryColumns:
    """What a log calls the parts of a DNS query."""

    ts: str
    source_id: str
    endpoints: Sequence[str]
    name: str
    type: str  # a number or a mnemonic
    rcode: str
    answers: str  # separated by commas


def query_chunk(cells: Cells, columns: QueryColumns, exchanges: Array | int = 0) -> LogChunk:
    """Rows of DNS queries. A query and a response that are logged apart share an exchange."""
    ends = Key.zeros(len(cells))
    cells.fill_endpoints(ends, columns.endpoints)
    cells.require(ends["src_high"] != NO_ADDRESS, columns.endpoints[0], "is missing")
    names = clean_names(cells.raw(columns.name))
    origins = digests(cells.raw(columns.source_id))[1] >> 48
    table = {
        "row": (origins << 16 | ends["src_port"] & 0xFFFF).astype(np.int32),
        "ts": required_starts(cells, columns.ts),
        **{name: ends[name] for name in ("src_high", "src_low", "dst_high", "dst_low", "dst_port")},
        "name": names,
        "type": cells.mapped(columns.type, lambda text: _code(text, QUERY_TYPES, 0, 0)),
        "rcode": cells.mapped(columns.rcode, lambda t: _code(t, RCODES, NONE, _OTHER_FAILURE)),
        "answers": _addresses_among(cells.raw(columns.answers)),
        "exchange": np.broadcast_to(exchanges, len(cells)),
    }
    keep = np.asarray(names.is_valid()) & ~np.isin(ends["dst_port"], _LOCAL_NAME_PORTS)
    return LogChunk(dns=pa.table(table, LOGGED_QUERIES).filter(keep))


def _code(text: str, known: dict[str, int], missing: int, other: int) -> int:
    if text.isdecimal():
        return min(int(text), 0xFFFF)
    return known.get(text.upper(), other) if text else missing


def _addresses_among(answers: pa.Array) -> pa.Array:
    """For each row, a list of those of its answers that are addresses."""
    lists = pc.split_pattern(answers.fill_null(""), ",")
    items = lists.flatten()
    high, low = np.zeros(len(items), np.int64), dotted_addresses(items)
    has_colon = np.flatnonzero(pc.match_substring(items, ":"))
    distinct = items.take(has_colon).dictionary_encode()
    if len(has_colon):
        halves = np.array([_ipv6(text) for text in distinct.dictionary.to_pylist()])
        high[has_colon], low[has_colon] = halves[np.asarray(distinct.indices)].T
    is_address = low != NONE
    packed = pa.py_buffer(packed_addresses(high[is_address], low[is_address]).tobytes())
    addresses = pa.FixedSizeBinaryArray.from_buffers(
        pa.binary(16), int(is_address.sum()), [None, packed]
    )
    offsets = np.append(0, is_address.cumsum())[np.asarray(lists.offsets)]
    return pa.ListArray.from_arrays(offsets.astype(np.int32), addresses)


def _ipv6(text: str) -> tuple[int, int]:
    try:
        return other_address(text) if " " not in text and "/" not in text else (NONE, NONE)
    except ValueError:
        return NONE, NONE


def connection_notes(
    cells: Cells,
    kind: int,
    columns: tuple[str, str],
    number: Array | int = 0,
    text: pa.Array | None = None,
) -> LogChunk:
    """From the rows that have a number or a text to tell. `columns`: the time and the source id."""
    ids = source_ids(cells, columns[1])
    says_something = np.asarray(number != 0 if text is None else text.is_valid())
    notes = note_table(required_starts(cells, columns[0]), kind, digests(ids), number, text)
    return LogChunk(notes=notes.filter(says_something & np.asarray(ids.is_valid())))


def note_table(
    ts: Array, kind: int, key: tuple[Array, Array], number: Array | int, text: pa.Array | None
) -> pa.Table:
    """Notes of one kind, as `NOTES` lays them out."""
    kinds, numbers = np.full(len(ts), kind, np.int8), np.zeros(len(ts), np.int64) + number
    text = pa.nulls(len(ts), pa.string()) if text is None else text
    return pa.table([ts, kinds, *key, numbers, text.fill_null("")], schema=NOTES)


def digests(texts: pa.Array) -> tuple[Array, Array]:
    """128 bits for each text, the same in every run."""
    high, low = np.empty((2, len(texts)), np.int64)
    _digest_all(*buffers_of(texts), high, low)
    return high, low


@kernel
def _digest_all(text: Bytes, offsets: Array, high: Array, low: Array) -> None:
    for row in range(len(low)):
        first = second = 1
        for at in range(offsets[row], offsets[row + 1]):
            byte = text[np.uint64(at)]
            first, second = (first ^ byte) * 0x100000001B3, (second + byte) * 0x2545F4914F6CDD1D
        high[row], low[row] = first, second
