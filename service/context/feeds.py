"""Finds the entries of an indicator list: one a line, in a table or in JSON."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import Layout, column_name, find_layout, head_lines

_MOST_LINES, _LONGEST_LINE, _LARGEST_JSON = 1_000_000, 1 << 16, 64 << 20
_COMMENT = re.compile(r"""\s*"?(#|;|//|!|%|sep=.$|\[adblock)|[\s,;|"-]*$""", re.IGNORECASE)
_JSON = re.compile(r"""\s*(\{\s*"|\[\s*[{"\]])""")
_ZIP = b"PK\x03\x04"  # as abuse.ch's full exports are
_ZEEK_TYPE = re.compile(r"intel::\w+")

# The first of these groups that a table has gives its indicators; other columns describe them.
_TITLES = (
    ("indicator", "ioc", "ioc_value"),
    ("ip", "ip_address", "ipaddress", "dst_ip", "dstip", "address", "cidr",
     "domain", "domain_name"),
    ("value",),
    ("hostname", "host", "network"),
    ("url",),
)  # fmt: skip
_RANGES = (
    ("start", "end"), ("start_ip", "end_ip"), ("ip_start", "ip_end"),
    ("start_address", "end_address"), ("first_ip", "last_ip"), ("from", "to"),
)  # fmt: skip
_NESTED_MARKS = frozenset({"to_ids", "ioc_type", "url_status"})  # MISP's, ThreatFox's and URLhaus's
_MASKS = ("netmask", "mask", "subnet_mask", "prefix_length")
# A plain `type` may hold anything, such as `botnet`, so there only these are taken for a type.
_OTHER_TYPES = re.compile(r"file|hash|md5|sha\d|mutex|e-?mail")


class Entry(NamedTuple):
    """What a list says in one place, in lower case."""

    place: str  # such as `line 7`
    text: str
    type: str = ""  # the list's own word for it, if it has one


def entries_of(source: Source) -> Iterator[Entry]:
    """A comment has none, nor has a row that its publisher marks as not for detection."""
    if source.head.startswith(_ZIP):
        raise source.error("it is a zip archive; unpack it first")
    head = head_lines(source)
    is_json = _JSON.match("".join(head[:3]))
    layout = None if is_json else _layout(source, head)
    text = io.TextIOWrapper(source.stream, "utf-8-sig", "replace")
    lines = _lines(source, text)
    if is_json:
        yield from _in_json(source, text.read(_LARGEST_JSON))
    elif layout:
        above = list(itertools.islice(lines, layout.skipped_lines))[:-1]
        yield from (e for e in _in_lines(above) if re.fullmatch(r"\S+[.:]\S+\s*", e.text))
        yield from _in_table(source, layout, lines)
    else:
        yield from _in_lines(lines)


def _lines(source: Source, text: io.TextIOWrapper) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), "")):
        if number == _MOST_LINES:
            raise source.error(f"it has over {_MOST_LINES:,} lines")
        yield line.lower()


def _in_lines(lines: Iterable[str]) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        if not _COMMENT.match(line):
            zeek_type = _ZEEK_TYPE.search(line)
            yield Entry(f"line {number}", line, zeek_type[0] if zeek_type else "")


def _layout(source: Source, head: Sequence[str]) -> Layout | None:
    """Prose may have a column's title too, but is not followed by rows of its own length."""
    prose: list[list[str]] = []

    def header(cells: list[str]) -> tuple[Sequence[str], bool] | None:
        if cells[:1] == ["#fields"]:
            return (cells[1:], True) if "indicator" in cells else None
        names = list(map(column_name, cells))
        is_row = re.search(r"[.:]\w", "".join(cells))  # as in `192.0.2.1,ip`
        return (names, True) if _has_a_title(names) and not is_row and cells not in prose else None

    while layout := find_layout(source, header):
        first = layout.titles[0]
        is_comment = bool(first) and bool(_COMMENT.match(first))
        if first == "#fields" or not (is_comment or layout.delimiter == " "):
            break
        rows = itertools.filterfalse(_COMMENT.match, head[layout.skipped_lines :])
        cells: list[str] = next(_rows([next(rows, "")[:_LONGEST_LINE]], layout), [])
        if len(cells) == len(layout.names) > 1 and not (is_comment and layout.delimiter == " "):
            break
        prose.append([cell.strip() for cell in layout.titles])
    return layout


def _has_a_title(names: Iterable[str]) -> bool:
    given = set(names)
    return any(given.intersection(group) for group in _TITLES) or any(
        map(given.issuperset, _RANGES)
    )


def _rows(lines: Iterable[str], layout: Layout) -> Any:
    if layout.titles[0] == "#fields":  # Zeek's files know no quotes
        return csv.reader(lines, delimiter=layout.delimiter, quoting=csv.QUOTE_NONE)
    return csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True)


def _in_table(source: Source, layout: Layout, lines: Iterable[str]) -> Iterator[Entry]:
    rows, number = _rows(lines, layout), layout.skipped_lines + 1
    try:
        for cells in rows:
            if len(cells) < len(layout.names) and layout.skipped_lines + rows.line_num > number:
                raise csv.Error("a quote is never closed")
            if cells and not (cells[0].strip("- ") and _COMMENT.match(cells[0])):
                yield from _in_row(f"line {number}", dict(zip(layout.names, cells, strict=False)))
            number = layout.skipped_lines + rows.line_num + 1
    except csv.Error as error:
        raise source.error(f"line {number}: {error}") from error


def _in_json(source: Source, text: str) -> Iterator[Entry]:
    for number, item in enumerate(_items(source, text), 1):
        fields = item if isinstance(item, dict) else {"value": item}
        row = {column_name(k): str(v).lower() for k, v in fields.items() if v is not None}
        if row.get("type") == "metadata":  # Spamhaus's last line
            continue
        if not _has_a_title(row):
            raise source.error(f"item {number} has no field like `indicator`, `ip` or `domain`")
        yield from _in_row(f"item {number}", row)


def _items(source: Source, text: str) -> list[Any]:
    """An object a line, one array of objects or of strings, or a publisher's nested export."""
    marked: list[Any] = []

    def note(fields: dict[str, Any]) -> dict[str, Any]:
        marked.extend([fields] * (not _NESTED_MARKS.isdisjoint(fields)))
        return fields

    try:
        is_in_lines = re.match(r"\s*\{.*\}\s*\n\s*\{", text)
        whole = f"[{','.join(filter(str.strip, text.splitlines()))}]" if is_in_lines else text
        document = json.loads(whole, object_hook=note)
    except (ValueError, RecursionError) as error:
        raise source.error(f"it is neither JSON nor JSON lines: {error}") from error
    items = document if isinstance(document, list) else [document]
    return items if not marked or marked[0] in items else marked


def _in_row(place: str, cells: Mapping[str, str]) -> Iterator[Entry]:
    row = {name: cell.strip() for name, cell in cells.items()}
    if row.get("to_ids") in ("0", "0.0", "false", "no"):  # MISP's mark for mere context
        return
    if row.get("deleted") == "true":
        return
    if "isp" in row:  # then a domain is the provider's
        row.pop("domain", None)
    plain = row.get("type", "")
    is_type = "to_ids" in row or _OTHER_TYPES.search(plain)
    kind = row.get("indicator_type") or row.get("ioc_type") or (plain if is_type else "")
    titles = next((group for group in _TITLES if not row.keys().isdisjoint(group)), ())
    texts = [row.get(title, "") for title in titles]
    if "|" in kind:  # MISP's pairs, such as `domain|ip` and `ip-dst|port`
        pairs = zip(kind.split("|"), "".join(texts).split("|"), strict=False)
        yield from (Entry(place, text, part) for part, text in pairs if part != "port")
        return
    ranges = [f"{row[a]}-{row.get(b, '')}" for a, b in _RANGES if row.get(a)]
    mask = next((f"/{row[name].lstrip('/')}" for name in _MASKS if row.get(name)), "")
    for text in filter(lambda text: text.strip("-"), texts or ranges):
        yield Entry(place, text + mask * bool(re.fullmatch(r"[\d.]+", text)), kind)
