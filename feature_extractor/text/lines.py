"""Blocks of whole lines, and where in them each cell lies.

Logs are cut up here and not by Arrow's readers, which give up on a whole block at one damaged
line, a comment, or a field whose type differs between streams. Each line stands alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import (
    CACHE_LINE,
    Array,
    Bytes,
    hot,
    inner,
    kernel,
    trailing_zeros,
)
from flowgauge.feature_extractor.base.octets import MASK_BYTES, copy_bytes, mask_of
from flowgauge.feature_extractor.base.prefetch import ROWS_AHEAD, prefetch, prefetch_row

# A ROW has a cell that begins with a digit. WORDS has none: it is a comment, a title or a header.
BLANK, WORDS, ROW, JSON = range(4)

_QUOTE, _SPACE, _DASH, _HASH, _BRACE, _ZERO, _NINE = b'" -#{09'
_FILLERS = tuple(b',;|"-')
_POWERS_OF_TEN = 10.0 ** np.arange(19)
_ZEEK_EMPTY = tuple(b"(empty)")
_BOUNDS_A_LINE = CACHE_LINE // 8


@dataclass(frozen=True)
class Lines:
    """Line `n` is `data[starts[n] : ends[n]]`, and of the kind `kinds[n]`."""

    data: Bytes
    starts: Array
    ends: Array
    kinds: Array

    @classmethod
    def of(cls, text: bytes) -> "Lines":
        """Find the lines of a block, and their kinds."""
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        if text and not text.endswith(b"\n"):
            ends = np.append(ends, len(data))
        starts, kinds = np.append(0, ends + 1)[:-1], np.empty(len(ends), np.int8)
        _classify(data, starts, ends, kinds)
        return cls(data, starts, ends, kinds)

    def replaced(self, old: str, new: str) -> "Lines":
        """With `new` wherever `old` stood."""
        return Lines.of(self.data.tobytes().replace(old.encode(), new.encode()))

    def text(self, line: int) -> str:
        """One line, without its ending."""
        return self.data[self.starts[line] : self.ends[line]].tobytes().decode()


@dataclass(frozen=True)
class Spans:
    """Cells that are not yet copied out: `bounds[column, row]` is a start and an end in `data`."""

    data: Bytes
    names: Sequence[str]
    bounds: Array

    def has(self, name: str, rows: Array | slice = slice(None)) -> Array:
        """Which rows have anything in this column."""
        starts, ends = self.bounds[self.names.index(name)].T
        return np.asarray(ends > starts)[rows]

    def column(self, name: str, rows: Array) -> pa.Array:
        """As text; null where it is empty or unset."""
        bounds = self.bounds[self.names.index(name)]
        offsets = np.zeros(len(rows) + 1, np.int32)
        _measure(self.data, bounds, rows, offsets)
        text = np.empty(offsets[-1], np.uint8)
        _copy(self.data, bounds, rows, offsets, text)
        return strings(text, offsets)

    def table(self, names: Sequence[str], rows: Array) -> pa.Table:
        """Those of the columns that there are, as text."""
        return pa.table({name: self.column(name, rows) for name in names if name in self.names})

    def numbers(self, name: str, rows: Array, whole: bool) -> pa.Array:
        """As floats, with NaN for unset. If any is not plain digits, the column is text."""
        values = np.empty(len(rows))
        are_plain = _read_numbers(
            self.data, self.bounds[self.names.index(name)], rows, whole, values
        )
        return pa.array(values) if are_plain else self.column(name, rows)


def strings(text: Bytes, offsets: Array) -> pa.Array:
    """What a kernel wrote, as an Arrow column in which empty text is null."""
    present = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
    buffers = map(pa.py_buffer, (offsets, text, present))
    return pa.StringArray.from_buffers(len(offsets) - 1, *buffers)


def buffers_of(column: pa.Array) -> tuple[Bytes, Array]:
    """A column of text as a kernel reads it: bytes and offsets. Null reads as empty."""
    column = column.fill_null("") if column.null_count else column
    _, offsets, text = column.buffers()
    views = (
        np.frombuffer(text or b"", np.uint8),
        np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset),
    )
    for view in views:
        view.flags.writeable = False  # or kernels would compile once for each kind of buffer
    return views


def split_cells(
    lines: Lines, rows: Array, delimiter: str, names: Sequence[str]
) -> tuple[Spans, Array]:
    """Cut these lines into the named columns, and count their cells less any empty extra ones."""
    bounds, widths = np.zeros((len(names), len(rows), 2), np.int32), np.empty(len(rows), np.int32)
    _split(lines.data, lines.starts[rows], lines.ends[rows], ord(delimiter), bounds, widths)
    return Spans(lines.data, names, bounds), widths


@inner
def _kind(data: Bytes, start: int, end: int) -> int:
    kind, begins_cell = BLANK, True
    for at in range(start, end):
        byte = data[at]
        is_filler = byte <= _SPACE or byte in _FILLERS
        if kind == BLANK and byte in (_BRACE, _HASH):
            return JSON if byte == _BRACE else WORDS
        if begins_cell and _ZERO <= byte <= _NINE:
            return ROW
        kind, begins_cell = kind if is_filler else WORDS, is_filler
    return kind


@kernel
def _classify(data: Bytes, starts: Array, ends: Array, kinds: Array) -> None:
    for line in range(len(starts)):
        prefetch(data, ends[min(line + ROWS_AHEAD, len(ends) - 1)])
        while ends[line] > starts[line] and data[ends[line] - 1] == ord("\r"):
            ends[line] -= 1
        kinds[line] = _kind(data, starts[line], ends[line])


@inner
def _find(data: Bytes, at: int, end: int, byte: int) -> int:
    while at < end and data[np.uint64(at)] != byte:
        at += 1
    return at


@inner
def _closing_quote(data: Bytes, at: int, end: int, delimiter: int) -> int:
    """The quote that ends this cell, or `end`: Zeek leaves a stray quote as it is."""
    at = _find(data, at, end, _QUOTE)
    while at + 1 < end and data[at + 1] != delimiter:
        at = _find(data, at + 1 + (data[at + 1] == _QUOTE), end, _QUOTE)
    return at


@inner
def _cell(data: Bytes, at: int, end: int, delimiter: int) -> tuple[int, int, int]:
    """The start and end of the text of the cell that begins here, and where the next begins."""
    while at < end and data[at] == _SPACE:
        at += 1
    if at < end and data[at] == _QUOTE:
        closing = _closing_quote(data, at + 1, end, delimiter)
        if closing < end:
            return at + 1, closing, closing + 2
    last = after = _find(data, at, end, delimiter)
    while last > at and data[last - 1] == _SPACE:
        last -= 1
    return at, last, after + 1


@inner
def _split_line(data: Bytes, at: int, end: int, delimiter: int, bounds: Array) -> int:
    """Returns its width."""
    column = width = 0
    while at <= end:
        first, last, at = _cell(data, at, end, delimiter)
        if column < len(bounds):
            bounds[column, 0], bounds[column, 1] = first, last
        column += 1
        width = column if column <= len(bounds) or last > first else width
    return width


@inner
def _split_plain_line(data: Bytes, start: int, end: int, delimiter: int, bounds: Array) -> bool:
    """As machines write it: no quote, no space, and a cell for each column. False for any other."""
    column, first = 0, start
    for at in range(start, end, MASK_BYTES):
        in_line = -1 if end - at >= MASK_BYTES else (1 << end - at) - 1
        if (
            at + MASK_BYTES > len(data)
            or (mask_of(data, at, _SPACE) | mask_of(data, at, _QUOTE)) & in_line
        ):
            return False
        prefetch(data, at + ROWS_AHEAD * (end - start))
        delimiters = mask_of(data, at, delimiter) & in_line
        while delimiters:
            if column + 1 == len(bounds):
                return False
            last = at + trailing_zeros(delimiters)
            bounds[column, 0], bounds[column, 1] = first, last
            column, first, delimiters = column + 1, last + 1, delimiters & delimiters - 1
    bounds[column, 0], bounds[column, 1] = first, end
    return column + 1 == len(bounds)


@kernel
def _split(
    data: Bytes, starts: Array, ends: Array, delimiter: int, bounds: Array, widths: Array
) -> None:
    for row in range(len(starts)):
        start, end, cells = starts[row], ends[row], bounds[:, row]
        for column in range(row % _BOUNDS_A_LINE, len(bounds), _BOUNDS_A_LINE):
            prefetch_row(bounds[column], row + 2 * _BOUNDS_A_LINE)
        if _split_plain_line(data, start, end, delimiter, cells):
            widths[row] = len(bounds)
        else:
            widths[row] = _split_line(data, start, end, delimiter, cells)


@inner
def _is_unset(data: Bytes, start: int, end: int) -> bool:
    if end - start == len(_ZEEK_EMPTY):
        same = 0
        while same < len(_ZEEK_EMPTY) and data[start + same] == _ZEEK_EMPTY[same]:
            same += 1
        return same == len(_ZEEK_EMPTY)
    return end - start == 1 and data[start] == _DASH


@inner
def _number(data: Bytes, start: int, end: int, whole: bool) -> float:
    """Negative unless it is plain digits that a float holds exactly."""
    digits, point = 0, end - 1
    for at in range(start, end):
        byte = data[np.uint64(at)]
        if _ZERO <= byte <= _NINE:
            digits = 10 * digits + (byte - _ZERO)
        elif byte == ord(".") and not whole and start < at < point == end - 1:
            point = at
        else:
            return -1.0
    is_exact = end - start < len(_POWERS_OF_TEN) and digits < 2**53
    return digits / _POWERS_OF_TEN[end - 1 - point] if is_exact else -1.0


@hot
def _bounds_at(data: Bytes, bounds: Array, rows: Array, place: int) -> tuple[int, int]:
    """A column's cells lie far apart, so this also has a later one fetched."""
    prefetch(data, bounds[rows[min(place + 2 * ROWS_AHEAD, len(rows) - 1)], 0])
    return bounds[rows[place], 0], bounds[rows[place], 1]


@kernel
def _read_numbers(data: Bytes, bounds: Array, rows: Array, whole: bool, values: Array) -> bool:
    for place in range(len(rows)):
        start, end = _bounds_at(data, bounds, rows, place)
        is_unset = start == end or (end - start == 1 and data[start] == _DASH)
        values[place] = np.nan if is_unset else _number(data, start, end, whole)
        if values[place] < 0:
            return False
    return True


@kernel
def _measure(data: Bytes, bounds: Array, rows: Array, offsets: Array) -> None:
    for place in range(len(rows)):
        start, end = _bounds_at(data, bounds, rows, place)
        offsets[place + 1] = offsets[place] + (0 if _is_unset(data, start, end) else end - start)


@kernel
def _copy(data: Bytes, bounds: Array, rows: Array, offsets: Array, text: Bytes) -> None:
    for place in range(len(rows)):
        start = _bounds_at(data, bounds, rows, place)[0]
        copy_bytes(data, start, text, offsets[place], offsets[place + 1] - offsets[place])
