"""Writes tables as CSV, JSON lines, Parquet or KDD's original layout."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.schema import KDD_FEATURES

STANDARD_OUTPUT = Path("-")
_SUFFIXES = {".csv": "csv", ".jsonl": "jsonl", ".json": "jsonl", ".parquet": "parquet"}

Write = Callable[[pa.Table], None]


def is_stream(path: Path) -> bool:
    """Standard output, a pipe or a device, whose reader sees what is written as it comes."""
    return path == STANDARD_OUTPUT or (path.exists() and not path.is_file())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        return
    in_place = is_stream(path)
    target = path if in_place else path.resolve()
    partial = target if in_place else target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        file = partial.open("wb")
    except OSError as error:
        raise InputError(path, f"cannot be written: {(error.strerror or '').lower()}") from error
    try:
        with file:
            yield file
        if not in_place:
            partial.replace(target)
    finally:
        if not in_place:
            partial.unlink(missing_ok=True)


def layout_of(path: Path) -> str:
    """By its suffix. Standard output is CSV."""
    if not (layout := "csv" if path == STANDARD_OUTPUT else _SUFFIXES.get(path.suffix.lower())):
        raise InputError(path, "name the output .csv, .jsonl or .parquet")
    return layout


@contextlib.contextmanager
def table_writer(path: Path, empty: pa.Table, layout: str | None = None) -> Iterator[Write]:
    """`empty` gives the columns. Without a `layout`, the suffix chooses one."""
    layout = layout or layout_of(path)
    with replacing(path) as file:
        if layout == "parquet":
            import pyarrow.parquet  # slow to import

            # Dictionaries of numbers would save a fifth of the size and cost a third of the time.
            named = [field.name for field in empty.schema if pa.types.is_dictionary(field.type)]
            with pyarrow.parquet.ParquetWriter(
                file,
                empty.schema,
                use_dictionary=named,
                write_batch_size=1 << 14,
                write_statistics=["id", "ts"],
                store_schema=False,  # so that names read back as plain strings
            ) as writer:
                yield writer.write_table
        else:
            if layout == "csv":
                file.write(",".join(empty.column_names).encode() + b"\n")
            lines: dict[str, Callable[[pa.Table], pa.Array]]
            lines = {"csv": _csv_lines, "jsonl": json_objects, "kdd": _kdd_lines}
            yield lambda table: write_lines(file, lines[layout](table))


def write_lines(file: BinaryIO, lines: pa.Array) -> None:
    """Write each text, and a line feed after it."""
    if len(lines):
        file.write(joined_lines(lines))


def joined_lines(lines: pa.Array) -> memoryview:
    """The bytes of the texts, each with a line feed after it."""
    ended = pc.binary_join_element_wise(lines, "", "\n")
    return memoryview(ended.buffers()[2]).cast("B")[: pc.sum(pc.binary_length(ended)).as_py()]


def json_objects(members: pa.Table | Mapping[str, Any], omit_nulls: bool = False) -> pa.Array:
    """A member is a column, a constant, or a mapping of further members.

    With `omit_nulls`, the last member of each object must never be null.
    """
    if isinstance(members, pa.Table):
        members = dict(zip(members.column_names, members.columns, strict=True))
    # Arrow pays for each part of each row, so neighbouring constants are joined first.
    parts: list[str | pa.Array] = []
    pieces = _json_parts(members, omit_nulls)
    for is_constant, group in groupby(pieces, lambda part: isinstance(part, str)):
        neighbours = list(group)
        parts += ["".join(neighbours)] if is_constant else neighbours
    absent = "" if omit_nulls else "null"
    return pc.binary_join_element_wise(*parts, "", null_handling="replace", null_replacement=absent)


def decimals(numbers: pa.Array) -> pa.Array:
    """As JSON with a point or an exponent, so that no reader takes the field for whole numbers."""
    text = numbers.cast(pa.string())
    is_whole = pc.utf8_is_digit(text)
    return pc.if_else(is_whole, pc.binary_join_element_wise(text, ".0", ""), text).view(pa.binary())


def _json_parts(value: Any, omit_nulls: bool) -> Iterator[str | pa.Array]:
    if isinstance(value, Mapping):
        yield "{"
        for position, (name, member) in enumerate(value.items(), 1):
            key, comma = f'"{name}":', "," * (position < len(value))
            if not omit_nulls or getattr(member, "null_count", 0) == 0:
                yield from (key, *_json_parts(member, omit_nulls), comma)
            elif member.null_count < len(member):
                yield pc.binary_join_element_wise(key, _json_text(member), comma, "")
        yield "}"
    elif not isinstance(value, pa.Array | pa.ChunkedArray):
        yield json.dumps(value)
    elif pa.types.is_string(value.type) and not value.null_count:
        yield from ('"', _whole(value), '"')
    else:
        yield _json_text(value)


def _json_text(column: pa.ChunkedArray) -> pa.Array:
    """A column of binary type holds JSON already."""
    if pa.types.is_string(column.type):
        return pc.binary_join_element_wise('"', _whole(column), '"', "")
    if pa.types.is_binary(column.type):
        return _whole(column).view(pa.string())
    return _text(column, json.dumps)


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _text(column: pa.ChunkedArray, quote: Callable[[str], str]) -> pa.Array:
    values = _whole(column)
    if pa.types.is_dictionary(values.type):  # the only columns that can hold a user's text
        quoted = [quote(name) for name in values.dictionary.to_pylist()]
        return pa.array(quoted, pa.string()).take(values.indices)
    return values.cast(pa.string())


def csv_cell(text: str) -> str:
    """Quoted where it must be, and never a formula."""
    if text.startswith(("=", "+", "-", "@")):
        text = "'" + text  # so that a spreadsheet does not run it
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',;"\r\n\t') else text


def _csv_lines(table: pa.Table) -> pa.Array:
    cells = [_text(column, csv_cell) for column in table.columns]
    return pc.binary_join_element_wise(*cells, ",", null_handling="replace")


def _kdd_lines(table: pa.Table) -> pa.Array:
    """No header, whole seconds, rates with two decimals, and a dot after the label."""
    columns = {}
    for column in KDD_FEATURES:
        values = table[column.name]
        if column.kind == "rate":
            values = pc.round(values, 2).cast(pa.decimal128(20, 2), safe=False)
        columns[column.name] = pc.floor(values) if column.kind == "seconds" else values
    label = _text(table["label"], lambda name: csv_cell(name + ".")).fill_null("")
    return pc.binary_join_element_wise(_csv_lines(pa.table(columns)), label, ",")
