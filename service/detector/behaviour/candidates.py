"""Reads the candidates that the kernels put up, and asks the patterns about them."""

import functools
from collections import namedtuple
from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.catalogue import MARKS, PATTERNS
from flowgauge.service.detector.behaviour.pattern import Match, Pattern
from flowgauge.service.detector.behaviour.subjects import Subject, channel_subject, fanout_subject
from flowgauge.service.detector.behaviour.tracking.rows import MARKED_VALUES, Candidate, Tables

_MARK_NAMES = list(MARKS)


def candidates(tables: Tables) -> Iterable[Candidate]:
    """Those that wait."""
    waiting = tables.candidates[: tables.progress["candidates"][0]]
    return _as_tuples(waiting) if len(waiting) else ()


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


def _as_tuples(structs: Array) -> Iterable[Any]:
    """Named tuples are far quicker to read than NumPy's own records. Arrays in them stay arrays."""
    if not (names := structs.dtype.names):
        return structs.tolist() if structs.ndim == 1 else structs
    columns = (_as_tuples(structs[name]) for name in names)
    return map(tuple.__new__, repeat(_tuple_type(names)), zip(*columns, strict=True))


@functools.cache
def _tuple_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names)
