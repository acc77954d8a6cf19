"""Text inputs: delimited tables as people save them, and JSON lines."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.json

from flowgauge.feature_extractor.text.cells import Cells, extra_columns
from flowgauge.feature_extractor.text.source import Source

LONGEST_LINE = 1 << 20
_CHUNK_CHARACTERS = 1 << 22
_ONE_BLOCK = {"use_threads": False, "block_size": 8 * _CHUNK_CHARACTERS}
DELIMITERS = "\t,;| "
TITLE_LINES = 50
COMMENT = re.compile(r"%|//|```|#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's #N/A is none
# Not a comment, and not a row of empty cells.
_CONTENT = re.compile(rf"""(?!{COMMENT.pattern})[\s,;|"-]*[^\s,;|"-]""")

# From the cells of one line: the columns' names, and whether that line was their header.
Recogniser = Callable[[list[str]], tuple[Sequence[str], bool] | None]


@dataclass(frozen=True)
class Layout:
    """How a delimited table is laid out."""

    names: Sequence[str]
    delimiter: str
    skipped_lines: int
    also_delimiter: str = ""
    titles: Sequence[str] = ()  # the header as it is written


def column_name(text: str) -> str:
    """A title in lower case with underscores: `Src IP` and `src.ip` are `src_ip`."""
    return re.sub(r"[\s.\-]+", "_", text.strip(" \t'\"#").lower())


def head_lines(source: Source) -> list[str]:
    """The lines of the source's head, which stay to be read. The last may be cut off."""
    while source.extend_head():
        pass
    return list(_decoded(io.BytesIO(source.head)))


def first_json_object(source: Source) -> dict[str, Any]:
    """Empty unless the source is JSON lines."""
    try:
        first = json.loads(next(filter(_CONTENT.match, head_lines(source)), ""))
    except (ValueError, RecursionError):
        return {}
    return first if isinstance(first, dict) else {}


def find_layout(source: Source, recognise: Recogniser) -> Layout | None:
    """Look for the first line of a table, below any title and with any usual separator."""
    lines = head_lines(source)[:TITLE_LINES]
    for number, line in enumerate(lines):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])
            if found := recognise([cell.strip() for cell in cells]):
                names, is_header = found
                if is_header:
                    return Layout(names, delimiter, number + 1, titles=cells)
                # A damaged row is no title: it gets the checks that any later row would get.
                rows = (at for at in range(number) if _is_row(lines[at], cells, delimiter))
                return Layout(names, delimiter, next(rows, number))
    return None


def _is_row(line: str, sound_row: list[str], delimiter: str) -> bool:
    """Whether a line above a table without a header holds values, and not a title or names."""
    cells = re.findall(r"""[^\s,;|"']+""", line)
    counting = [str(number) for number in range(len(cells) + 1)]
    if len(cells) > 3 and cells in (counting[:-1], counting[1:]):
        return False  # pandas numbers the columns that have no names
    numbers = sum(cell[0].isdigit() for cell in cells)
    if line.count(delimiter) == len(sound_row) - 1 and delimiter != " ":
        return len(cells) > 1 and 2 * numbers >= len(cells)
    return len(cells) > 2 and 2 * numbers > len(cells)


def read_delimited(source: Source, layout: Layout, wanted: Sequence[str]) -> Iterator[Cells]:
    """The wanted columns that the table has, as text."""
    if twice := [name for name in wanted if layout.names.count(name) > 1]:
        raise source.error(f"two columns both mean {twice[0]}")
    present = [name for name in wanted if name in layout.names]
    extra = extra_columns(layout.titles, layout.names, wanted) if source.keeps_extra_columns else {}
    titles = {at: title for title, at in extra.items()}
    layout = replace(layout, names=[titles.get(at, name) for at, name in enumerate(layout.names)])
    present += extra
    for numbers, lines in _content_lines(source, layout.skipped_lines):
        text = "\n".join(lines) + "\n"
        if layout.also_delimiter:
            text = text.replace(layout.also_delimiter, layout.delimiter)
        try:
            table = _parse(text, layout, present)
        except pa.ArrowInvalid:
            table = _parse(_evened(source, numbers, text, layout), layout, present)
        yield Cells(
            source, table, numbers, decimal_comma=layout.delimiter != ",", extra=tuple(extra)
        )


def read_json_lines(source: Source, schema: pa.Schema) -> Iterator[Cells]:
    """The fields of the schema; those of a nested object as `object.field`."""
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    blocks = pyarrow.json.ReadOptions(**_ONE_BLOCK)
    for numbers, lines in _content_lines(source, 0):
        if not lines[-1].rstrip().endswith("}") and not source.stream.peek():
            source.warn(f"the file is cut off in line {numbers.pop()}, which was left out")
            lines.pop()
        try:
            text = pa.BufferReader(("\n".join(lines) or "\n").encode())
            table = pyarrow.json.read_json(text, blocks, options)
        except pa.ArrowInvalid as error:
            cause, _, row = str(error).partition(" in row ")
            raise source.error(f"line {numbers[int(row or 0)]}: {cause}") from error
        yield Cells(source, table.flatten(), numbers)


def _decoded(stream: IO[bytes]) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")


def _content_lines(source: Source, skipped: int) -> Iterator[tuple[list[int], list[str]]]:
    """Chunks of lines with their numbers, without empty rows and comments."""
    text, first = _decoded(source.stream), 1
    while chunk := text.read(_CHUNK_CHARACTERS):
        lines = (chunk + text.readline(LONGEST_LINE + 1)).removesuffix("\n").split("\n")
        if max(map(len, lines)) > LONGEST_LINE:
            raise source.error(f"a line is longer than {LONGEST_LINE:,} characters")
        numbers = [n for n, line in enumerate(lines, first) if n > skipped and _CONTENT.match(line)]
        if numbers:
            yield numbers, [lines[number - first] for number in numbers]
        first += len(lines)
    if source.damage:
        source.warn(f"{source.damage}; the {first - 1:,} lines before were read")


def _parse(text: str, layout: Layout, wanted: list[str]) -> pa.Table:
    return pyarrow.csv.read_csv(
        pa.BufferReader((text or "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=layout.names, **_ONE_BLOCK),
        pyarrow.csv.ParseOptions(delimiter=layout.delimiter),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
        ),
    )


def _evened(source: Source, numbers: list[int], text: str, layout: Layout) -> str:
    """Even out rows that differ only in empty cells at their end, or name the one that cannot."""
    width, delimiter = len(layout.names), layout.delimiter
    needed = max(at for at, name in enumerate(layout.names, start=1) if name)
    evened = io.StringIO()
    writer = csv.writer(evened, delimiter=delimiter)
    rows = csv.reader(text[:-1].split("\n"), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in rows:
            number = numbers[rows.line_num - 1]
            # gureKDD leaves out the label of a normal connection.
            if len(cells) >= needed - (delimiter == " ") and not "".join(cells[width:]).strip():
                writer.writerow((cells + [""] * width)[:width])
            elif source.damage and number == numbers[-1] and not source.stream.peek():
                break
            else:
                raise source.error(f"line {number} has {len(cells)} cells, not {needed}")
    except csv.Error as error:
        raise source.error(f"line {numbers[rows.line_num - 1]}: {error}") from error
    return evened.getvalue()
