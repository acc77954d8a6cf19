"""Sorts lines of JSON by their stream, and picks out the fields that each stream needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.names.cleaning import clean_text
from flowgauge.feature_extractor.sources import suricata, zeek
from flowgauge.feature_extractor.sources.flow_logs import Stream
from flowgauge.feature_extractor.sources.logs.headers import TAG_FIELDS, stream_of
from flowgauge.feature_extractor.sources.logs.wrappers import ONLY_ECS, Wrapped, pick_within
from flowgauge.feature_extractor.text.json_fields import pick_fields
from flowgauge.feature_extractor.text.lines import Lines, Spans

_EVENT_TYPE = "event_type"
_MARKS = list(dict.fromkeys(chain(*zeek.MARKS)))
# Each wanted field costs every row some time, so the rows of other streams are read a second time.
_COMMON = (
    zeek.STREAMS["conn"],
    zeek.STREAMS["dns"],
    suricata.STREAMS["flow"],
    suricata.STREAMS["dns"],
)
_COMMON_FIELDS = list(
    dict.fromkeys(chain(TAG_FIELDS, [_EVENT_TYPE, "trans_id"], *(s.columns for s in _COMMON)))
)


class OfStream(NamedTuple):
    """Rows to read: `chosen` are positions in `spans`, and `lines` their places in the block."""

    name: str
    stream: Stream
    spans: Spans
    chosen: Array
    lines: Array


class Unused(NamedTuple):
    """Rows of a stream that we have no use for."""

    name: str
    lines: Array


class Unreadable(NamedTuple):
    """Lines that are no rows. `cause` goes on from "line 7"."""

    cause: str
    lines: Array


Group = OfStream | Unused | Unreadable


@dataclass(frozen=True)
class JsonRows:
    """Some `rows` of a `text`, which came from these `lines` of a block."""

    text: Lines
    rows: Array
    lines: Array
    pick: Callable[[Lines, Array, Sequence[str]], tuple[Spans, Array]] = pick_fields
    may_be_wrapped: bool = True

    @classmethod
    def all_of(cls, text: Lines, lines: Array) -> "JsonRows":
        """Rows that were taken out of their wrappers."""
        return cls(text, np.arange(len(lines)), lines, may_be_wrapped=False)

    def groups(self, file_tag: str) -> Iterator[Group]:
        """Each row is in one. `file_tag` is the stream of those that do not name theirs."""
        if not len(self.rows):
            return
        spans, is_whole = self.pick(self.text, self.rows, _COMMON_FIELDS)
        yield Unreadable("is not a whole JSON object", self.lines[~is_whole])
        is_eve = is_whole & spans.has(_EVENT_TYPE)
        for tag, chosen in _by_tag(spans, [_EVENT_TYPE], np.flatnonzero(is_eve)):
            yield self._group(tag, suricata.STREAMS.get(tag), spans, chosen)
        is_zeeks = is_whole & ~is_eve
        if self.may_be_wrapped and (is_foreign := is_zeeks & ~spans.has("ts")).any():
            wrapped = Wrapped(self.text, self.rows[is_foreign])
            yield from self._take(is_foreign)._unwrapped(wrapped, file_tag)
            is_zeeks[is_foreign] = ~wrapped.is_known
        for tag, tagged in _by_tag(spans, TAG_FIELDS, np.flatnonzero(is_zeeks)):
            for name, chosen in self._by_stream(spans, tag or file_tag, tagged):
                yield self._group(name or tag, zeek.STREAMS.get(name or ""), spans, chosen)

    def _take(self, chosen: Array) -> "JsonRows":
        return replace(self, rows=self.rows[chosen], lines=self.lines[chosen])

    def _unwrapped(self, wrapped: Wrapped, file_tag: str) -> Iterator[Group]:
        yield from JsonRows.all_of(wrapped.texts, self.lines[wrapped.has_text]).groups(file_tag)
        for field, chosen in wrapped.objects.items():
            pick = partial(pick_within, field)
            yield from replace(self._take(chosen), pick=pick, may_be_wrapped=False).groups(file_tag)
        yield Unreadable(ONLY_ECS, self.lines[wrapped.has_only_ecs])

    def _group(self, name: str, stream: Stream | None, spans: Spans, chosen: Array) -> Group:
        lines = self.lines[chosen]
        if stream is None:
            return Unused(name, lines)
        if not {*stream.columns} <= {*spans.names}:
            spans, _ = self.pick(self.text, self.rows[chosen], stream.columns)
            chosen = np.arange(len(chosen))
        return OfStream(name, stream, spans, chosen, lines)

    def _by_stream(self, spans: Spans, tag: str, rows: Array) -> Iterator[tuple[str | None, Array]]:
        if name := stream_of(tag, ()):
            yield name, rows
            return
        marks = _marks(spans, rows)
        is_other = ~(spans.has("conn_state", rows) | spans.has("trans_id", rows))
        if not tag and is_other.any():
            others, _ = self.pick(self.text, self.rows[rows[is_other]], _MARKS)
            marks[is_other] = _marks(others, slice(None))
        distinct, positions = np.unique(marks, return_inverse=True)
        streams = [
            stream_of(tag, [field for bit, field in enumerate(_MARKS) if bits >> bit & 1])
            for bits in distinct.tolist()
        ]
        for first, chosen in _by_code(
            np.take([streams.index(s) for s in streams], positions), rows
        ):
            yield streams[first], chosen


def _by_tag(spans: Spans, fields: Sequence[str], rows: Array) -> Iterator[tuple[str, Array]]:
    if not len(rows):
        return
    tags = pc.coalesce(*(spans.column(field, rows) for field in fields))
    encoded = tags.dictionary_encode(null_encoding="encode")
    names = clean_text(encoded.dictionary).fill_null("").to_pylist()
    for code, chosen in _by_code(np.asarray(encoded.indices), rows):
        yield names[code].strip().lower()[:40], chosen


def _marks(spans: Spans, rows: Array | slice) -> Array:
    """A bit for each of `_MARKS` that a row has."""
    present = [(bit, field) for bit, field in enumerate(_MARKS) if field in spans.names]
    return np.asarray(sum(spans.has(field, rows) << bit for bit, field in present))


def _by_code(codes: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    """Each code, with its rows in their order."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    return zip(codes[order[starts]].tolist(), np.split(rows[order], starts[1:]), strict=False)
