"""Tells Zeek's and Suricata's logs, and their streams, by headers, fields and file names."""

import codecs
import csv
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePath

from flowgauge.feature_extractor.sources import zeek
from flowgauge.feature_extractor.sources.logs.wrappers import ROW_START
from flowgauge.feature_extractor.text.tables import DELIMITERS, TITLE_LINES, column_name

TAG_FIELDS = ("_path", "@stream")
_REDUCED = "_red"  # Corelight's logs that leave out repeats
_REPEATING_LOG = re.compile(r"open_[a-z]+|conn_long")
_PATH_LINE = re.compile(r"""^"?#path"?[\s,;|"]+([\w-]+)""", re.I)
_JSON_TAG = re.compile(r'"(?:_path|@stream)"\s*:\s*"([\w-]+)"|^\s*\{\s*"([\w-]+)"\s*:\s*\{', re.M)
_JSON_FIELD = re.compile(r'"([\w.]+)\\?"\s*:')
_PREFIXED_ROW = re.compile(rf"^[<\w][^{{\n]*{ROW_START}", re.M)
_HEADER_LINE = re.compile(rb"^#(?:path|fields)\t.*\n", re.M)
_TSV_ROW = re.compile(rb"^\d{10}\.\d+\t", re.M)
_HEADERLESS_ROW = re.compile(
    r"\d[\d.T:+Z-]+\s.*([\da-f]*[.:][\da-f.:]+\s+\d+\s+){2}(tcp|udp|icmp)\s"
)


@dataclass(frozen=True)
class Header:
    """What a log's header says of the rows below it."""

    names: list[str]
    delimiter: str
    has_iot_23_delimiter: bool = False


def zeek_name(field: str) -> str:
    """A column's name as the readers spell it, such as `id_orig_h`."""
    return column_name(field).replace("detailedlabel", "detailed_label")


def read_header(line: str) -> Header | None:
    """If the line is Zeek's `#fields`, or the same names without that word."""
    for delimiter in DELIMITERS:
        text = line[: csv.field_size_limit()].replace("\r", "").replace("\0", "")
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        fields = [field for cell in cells for field in cell.strip().split(zeek.IOT_23_DELIMITER)]
        names = [zeek_name(field) for field in fields]
        is_marked = names[:1] == ["fields"]
        if "ts" in names and (is_marked or {"id_orig_h", "msg_types"} & {*names}):
            return Header(names[is_marked:], delimiter, len(fields) > len(cells))
    return None


def read_path(line: str) -> str | None:
    """The stream that a `#path` line names."""
    return match[1].lower() if (match := _PATH_LINE.match(line)) else None


def tag_of_file(name: str) -> str:
    """Logs of open connections look like conn.log, and as plain JSON only their name differs."""
    return match[0] if (match := _REPEATING_LOG.search(PurePath(name).name)) else ""


def stream_of(tag: str, fields: Collection[str]) -> str | None:
    """Which of `zeek.STREAMS` has rows with this tag, which may be empty, and these fields."""
    if (tag := tag.removesuffix(_REDUCED)) in zeek.STREAMS:
        return tag
    marked = next((name for marks, name in zeek.MARKS.items() if {*marks} <= {*fields}), None)
    return marked if not tag or marked == "conn" else None  # a log filter may rename conn


def is_flow_log(name: str, head: bytes) -> bool:
    """Whether a file that begins so has rows that we read, or may have further on."""
    text = head.removeprefix(codecs.BOM_UTF8).decode(errors="replace")
    tag = tag_of_file(name)
    for line in text.splitlines()[:TITLE_LINES]:
        if line.lstrip().startswith("{") and ":" in line:
            return _is_json_log(name, text)
        tag = read_path(line) or tag
        if header := read_header(line):
            return stream_of(tag, header.names) is not None
    return bool(_PREFIXED_ROW.search(text)) and _is_json_log(name, text)


def _is_json_log(name: str, text: str) -> bool:
    fields = {column_name(field) for field in set(_JSON_FIELD.findall(text))}
    if "event_type" in fields:
        return True
    fields |= {f"id_{field}" for field in fields & {"orig_h"}}
    tags = {tag or wrapper for tag, wrapper in _JSON_TAG.findall(text)} - {"id"}
    is_mixed = "ts" in fields and any(tag not in PurePath(name).name for tag in tags)
    return is_mixed or any(stream_of(tag, fields) for tag in tags or [tag_of_file(name)])


def lacks_its_header(head: bytes) -> bool:
    """As the output of `zeek-cut` or `tail` does."""
    return bool(_HEADERLESS_ROW.match(head[:300].decode(errors="replace")))


def header_lines(head: bytes) -> bytes:
    """Of a TSV log, as Zeek writes them."""
    return b"".join(_HEADER_LINE.findall(head[:10_000]))


def has_rows_only(head: bytes) -> bool:
    """Whether it looks like a TSV log that was truncated in place, perhaps within a row."""
    return not head.startswith(b"#") and bool(_TSV_ROW.search(head[:10_000]))


def is_json_document(head: bytes) -> bool:
    """One array, or objects that are spread over lines."""
    return bool(re.match(rb"\s*(\[\s*\{|\{\s*\n)", head.removeprefix(codecs.BOM_UTF8)))


def unread_stream(name: str, head: bytes) -> str | None:
    """What a file is called, if it is one of Zeek's logs that we do not read."""
    text = head[:2000].decode(errors="replace")
    first = text.partition("\n")[0]
    is_zeeks = "#fields\t" in text or first.startswith((">== Total", '{"ts":'))
    is_zeeks |= '"_path":' in first
    if not is_zeeks or '"src_ip"' in first or is_flow_log(name, head):
        return None
    return next(filter(None, map(read_path, text.splitlines())), PurePath(name).name.split(".")[0])
