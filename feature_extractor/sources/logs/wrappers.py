"""Rows of JSON as log shippers pass them on: behind a syslog prefix, or inside another object."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.writers import joined_lines
from flowgauge.feature_extractor.text.json_fields import pick_fields
from flowgauge.feature_extractor.text.lines import Lines, Spans

ROW_START = r'\{\s*"[@\w.]+"\s*:'
ONLY_ECS = (
    "is in Elastic's ECS, which drops fields that are needed; give the EVE log itself, or keep "
    "`event.original` with Filebeat's tag preserve_original_event"
)
_AS_TEXT = ("event_original", "message", "log")  # Elastic's, Filebeat's, and Fluent Bit's
_AS_OBJECT = ("json", "suricata_eve", "_source")  # Filebeat's two, and Elasticsearch's
_TIMES = ("timestamp", "ts")
_ECS_MARK = "suricata_eve_event_type"
_FIELDS = (*_AS_TEXT, *(f"{name}_{time}" for name in _AS_OBJECT for time in _TIMES), _ECS_MARK)


def behind_a_prefix(lines: Lines, rows: Array) -> tuple[Lines, Array]:
    """The rows that some of these lines end with, and which of the lines those are."""
    whole = Spans(
        lines.data, ["line"], np.stack([lines.starts, lines.ends], 1)[None].astype(np.int32)
    )
    return _rows_within(whole.column("line", rows))


class Wrapped:
    """What some JSON objects hold, which are no rows themselves."""

    def __init__(self, lines: Lines, rows: Array) -> None:
        spans, _ = pick_fields(lines, rows, _FIELDS)
        texts = pc.coalesce(*(spans.column(field, np.arange(len(rows))) for field in _AS_TEXT))
        self.texts, self.has_text = _rows_within(texts)
        self.is_known, self.objects = self.has_text.copy(), {}  # the latter marks rows, by field
        for name in _AS_OBJECT:
            has_time = np.any([spans.has(f"{name}_{time}") for time in _TIMES], axis=0)
            self.objects[name] = has_time & ~self.is_known
            self.is_known |= has_time
        self.has_only_ecs = spans.has(_ECS_MARK) & ~self.is_known
        self.is_known |= self.has_only_ecs


def pick_within(field: str, lines: Lines, rows: Array, names: Sequence[str]) -> tuple[Spans, Array]:
    """As `pick_fields`, from the object that each line has in this field."""
    spans, is_whole = pick_fields(lines, rows, [f"{field}_{name}" for name in names])
    return Spans(spans.data, names, spans.bounds[1:]), is_whole


def _rows_within(texts: pa.Array) -> tuple[Lines, Array]:
    has_row = np.asarray(pc.match_substring_regex(texts, ROW_START).fill_null(False))
    if not has_row.any():
        return Lines.of(b""), has_row
    rows = pc.replace_substring_regex(texts.filter(has_row), f"^.*?({ROW_START})", r"\1")
    rows = pc.replace_substring_regex(rows, r"(\\[rn])+$", "")  # Docker keeps the line's end
    return Lines.of(bytes(joined_lines(rows))), has_row
