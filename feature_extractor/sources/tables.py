"""Tables whose rows are already records: KDD99, NSL-KDD, Kyoto, gureKDD, BNaT and our own."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base import schema, services
from flowgauge.feature_extractor.base.compiled import Array, Floats, kernel
from flowgauge.feature_extractor.base.records import Records, name_code
from flowgauge.feature_extractor.base.schema import (
    COLUMNS,
    FEATURES,
    KDD_FEATURES,
    NORMAL,
    ROW,
    VOCABULARY,
)
from flowgauge.feature_extractor.base.services import FLAGS, PROTOCOLS, service_code
from flowgauge.feature_extractor.sources.data_frames import DataFrame
from flowgauge.feature_extractor.sources.parquet import is_parquet, read_parquet
from flowgauge.feature_extractor.text.cells import ENDPOINTS, Cells
from flowgauge.feature_extractor.text.flow_meters import refuse_cicflowmeter
from flowgauge.feature_extractor.text.label_names import LabelNames
from flowgauge.feature_extractor.text.label_words import ATTACK, LONGEST_NAME
from flowgauge.feature_extractor.text.source import Named, Source
from flowgauge.feature_extractor.text.tables import (
    Layout,
    column_name,
    find_layout,
    first_json_object,
    head_lines,
    read_delimited,
    read_json_lines,
)
from flowgauge.feature_extractor.text.times import read_starts

_KDD = [column.name for column in KDD_FEATURES]
_GURE_KDD = ["id", "ts", "src_port", "dst_port", "src_ip", "dst_ip", *_KDD, "gure_label"]
_KYOTO = [
    "duration", "service", "src_bytes", "dst_bytes", "count", "same_srv_rate", "serror_rate",
    "srv_serror_rate", "dst_host_count", "dst_host_srv_count", "dst_host_same_src_port_rate",
    "dst_host_serror_rate", "dst_host_srv_serror_rate", "flag",
    "ids", "malware", "ashula",  # three detectors, which give the label away
    "kyoto_label", *ENDPOINTS, "time_of_day", "protocol_type",
]  # fmt: skip
_BNAT = [
    "duration", "protocol_type", "service", "src_bytes", "dst_bytes", "flag", "count",
    "srv_count", "serror_rate", "same_srv_rate", "diff_srv_rate", "srv_serror_rate",
    "srv_diff_host_rate", "dst_host_count", "dst_host_srv_count", "dst_host_same_srv_rate",
    "dst_host_diff_srv_rate", "dst_host_same_src_port_rate", "dst_host_serror_rate",
    "dst_host_srv_diff_host_rate", "dst_host_srv_serror_rate", "label",
]  # fmt: skip
# Columns, and how many of them a row must have.
_HEADERLESS = [([*_KDD, "label", "difficulty"], 41), (_GURE_KDD, 47), (_KYOTO, 23), (_BNAT, 21)]
_ALIASES = {
    **dict.fromkeys(["class", "labels", "attack", "attack_type", "target", "outcome"], "label"),
    "is_hot_login": "is_host_login", "dst_host_srv_error_rate": "dst_host_srv_rerror_rate",
    "protocol": "protocol_type", "source_bytes": "src_bytes", "destination_bytes": "dst_bytes",
    "source_ip_address": "src_ip", "source_port_number": "src_port",
    "destination_ip_address": "dst_ip", "destination_port_number": "dst_port",
}  # fmt: skip
_KYOTO_LABELS = {"1": NORMAL, "-1": ATTACK, "-2": "unknown_attack"}
_TRANSLATIONS: dict[str, Callable[[str], str]] = {
    "label": str,
    "kyoto_label": lambda text: _KYOTO_LABELS.get(text, text),
    "gure_label": lambda text: text or NORMAL,
}
_WANTED = list(dict.fromkeys([*(column.name for column in COLUMNS), *_TRANSLATIONS]))
_FEWEST_FEATURES, _FEWEST_AMONG_FOREIGN = 3, 6
_MOST_UNSETTLED_ROWS = 500_000  # held back while only unfamiliar labels have come
_ARFF_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|\S+)""", re.I)


def open_table(source: Source, labels: LabelNames | None = None) -> Iterator[Records] | None:
    """None if the source is no such table."""
    refuse_cicflowmeter(source)
    labels = labels or LabelNames()
    chunks = _parquet(source) or _json_lines(source) or _delimited(source)
    return None if chunks is None else _settled(_records(chunks, labels), labels)


def open_table_frame(frame: DataFrame, labels: LabelNames) -> Iterator[Records] | None:
    """None unless the frame has KDD's names."""
    if not (names := _header(frame.columns)):
        return None
    _require_features(frame, names)
    return _settled(_records(frame.cells(names, _WANTED), labels), labels)


def _header(cells: Sequence[str]) -> list[str] | None:
    names = [column_name(cell) for cell in cells]
    names = [name if _ALIASES.get(name) in names else _ALIASES.get(name, name) for name in names]
    if sum(name in ROW for name in names) < _FEWEST_FEATURES:
        return None
    if "ashula_detection" in names:
        return ["kyoto_label" if name == "label" else name for name in names]
    return names


def _require_features(source: Named, names: Sequence[str]) -> None:
    """A few KDD names among foreign columns are a coincidence: it is another format."""
    known = [name for name in names if name in ROW]
    foreign = [name for name in names if name and name not in _WANTED]
    if len(known) < _FEWEST_AMONG_FOREIGN and len(foreign) > 1:
        raise source.error(
            f"only {len(known)} of its columns are known features ({', '.join(known)}), and "
            f"{len(foreign)} would be ignored. Name them as KDD does, or as Zeek's conn.log does"
        )


def _recognise(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    if names := _header(cells):
        return names, True
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    for columns, fewest in _HEADERLESS:
        if fewest <= width <= len(columns) and cells[columns.index("flag")].upper() in FLAGS:
            return (columns if columns is _GURE_KDD else columns[: len(cells)]), False
    return None


def _delimited(source: Source) -> Iterator[Cells] | None:
    layout = _arff_layout(source) or find_layout(source, _recognise)
    if not layout:
        return None
    _require_features(source, layout.names)
    return read_delimited(source, layout, _WANTED)


def _arff_layout(source: Source) -> Layout | None:
    attributes = []
    for number, line in enumerate(head_lines(source), start=1):
        if match := _ARFF_ATTRIBUTE.match(line.strip()):
            attributes.append(match[1])
        elif line.strip().lower() == "@data" and (names := _header(attributes)):
            return Layout(names, ",", number)
    return None


def _json_lines(source: Source) -> Iterator[Cells] | None:
    if not (names := _header(list(first_json_object(source)))):
        return None
    _require_features(source, names)
    types = [
        (c.name, pa.string() if c.kind in ("text", "category") else pa.float64()) for c in COLUMNS
    ]
    return read_json_lines(source, pa.schema(types))


def _parquet(source: Source) -> Iterator[Cells] | None:
    def rename(columns: list[str]) -> list[str]:
        if not (names := _header(columns)):
            raise source.error("its columns do not have KDD's names")
        _require_features(source, names)
        return names

    return read_parquet(source, rename, _WANTED) if is_parquet(source) else None


def _settled(batches: Iterator[Records], labels: LabelNames) -> Iterator[Records]:
    """Holds rows back until the file has shown what its labels mean."""
    held: list[Records] = []
    for records in batches:
        held.append(records)
        if not labels.is_unsettled:
            yield from held
            held = []
        elif sum(map(len, held)) > _MOST_UNSETTLED_ROWS:
            break
    labels.settle()


def _records(chunks: Iterator[Cells], labels: LabelNames) -> Iterator[Records]:
    rows = 0
    for cells in chunks:
        metadata = cells.table.select(cells.extra) if cells.extra else None
        records = replace(Records.blank(len(cells)), metadata=metadata)
        _fill_features(cells, records)
        _fill_keys(cells, records, rows)
        if "kyoto_label" in cells or "gure_label" in cells:
            _name_as_kdd_does(records.keys, records.features)
        column = next((name for name in _TRANSLATIONS if name in cells), "label")
        yield records.relabelled(labels.read(cells, column, _TRANSLATIONS[column]), labels.names)
        rows += len(cells)


def _fill_features(cells: Cells, records: Records) -> None:
    for row, column in enumerate(FEATURES):
        if column.kind == "category":
            records.features[row] = _category_codes(cells, column.name, records.category_names)
        else:
            records.features[row] = cells.numbers(column.name, whole=column.kind == "count")


def _category_codes(cells: Cells, name: str, other_names: dict[int, str]) -> Floats:
    known = {text.lower(): float(code) for code, text in enumerate(VOCABULARY[name])}
    known[""] = np.nan
    if name == "service":  # gureKDD's ARFF form, among others, has port numbers
        known |= {str(port): known[text.lower()] for port, text in services.TCP_SERVICES.items()}

    def code(text: str) -> float:
        if len(text.lower()) > LONGEST_NAME:
            raise ValueError(f"a name has at most {LONGEST_NAME} characters")
        if (text := text.lower().removesuffix(".")) not in known:
            other_names[name_code(text)] = text
        return known.get(text, name_code(text))

    return cells.mapped(name, code)


def _fill_keys(cells: Cells, records: Records, rows_before: int) -> None:
    keys = records.keys
    ids = cells.numbers("id", whole=True)
    keys["id"] = np.where(np.isnan(ids), rows_before + np.arange(len(cells)), ids)
    if "ts" in cells:
        keys["ts"] = read_starts(cells, "ts")
        keys["completed"] = keys["ts"] + np.nan_to_num(records.features[schema.DURATION])
    cells.fill_endpoints(keys, ENDPOINTS)
    for code, name in enumerate(PROTOCOLS):
        number = services.IP_PROTOCOLS[name]
        keys["ip_protocol"][records.features[schema.PROTOCOL] == code] = number
    keys["ip_protocol"][(keys["ip_protocol"] == services.ICMP) & (keys["src_high"] != 0)] = (
        services.ICMPV6
    )


@kernel
def _name_as_kdd_does(keys: Array, features: Floats) -> None:
    """Kyoto and gureKDD have other names for services, and states for UDP and ICMP."""
    for row in range(len(keys)):
        key = keys[row]
        if key.ip_protocol and key.dst_port >= 0:
            service = service_code(key.ip_protocol, key.src_port, key.dst_port)
            features[schema.SERVICE, row] = service
            if key.ip_protocol != services.TCP:
                features[schema.FLAG, row] = services.SF
