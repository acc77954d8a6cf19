"""Arrays and Arrow tables inside a packed value: compressed, and with their columns named."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import msgpack
import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.columns import columns_of, rows_from
from flowgauge.feature_extractor.base.compiled import Array, Struct
from flowgauge.service.state import version1

# Our MessagePack extension types. Version 1 had only the first, for arrays of structs too.
_PLAIN, _STRUCTS, _TABLE = 1, 2, 3
_PLAIN_TYPES = {
    name: np.dtype(name) for name in ("|b1", "|u1", "|i1", "<i2", "<i4", "<u4", "<i8", "<f4", "<f8")
}

# Structs and their columns that an earlier format version stored under other names.
_RENAMED = {"Group": "IncidentRow", "Spread": "Fanout", "Group.ground": "reason"}
_DROPPED = ("Peak", "RecentStep")  # of version 2, which estimated previews with them


class TooLargeError(ValueError):
    """More than the limit would be unpacked."""


def pack_extension(value: object) -> object:
    """MessagePack's hook for what it cannot pack itself."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, pa.Table):
        return _pack_table(value)
    if not isinstance(value, np.ndarray):
        raise TypeError(f"cannot pack {type(value)}")
    if not value.dtype.names:
        return _extension(_PLAIN, value.dtype.str, value.shape, content=[value])
    columns = columns_of(value)
    layout = [(name, column.dtype.str, column.shape) for name, column in columns.items()]
    kind = _name_of(value.dtype)
    return _extension(_STRUCTS, kind, value.shape, layout, content=columns.values())


class ExtensionReader:
    """MessagePack's hook for our extension types. Together they may grow to `most_bytes`."""

    def __init__(self, most_bytes: float) -> None:
        self._bytes_left = most_bytes

    def __call__(self, code: int, packed: bytes) -> Any:
        read: Any = {_PLAIN: self._plain, _STRUCTS: self._structs, _TABLE: self._table}[code]
        return read(*msgpack.unpackb(packed))

    def _plain(self, kind: str, shape: list[int], compressed: bytes) -> Array:
        dtype = version1.LAYOUTS[kind] if kind in version1.LAYOUTS else _PLAIN_TYPES[kind]
        content = self._decompressed(compressed, _size(dtype, shape))
        array = np.frombuffer(content, dtype).reshape(shape)
        if not dtype.names or kind in version1.RETIRED:
            return array
        return rows_from(columns_of(array), _dtype_called(kind, dtype.names), shape)

    def _structs(self, kind: str, shape: list[int], layout: list[Any], compressed: bytes) -> Any:
        if kind in _DROPPED:
            return None
        dtype = _dtype_called(_RENAMED.get(kind, kind), (name for name, _, _ in layout))
        sizes = [_size(_PLAIN_TYPES[type_], extent) for _, type_, extent in layout]
        self._spend(max(_size(dtype, shape) - sum(sizes), 0))
        content, columns, start = self._decompressed(compressed, sum(sizes)), {}, 0
        for (name, type_, extent), size in zip(layout, sizes, strict=True):
            column = np.frombuffer(content.slice(start, size), type_).reshape(extent)
            columns[_RENAMED.get(f"{kind}.{name}", name)] = column
            start += size
        return rows_from(columns, dtype, shape)

    def _table(self, size: int, compressed: bytes) -> pa.Table:
        table = pa.ipc.open_stream(self._decompressed(compressed, abs(size))).read_all()
        self._spend(max(table.get_total_buffer_size() - abs(size), 0))
        table.validate(full=True)
        return table

    def _decompressed(self, compressed: bytes, size: int) -> pa.Buffer:
        self._spend(size)
        return pa.decompress(compressed, size, "zstd")

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise TooLargeError("it unpacks to more than the limit")


def _pack_table(table: pa.Table) -> msgpack.ExtType:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    content = sink.getvalue()
    return _extension(_TABLE, len(content), content=[np.frombuffer(content, np.uint8)])


def _extension(code: int, *header: object, content: Iterable[Array]) -> msgpack.ExtType:
    """Compresses one array at a time, since a copy of a full table would double its memory."""
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        for array in content:
            stream.write(np.ascontiguousarray(array).ravel())
    return msgpack.ExtType(code, msgpack.packb([*header, memoryview(sink.getvalue())]))


def _size(dtype: np.dtype[Any], shape: list[int]) -> int:
    return dtype.itemsize * math.prod(map(abs, shape))


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return next(kind.__name__ for kind in Struct.__subclasses__() if kind.dtype == dtype)


def _dtype_called(name: str, columns: Iterable[str]) -> np.dtype[Any]:
    """Structs of different modules may share a name. Their columns tell them apart."""
    fields = {column.partition(".")[0] for column in columns}
    namesakes = [kind.dtype for kind in Struct.__subclasses__() if kind.__name__ == name]
    if not namesakes:
        raise KeyError(name)
    namesakes.sort(key=lambda dtype: len(dtype.names or ()))  # a tie goes to the fewest fields
    return max(namesakes, key=lambda dtype: len(fields.intersection(dtype.names or ())))
