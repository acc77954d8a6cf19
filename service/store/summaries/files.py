"""Hourly summaries as Arrow columns, and as the Parquet files that docs/history.md describes."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from flowgauge.feature_extractor.base.addresses import format_addresses, packed_addresses
from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.service.state.documents.channels import COUNTS, HOUR_S, Channels

VERSION = 3
MICROSECONDS = 1_000_000
ROWS_A_GROUP = 16_384  # the least that a query can read

KEY = ("sensor", "run", "src_key", "dst_key", "port", "protocol", "name_key")  # of a channel
SUMS = (*COUNTS, "src_bytes", "dst_bytes", "duration_us")
# What queries read. The files also spell the three keys out, for people.
QUERIED = pa.schema(
    {
        "sensor": pa.string(),
        "run": pa.string(),
        "src_key": pa.binary(),
        "dst_key": pa.binary(),
        "port": pa.int32(),
        "protocol": pa.int16(),
        "name_key": pa.string(),
        "first_seen": pa.timestamp("us", "UTC"),
        "span_us": pa.int64(),
        **dict.fromkeys(SUMS, pa.int64()),
    }
)
STORED = pa.schema(
    [*(pa.field(name, pa.string()) for name in ("src", "dst", "name")), *QUERIED],
    {"flowgauge_version": str(VERSION)},
)
LARGEST_SUM = 2**62
_YEARS_1_TO_9999 = -62_135_596_800, 253_402_297_200  # a duration can end after any date
# Their high bytes hardly vary, and compress well once they lie together.
_SPLIT = ("first_seen", "span_us", "duration_us", "src_bytes", "dst_bytes")


def table_of(documents: Sequence[Channels]) -> pa.Table:
    """The summaries of one run, as `QUERIED`."""
    rows = np.concatenate([document.summaries for document in documents])
    names = pa.concat_arrays([pa.array(document.names, pa.string()) for document in documents])
    starts = np.cumsum([0, *(len(document.names) for document in documents[:-1])])
    name_at = rows["name"] + starts.repeat([len(document.summaries) for document in documents])
    # Rounding must not move a summary into the next hour.
    first_us = np.minimum(
        _microseconds(rows["first_seen"]), _microseconds(rows["hour"] + HOUR_S) - 1
    )
    columns = {
        "sensor": pa.repeat(documents[0].sensor, len(rows)),
        "run": pa.repeat(documents[0].run, len(rows)),
        "src_key": _address_keys(rows["src_high"], rows["src_low"]),
        "dst_key": _address_keys(rows["dst_high"], rows["dst_low"]),
        **{name: pa.array(rows[name], mask=rows[name] == NONE) for name in ("port", "protocol")},
        "name_key": name_keys(names).take(name_at),
        "first_seen": first_us,
        "span_us": np.maximum(_microseconds(rows["last_seen"]) - first_us, 0),
        **{name: rows[name] for name in COUNTS},
        **{name: _whole(rows[name]) for name in ("src_bytes", "dst_bytes")},
        "duration_us": _whole(rows["duration_s"] * MICROSECONDS),
    }
    return pa.table(columns, QUERIED)


def name_keys(names: pa.Array) -> pa.Array:
    """Backwards and with a last dot, so that a domain and its subdomains lie in one range."""
    keys = pc.binary_join_element_wise(pc.utf8_reverse(names), ".", "")
    return pc.if_else(pc.equal(names, ""), "", keys)


def name_key(name: str) -> str:
    """As `name_keys`, for one."""
    return str(name_keys(pa.array([name.encode(errors="replace")], pa.string()))[0])


def spelt_out(table: pa.Table) -> pa.Table:
    """With `src`, `dst` and `name` in front, from their keys."""
    keys = table["name_key"].combine_chunks().dictionary_encode()
    names = pc.utf8_slice_codeunits(pc.utf8_reverse(keys.dictionary), 1)
    names = pc.if_else(pc.equal(names, ""), None, names).take(keys.indices)
    text = {end: address_texts(table[f"{end}_key"]) for end in ("src", "dst")} | {"name": names}
    return pa.table(text | dict(zip(table.column_names, table.columns, strict=True)))


def address_texts(keys: pa.ChunkedArray) -> pa.Array:
    """The usual spelling of each."""
    encoded = keys.combine_chunks().dictionary_encode()
    distinct = encoded.dictionary.cast(pa.binary(16))
    halves = np.frombuffer(distinct.buffers()[1] or b"", ">i8", 2 * len(distinct)).astype(np.int64)
    return format_addresses(halves[0::2], halves[1::2]).take(encoded.indices)


def write_file(file: BinaryIO, groups: Iterable[pa.Table]) -> None:
    """Each table has the columns of `QUERIED`, and becomes a row group."""
    with pq.ParquetWriter(
        file,
        STORED,
        compression="zstd",
        use_dictionary=[name for name in STORED.names if name not in _SPLIT],
        column_encoding=dict.fromkeys(_SPLIT, "BYTE_STREAM_SPLIT"),
        write_statistics=["src_key", "dst_key", "name_key", "port", "first_seen"],
        bloom_filter_options={"dst_key": {"ndv": ROWS_A_GROUP // 4, "fpp": 0.01}},
    ) as writer:
        for group in groups:
            writer.write_table(spelt_out(group).cast(STORED))


def _address_keys(high: Array, low: Array) -> pa.Array:
    packed = pa.py_buffer(packed_addresses(high, low))
    return pa.Array.from_buffers(pa.binary(16), len(low), [None, packed]).cast(pa.binary())


def _whole(values: Array) -> Array:
    return np.asarray(np.nan_to_num(values).clip(0, LARGEST_SUM).round(), np.int64)


def _microseconds(times: Array) -> Array:
    return np.asarray((times.clip(*_YEARS_1_TO_9999) * MICROSECONDS).round(), np.int64)
