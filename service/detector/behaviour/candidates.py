"""Reads the candidates that the kernels put up, and asks the patterns about them."""

import functools
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np

from flowgauge.service.detector.behaviour.catalogue import MARKS, PATTERNS
from flowgauge.service.detector.behaviour.pattern import Match, Pattern
from flowgauge.service.detector.behaviour.subjects import Subject, channel_subject, fanout_subject
from flowgauge.service.detector.behaviour.tracking.rows import MARKED_VALUES, Candidate, Tables

_MARK_NAMES = list(MARKS)


def candidates(tables: Tables) -> Iterator[Candidate]:
    """Those that wait."""
    return map(_CandidateView, tables.candidates[: tables.progress["candidates"][0]].tolist())


def matched(candidate: Candidate) -> tuple[Subject, dict[str, Match]]:
    """The subject, and what each pattern whose gate it passed makes of it."""
    if candidate.patterns:
        subject = channel_subject(candidate, _MARK_NAMES)
        asked = _patterns_in(candidate.patterns)
    else:
        subject, fanout = fanout_subject(candidate), candidate.fanout
        kind = _MARK_NAMES[fanout.mark] if fanout.kind == MARKED_VALUES else fanout.kind
        asked = [pattern for pattern in PATTERNS.values() if kind in pattern.fanouts]
    return subject, {p.name: match for p in asked if (match := p.match(subject))}


@functools.lru_cache(1 << 10)
def _patterns_in(bits: int) -> list[Pattern]:
    return [pattern for bit, pattern in enumerate(PATTERNS.values()) if bits >> bit & 1]


def _view_type(dtype: np.dtype[Any]) -> Any:
    """Names the fields of what `tolist` makes of a struct: far quicker to read than NumPy's own."""

    def field(at: int, kind: np.dtype[Any]) -> property:
        if not kind.names:
            return property(itemgetter(at))
        nested = _view_type(kind)
        return property(lambda values: nested(values[at]))

    fields = {name: field(at, dtype[name]) for at, name in enumerate(dtype.names or ())}
    return type("View", (tuple,), {"__slots__": (), **fields})


_CandidateView = _view_type(Candidate.dtype)
