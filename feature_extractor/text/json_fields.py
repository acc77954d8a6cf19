"""Picks wanted fields out of JSON lines, as text, whatever their types.

A field goes by its path in lower case, with `_` for every dot: `id.orig_h`, `id_orig_h` and
`{"id": {"orig_h": ...}}` are all `id_orig_h`. The items of an array are joined by commas.
A line `{"conn": {...}}` is read as its inner object, with `conn` as its `_path`.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    I32,
    I64,
    NONE,
    Array,
    Bytes,
    Flag,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.text.lines import Lines, Spans

WRAPPER = "_path"
MOST_DEPTH = 32
_SLOTS, _PRIME, _ROOT = 1 << 10, 0x100000001B3, 0x4BF29CE484222325  # paths are hashed with FNV-1a
_QUOTE, _BACKSLASH, _COMMA, _COLON, _SPACE, _UNDERSCORE = b'"\\,: _'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = b"{}[]"
_FOLDED = np.frombuffer(
    bytes(range(256)).lower().translate(bytes.maketrans(b".-", b"__")), np.uint8
)


class Level(Struct):
    """An object or an array that is open."""

    path: I64
    is_array: Flag
    is_repeated: Flag  # it is an array, or inside one


class Picker(Struct):
    """A hash table of the wanted fields, and the stack of the line being read."""

    written: I64
    paths: Annotated[list[I64], _SLOTS]  # of the wanted fields; 0 is a free slot
    columns: Annotated[list[I32], _SLOTS]
    levels: Annotated[list[Level], MOST_DEPTH]


def pick_fields(lines: Lines, rows: Array, names: Sequence[str]) -> tuple[Spans, Array]:
    """The named fields of these lines, and which of the lines are whole JSON objects."""
    names = [WRAPPER, *(name for name in names if name != WRAPPER)]
    picker = Picker.zeros(1)
    for column, name in enumerate(names):
        _want(picker, np.frombuffer(name.encode(), np.uint8), column)
    text, is_whole = np.empty(len(lines.data), np.uint8), np.empty(len(rows), bool)
    bounds = np.zeros((len(names), len(rows), 2), np.int32)
    _pick(picker, lines.data, lines.starts[rows], lines.ends[rows], text, bounds, is_whole)
    text.flags.writeable = False  # as `Lines.data` is, so that the same compiled kernels serve
    return Spans(text, names, bounds), is_whole


@inner
def _path(parent: int, data: Bytes, start: int, end: int) -> int:
    path = parent if parent == _ROOT else (parent ^ _UNDERSCORE) * _PRIME
    for at in range(start, end):
        path = (path ^ _FOLDED[data[np.uint64(at)]]) * _PRIME
    return path


@inner
def _slot(picker: Picker, path: int) -> int:
    slot = (path ^ path >> 32) % _SLOTS
    while picker.paths[slot] != path and picker.paths[slot] != 0:
        slot = (slot + 1) % _SLOTS
    return slot


@kernel
def _want(pickers: Array, name: Bytes, column: int) -> None:
    path = _path(_ROOT, name, 0, len(name))
    slot = _slot(pickers[0], path)
    pickers[0].paths[slot], pickers[0].columns[slot] = path, column


@inner
def _after_spaces(data: Bytes, at: int, end: int) -> int:
    while at < end and data[np.uint64(at)] <= _SPACE:
        at += 1
    return at


@inner
def _closing_quote(data: Bytes, at: int, end: int) -> int:
    while at < end and data[np.uint64(at)] != _QUOTE:
        at += 2 if data[np.uint64(at)] == _BACKSLASH else 1
    return min(at, end)


@inner
def _end_of_bare(data: Bytes, at: int, end: int) -> int:
    """Of a number, `true`, `false` or `null`."""
    while at < end:
        byte = data[np.uint64(at)]
        if byte <= _SPACE or byte in (_COMMA, _CLOSE_OBJECT, _CLOSE_ARRAY):
            break
        at += 1
    return at


@inner
def _end_of_object(data: Bytes, at: int, end: int) -> int:
    depth = 0
    while at < end:
        if data[at] == _QUOTE:
            at = _closing_quote(data, at + 1, end)
        elif data[at] in (_OPEN_OBJECT, _CLOSE_OBJECT):
            depth += 1 if data[at] == _OPEN_OBJECT else -1
        at += 1
        if depth == 0:
            break
    return min(at, end)


@inner
def _keep(
    picker: Picker, data: Bytes, start: int, end: int, text: Bytes, bound: Array, joins: bool
) -> None:
    """Copy a value into its cell. Escapes such as `\\u001b` stay as they are written."""
    written = picker.written
    if not (joins and bound[1] > bound[0]):
        bound[0] = written
    elif bound[1] == written:
        text[written] = _COMMA
        written += 1
    else:
        return  # of two wanted fields in the objects of one array, the first object's count
    while start < end:
        start += data[start] == _BACKSLASH and data[start + 1] in (_QUOTE, _BACKSLASH, ord("/"))
        text[written] = data[start]
        written, start = written + 1, start + 1
    picker.written = bound[1] = written


@inner
def _key(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Where the key that begins here ends, and where its value begins; NONE if it is no key."""
    if at >= end or data[at] != _QUOTE:
        return at, NONE
    closing = _closing_quote(data, at + 1, end)
    colon = _after_spaces(data, closing + 1, end)
    if colon >= end or data[colon] != _COLON:
        return at, NONE
    return closing, _after_spaces(data, colon + 1, end)


@inner
def _unwrapped(
    picker: Picker, data: Bytes, at: int, end: int, text: Bytes, bound: Array
) -> tuple[int, int]:
    """The start and end of the inner object, if that is all the line's object holds."""
    key = _after_spaces(data, at + 1, end)
    key_end, value = _key(data, key, end)
    if value == NONE or value >= end or data[value] != _OPEN_OBJECT:
        return at, end
    after = _end_of_object(data, value, end)
    closing = _after_spaces(data, after, end)
    if closing >= end or data[closing] != _CLOSE_OBJECT or not _is_over(data, closing + 1, end):
        return at, end
    _keep(picker, data, key + 1, key_end, text, bound, False)
    return value, after


@inner
def _is_over(data: Bytes, at: int, end: int) -> bool:
    """Nothing follows but the comma of a file that is one array with an object on each line."""
    at = _after_spaces(data, at, end)
    return at == end or (data[at] == _COMMA and _after_spaces(data, at + 1, end) == end)


@inner
def _scalar(
    picker: Picker, data: Bytes, at: int, end: int, text: Bytes, bounds: Array, level: Level
) -> int:
    """Keep the value that begins here if `level.path` is wanted. Returns its end, or NONE."""
    is_string = bool(data[at] == _QUOTE)
    last = _closing_quote(data, at + 1, end) if is_string else _end_of_bare(data, at, end)
    if last in (at, end):
        return NONE
    slot = _slot(picker, level.path)
    if picker.paths[slot] and data[at] != ord("n"):
        bound = bounds[picker.columns[slot]]
        _keep(picker, data, at + is_string, last, text, bound, level.is_repeated)
    return last + is_string


@inner
def _object(picker: Picker, data: Bytes, at: int, end: int, text: Bytes, bounds: Array) -> bool:
    """Walk through one object, value by value. False if it is damaged or too deep."""
    levels, depth = picker.levels, 0
    levels[0].path, levels[0].is_array, levels[0].is_repeated = _ROOT, False, False
    at = _after_spaces(data, at + 1, end)
    while at < end and depth + 1 < MOST_DEPTH:
        outer, value = levels[depth], levels[depth + 1]
        if data[at] == (_CLOSE_ARRAY if outer.is_array else _CLOSE_OBJECT):
            if depth == 0:
                return _is_over(data, at + 1, end)
            depth, at = depth - 1, at + 1
        else:
            value.path, value.is_repeated = outer.path, outer.is_repeated
            if not outer.is_array:
                key = at + 1
                key_end, at = _key(data, at, end)
                if at == NONE or at >= end:
                    return False
                value.path = _path(outer.path, data, key, key_end)
            if data[at] in (_OPEN_OBJECT, _OPEN_ARRAY):
                value.is_array = data[at] == _OPEN_ARRAY
                value.is_repeated |= value.is_array
                depth, at = depth + 1, _after_spaces(data, at + 1, end)
                continue
            at = _scalar(picker, data, at, end, text, bounds, value)
            if at == NONE:
                return False
        at = _after_spaces(data, at, end)
        if at < end and data[at] == _COMMA:
            at = _after_spaces(data, at + 1, end)
        elif at < end and data[at] not in (_CLOSE_OBJECT, _CLOSE_ARRAY):
            return False
    return False


@kernel
def _pick(
    pickers: Array,
    data: Bytes,
    starts: Array,
    ends: Array,
    text: Bytes,
    bounds: Array,
    is_whole: Array,
) -> None:
    for row in range(len(starts)):
        at = _after_spaces(data, starts[row], ends[row])
        at, end = _unwrapped(pickers[0], data, at, ends[row], text, bounds[0, row])
        is_object = data[at] == _OPEN_OBJECT
        is_whole[row] = is_object and _object(pickers[0], data, at, end, text, bounds[:, row])
