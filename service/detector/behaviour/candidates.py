"""Reads the candidates that the kernels put up, and asks the patterns about them."""

import functools
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.catalogue import MARKS, PATTERNS
from flowgauge.service.detector.behaviour.pattern import Match, Pattern
from flowgauge.service.detector.behaviour.subjects import Subject, channel_subject, fanout_subject
from flowgauge.service.detector.behaviour.tracking.rows import MARKED_VALUES, Candidate, Tables

_MARK_NAMES = list(MARKS)


def candidates(tables: Tables) -> list[Candidate]:
    """Those that wait. Each has a `channel` or a `fanout`, and not the other."""
    waiting = tables.candidates[: tables.progress["candidates"][0]]
    is_channel = waiting["patterns"] != 0
    channels, fanouts = _some(waiting, is_channel, "fanout"), _some(waiting, ~is_channel, "channel")
    return [next(channels if one else fanouts) for one in is_channel.tolist()]


def matched(candidate: Candidate) -> tuple[Subject, dict[str, Match]]:
    """The subject, and what each pattern whose gate it passed makes of it."""
    if candidate.patterns:
        subject = channel_subject(candidate, _by_name(bytes(candidate.channel.marks)))
        asked = _patterns_in(candidate.patterns)
    else:
        subject, fanout = fanout_subject(candidate), candidate.fanout
        kind = _MARK_NAMES[fanout.mark] if fanout.kind == MARKED_VALUES else fanout.kind
        asked = [pattern for pattern in PATTERNS.values() if kind in pattern.fanouts]
    return subject, {p.name: match for p in asked if (match := p.match(subject))}


@functools.lru_cache(1 << 10)
def _patterns_in(bits: int) -> list[Pattern]:
    return [pattern for bit, pattern in enumerate(PATTERNS.values()) if bits >> bit & 1]


@functools.lru_cache(1 << 10)
def _by_name(counts: bytes) -> Mapping[str, int]:
    return dict(zip(_MARK_NAMES, counts, strict=False))


def _some(waiting: Array, is_chosen: Array, left_out: str) -> Iterator[Candidate]:
    if is_chosen.any():
        fields = [name for name in Candidate.dtype.names or () if name != left_out]
        yield from _as_tuples(waiting.take(is_chosen.nonzero()[0])[fields])


def _as_tuples(structs: Array) -> Iterable[Any]:
    """Named tuples are far quicker to read than NumPy's own records. Arrays in them stay arrays."""
    if not (names := structs.dtype.names):
        return structs.tolist() if structs.ndim == 1 else structs
    columns = (_as_tuples(structs[name]) for name in names)
    return map(tuple.__new__, repeat(_tuple_type(names)), zip(*columns, strict=True))


@functools.cache
def _tuple_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names)
