"""NetFlow and IPFIX as nfdump prints them, with `-o csv`, `-o json` or `-o ndjson`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, TCP, UDP
from flowgauge.feature_extractor.sources.flow_logs import begin_chunk
from flowgauge.feature_extractor.sources.flow_tables.nat import is_private
from flowgauge.feature_extractor.sources.flow_tables.parts import (
    Part,
    Parts,
    parse_flags,
    sound_parts,
)
from flowgauge.feature_extractor.sources.logs.files import line_blocks
from flowgauge.feature_extractor.sources.logs.report import LogReport
from flowgauge.feature_extractor.text.cells import ENDPOINTS, Cells
from flowgauge.feature_extractor.text.json_fields import pick_fields
from flowgauge.feature_extractor.text.lines import ROW, Lines, split_cells
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import LONGEST_LINE, Layout, column_name, find_layout
from flowgauge.feature_extractor.text.times import (
    parse_clock_duration,
    read_starts,
    refusing_day_numbers,
)

# Each column, and its names in the CSV before and since nfdump 1.7.5, and in JSON.
_NAMES = {
    "first": "ts firstseen first t_first", "last": "te lastseen last t_last",
    "duration": "td duration", "proto": "pr proto", "flags": "flg flags tcp_flags",
    "src_ip": "sa srcaddr src4_addr src6_addr", "src_port": "sp srcport src_port",
    "dst_ip": "da dstaddr dst4_addr dst6_addr", "dst_port": "dp dstport dst_port",
    "in_packets": "ipkt packets inpackets in_packets", "in_bytes": "ibyt bytes inbytes in_bytes",
    "out_packets": "opkt outpackets out_packets", "out_bytes": "obyt outbytes out_bytes",
    "icmp_type": "icmp_type", "icmp_code": "icmp_code",
    "event": "event", "event_time": "t_event",  # of a firewall
    "inside_ip": "dst4_xlt_ip", "inside_port": "dst_xlt_port",  # the destination after NAT
}  # fmt: skip
_FIELDS = [field for fields in _NAMES.values() for field in fields.split()]
_REQUIRED = ("first", "proto", *ENDPOINTS, "in_packets", "in_bytes")
_PROTOCOLS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMPV6: "icmp", "icmp6": "icmp"}
_BINARY_MAGIC = (b"\x0c\xa5", b"\xa5\x0c")
_JSON = re.compile(rb'\s*\[?\s*\{[^{}]*"(t_)?first"\s*:[^{}]*"src[46]_addr"')
_OBJECT = re.compile(rb"\{[^{}]*\}?")  # they are flat
_FOOTER = re.compile(rb"^(Summary.*(\nflows,.*\n.*)?|No match(ed|ing) flows.*)$", re.M)
NO_COUNTS = "without packets or bytes"
_ENDING_EVENTS = pa.array(["DELETE", "DENIED"])
_BLOCK_BYTES = 4 << 20


def open_nfdump(source: Source, report: LogReport) -> Iterator[Parts] | None:
    """None if the source is not nfdump's."""
    if source.head[:2] in _BINARY_MAGIC:
        raise source.error("this is nfdump's binary format; use `TZ=UTC nfdump -r FILE -o json`")
    if _JSON.match(source.head):
        chunks = _json(source, report)
    elif layout := find_layout(source, _recognise):
        chunks = refusing_day_numbers(_csv(source, layout, report), "first")
    else:
        return None
    return sound_parts((_with_counts(c, report) for c in chunks), _parts, report)


def _recognise(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    names = [column_name(cell) for cell in cells]
    has_all = all(set(_NAMES[column].split()) & set(names) for column in _REQUIRED)
    return (names, True) if has_all else None


def _object_blocks(source: Source) -> Iterator[bytes]:
    """Each ends with an object, or with the source."""
    rest = b""
    while block := source.stream.read(_BLOCK_BYTES):
        whole, mark, rest = (rest + block).rpartition(b"}")
        if len(rest) > LONGEST_LINE:
            raise source.error(f"a row is longer than {LONGEST_LINE:,} characters")
        yield whole + mark
    yield rest
    if source.damage:
        source.warn(source.damage)


def _csv(source: Source, layout: Layout, report: LogReport) -> Iterator[Cells]:
    """Several outputs may follow each other, each with its header and its summary."""
    lines_before = 0
    for block in line_blocks(source):
        if b"Summary" in block or b"No match" in block:
            block = _FOOTER.sub(lambda footer: b"\n" * footer[0].count(b"\n"), block)
        lines = Lines.of(block.decode(errors="replace").encode())
        rows = np.flatnonzero(lines.kinds == ROW)
        rows = rows[lines_before + rows >= layout.skipped_lines]
        spans, widths = split_cells(lines, rows, layout.delimiter, layout.names)
        is_whole = widths >= max(at for at, name in enumerate(layout.names, 1) if name in _FIELDS)
        numbers = lines_before + rows + 1
        if not is_whole.all():
            place = f"{source.name}: line {numbers[is_whole.argmin()]}"
            report.bad_rows(int((~is_whole).sum()), f"{place} has too few cells")
        table = spans.table(_FIELDS, np.flatnonzero(is_whole))
        yield Cells(source, _renamed(table), numbers[is_whole], layout.delimiter != ",")
        lines_before += len(lines.kinds)


def _json(source: Source, report: LogReport) -> Iterator[Cells]:
    """A message's line number is then the number of the flow."""
    flows_before = 0
    for block in _object_blocks(source):
        objects = _OBJECT.findall(block.translate(None, b"\r\n"))
        lines = Lines.of(b"\n".join([*objects, b""]).decode(errors="replace").encode())
        rows = np.arange(len(objects))
        spans, is_whole = pick_fields(lines, rows, _FIELDS)
        numbers = flows_before + rows + 1
        if not is_whole.all():
            place = f"{source.name}: flow {numbers[is_whole.argmin()]}"
            report.bad_rows(int((~is_whole).sum()), f"{place} is not a whole JSON object")
        yield Cells(source, _renamed(spans.table(_FIELDS, rows[is_whole])), numbers[is_whole])
        flows_before += len(objects)


def _renamed(table: pa.Table) -> pa.Table:
    found = {
        column: [table[field] for field in fields.split() if field in table.column_names]
        for column, fields in _NAMES.items()
    }
    return pa.table({column: pc.coalesce(*given) for column, given in found.items() if given})


def _with_counts(cells: Cells, report: LogReport) -> Cells:
    """A firewall also reports that a connection began, and a NAT that it made a mapping."""
    counts = [cells.text(f"{way}_{unit}") for way in ("in", "out") for unit in ("packets", "bytes")]
    is_empty = np.all([np.asarray(pc.equal(count, "0").fill_null(True)) for count in counts], 0)
    is_empty &= ~np.asarray(pc.is_in(cells.raw("event"), _ENDING_EVENTS))
    report.skipped += Counter({NO_COUNTS: int(is_empty.sum())})
    return cells.where(~is_empty)


def _parts(cells: Cells) -> Parts:
    names, positions = cells.distinct("proto", _protocol)
    protocols = pa.array(names, pa.string()).take(positions)
    ports = _ports(cells, pc.equal(protocols, "icmp"))
    cells = cells.with_columns(proto=protocols, src_port=ports[0], dst_port=ports[1])
    cells, chunk = begin_chunk(cells, "first", ENDPOINTS)
    keys, parts = chunk.keys, Part.zeros(len(cells))
    parts["end"] = keys["ts"] + cells.mapped("duration", _seconds)
    if cells.raw("duration").null_count:
        parts["end"] = np.fmax(read_starts(cells, "last"), keys["ts"])
        parts["end"] = np.fmax(read_starts(cells, "event_time"), parts["end"])
    if "inside_ip" in cells:
        _readdress(keys, cells)
    for side, prefix in enumerate(("in", "out")):
        parts["packets"][:, side] = np.nan_to_num(cells.numbers(f"{prefix}_packets", whole=True))
        parts["ip_bytes"][:, side] = np.nan_to_num(cells.numbers(f"{prefix}_bytes", whole=True))
    if (only_bytes := ~parts["packets"].any(axis=1)).any():  # as Cisco's ASA exports them
        has_sent = parts["ip_bytes"] > 0
        has_sent[:, 1] |= has_sent[:, 0] & (keys["ip_protocol"] == TCP)
        has_sent[:, 0] = True
        parts["has_only_bytes"], parts["packets"][only_bytes] = only_bytes, has_sent[only_bytes]
    # A two-way row has one set of flags for both directions, which tells too little.
    has_own_flags = (keys["ip_protocol"] == TCP) & (parts["packets"][:, 1] == 0)
    parts["flags"][:, 0] = cells.mapped("flags", _flags) * has_own_flags
    return Parts(chunk, parts)


def _readdress(keys: Array, cells: Cells) -> None:
    """A flow to a NAT's public address goes to the private one, where the exporter names that."""
    high, low = cells.addresses("inside_ip")
    rows = is_private(high, low) & ~is_private(keys["dst_high"], keys["dst_low"])
    keys["dst_low"][rows], ports = low[rows], cells.ports("inside_port")
    keys["dst_port"] = np.where(rows & (ports > 0), ports, keys["dst_port"])


def _protocol(text: str) -> str:
    return _PROTOCOLS.get(int(text) if text.isdigit() else text.lower(), text.lower())


def _ports(cells: Cells, is_icmp: pa.Array) -> list[pa.Array]:
    """For ICMP its type and code, which a CSV has in the second port, as 2048 or 8.0."""
    ports = [cells.text("src_port"), cells.text("dst_port")]
    if not pc.any(is_icmp).as_py():
        return ports
    messages = cells.with_columns(dst_port=pc.if_else(is_icmp, ports[1], None))
    both = messages.mapped("dst_port", _type_and_code).T
    return [
        pc.if_else(is_icmp, pc.coalesce(cells.text(name), pa.array(own).cast(pa.string())), port)
        for name, own, port in zip(("icmp_type", "icmp_code"), both, ports, strict=True)
    ]


def _type_and_code(port: str) -> tuple[int, int]:
    kind, dot, code = (port or "0").partition(".")
    if not 0 <= int(kind) <= 0xFFFF:
        raise ValueError("a port is a whole number up to 65535")
    return (int(kind), int(code) & 0xFF) if dot and int(kind) < 256 else divmod(int(kind), 256)


def _seconds(text: str) -> float:
    seconds = parse_clock_duration(text)
    return seconds if 0 <= seconds < 1e9 else 0  # an end before the start wraps round


def _flags(text: str) -> int:
    return int(text, 0) & 0xFF if text[:1].isdigit() else parse_flags(text)
