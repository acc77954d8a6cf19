"""Matches listed sessions to connections, and finds the list's time zone by trying them all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from flowgauge.feature_extractor.base.compiled import NONE, Array, Floats
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import OPEN, UNLABELLED, Records
from flowgauge.feature_extractor.base.schema import DURATION
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6
from flowgauge.feature_extractor.labels.labeller import LabelSummary, Replacing
from flowgauge.feature_extractor.labels.session_lists import SessionList

_HOUR_S, _HALF_DAY_S = 3600, 12 * 3600
_OFFSETS_S = sorted(range(-14 * _HOUR_S, 14 * _HOUR_S + 1, _HOUR_S // 4), key=abs)
_SLACK_SECONDS = 2.0  # by which two tools may differ about a start
_CLEAR_MARGIN = 2  # the best offset matches this many times more than any other
_MOST_SAMPLED = 100_000  # connections; more would not change the best offset


def _conversation(keys: Array) -> Array:
    """A 52-bit hash of the two ends, the same whichever is called the source."""
    has_ports = ~np.isin(keys["ip_protocol"], (ICMP, ICMPV6))
    total = np.zeros(len(keys), np.uint64)
    for side in ("src", "dst"):
        value = np.zeros(len(keys), np.uint64)
        for part in (
            keys[f"{side}_high"],
            keys[f"{side}_low"],
            (keys[f"{side}_port"] + 1) * has_ports,
        ):
            value = (value ^ part.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            value ^= value >> np.uint64(29)
        total += value * np.uint64(0xBF58476D1CE4E5B9)
    return (total >> np.uint64(12)).astype(float)


class _Index:
    """One reading of the list, sorted by conversation and then start."""

    def __init__(self, sessions: SessionList, conversations: Array, starts: Floats) -> None:
        rows = np.arange(len(starts))
        if sessions.twelve_hour:  # each session stands twice: in the morning and after noon
            mornings = starts - _HALF_DAY_S * (starts // _HALF_DAY_S % 2)
            rows, starts = np.tile(rows, 2), np.concatenate([mornings, mornings + _HALF_DAY_S])
        # NumPy orders complex numbers by real and then imaginary part.
        places = conversations[rows] + 1j * starts
        order = np.argsort(places, kind="stable")
        self.rows, self._places, self._sessions = rows[order], places[order], sessions

    def place(self, conversations: Array, times: Floats) -> Array:
        return np.asarray(np.searchsorted(self._places, conversations + 1j * times))

    def nearest(self, keys: Array, conversations: Array, times: Floats, lasting: bool) -> Array:
        """The session that began with each connection or, if `lasting`, was going on."""
        sessions = self._sessions
        after = self.place(conversations, times)
        best, least = np.full(len(times), NONE), np.full(len(times), np.inf)
        for step in (-1, 0, -2, 1):  # two each way, as TCP and UDP may share their ports
            place = (after + step).clip(0, len(self.rows) - 1)
            rows, lead = self.rows[place], times - self._places[place].imag
            latest = (
                sessions.resolution_seconds
                + _SLACK_SECONDS
                + (sessions.durations[rows] if lasting else 0)
            )
            protocol = sessions.keys["ip_protocol"][rows]
            same_protocol = (protocol <= ICMP) & (protocol >= 0) | (protocol == keys["ip_protocol"])
            distance = np.abs(lead - sessions.resolution_seconds / 2)
            better = (self._places[place].real == conversations) & same_protocol
            better &= (lead >= -_SLACK_SECONDS) & (lead <= latest) & (distance < least)
            best[better], least[better] = rows[better], distance[better]
        return best


@dataclass(frozen=True)
class _Candidate:
    matches: int
    offset: float
    index: _Index


class Sessions(Replacing):
    """Labels from a list of sessions, each of which names one connection."""

    def __init__(self, name: str, sessions: SessionList, offset: float | None) -> None:
        super().__init__()
        self._name, self._sessions, self._given_offset = name, sessions, offset
        self._conversations = _conversation(sessions.keys)
        self._indexes = [
            _Index(sessions, self._conversations, starts) for starts in sessions.readings
        ]
        self._chosen = _Candidate(0, offset or 0, self._indexes[0])
        self._note = "as given"
        self._matched = np.zeros(len(sessions.keys), bool)

    def prepare(self, connections: Callable[[], Iterable[Records]]) -> None:
        """Find the offset, and the order of day and month, at which most sessions match."""
        if self._given_offset is not None and len(self._indexes) == 1:
            return
        best, *rest = self._ranked(self._sample(connections()))
        others = [other for other in rest if not self._labels_alike(best, other)]
        if not best.matches:
            self._note = "no offset matches any session"
            return
        if others and best.matches < _CLEAR_MARGIN * others[0].matches:
            raise self._ambiguous(best, others[0])
        self._chosen = best
        if self._given_offset is None:
            self._note = (
                f"found: {best.matches:,} sessions match, {others[0].matches:,} at the next best"
            )

    def apply(self, records: Records) -> Records:
        keys, index = records.keys, self._chosen.index
        conversations, starts = _conversation(keys), keys["ts"] + self._chosen.offset
        labels = self._sessions.keys["label"]
        rows = index.nearest(keys, conversations, starts, lasting=True)
        codes = np.where(rows == NONE, UNLABELLED, labels[rows])
        self._matched[rows[rows != NONE]] = True
        # Other tools cut a long connection into several sessions. An attack in any one counts.
        ends = starts + np.nan_to_num(records.features[DURATION])
        first, last = index.place(conversations, starts), index.place(conversations, ends)
        for record in np.flatnonzero((last > first) & (keys["stage"] != OPEN)):
            within = index.rows[first[record] : last[record]]
            self._matched[within] = True
            if codes[record] <= 1:
                codes[record] = max(codes[record], labels[within].max())
        return records.relabelled(codes, self._sessions.label_names)

    def summary(self, labelled_packets: int) -> LabelSummary:
        unmatched = int((~self._matched).sum())
        return LabelSummary(
            "sessions", len(self._matched), unmatched, self._chosen.offset, self._note
        )

    def _sample(self, connections: Iterable[Records]) -> Array:
        listed = np.unique(self._conversations)
        sample = [Records.blank(0).keys]
        for records in connections:
            conversations = _conversation(records.keys)
            nearest = listed.take(np.searchsorted(listed, conversations), mode="clip")
            sample.append(
                records.keys[(nearest == conversations) & (records.keys["stage"] != OPEN)]
            )
            if sum(map(len, sample)) >= _MOST_SAMPLED:
                break
        return np.concatenate(sample)

    def _ranked(self, sample: Array) -> list[_Candidate]:
        conversations = _conversation(sample)
        candidates = []
        for offset in _OFFSETS_S if self._given_offset is None else [self._given_offset]:
            for index in self._indexes:
                rows = index.nearest(sample, conversations, sample["ts"] + offset, lasting=False)
                candidates.append(_Candidate(len(np.unique(rows[rows != NONE])), offset, index))
        return sorted(candidates, key=lambda candidate: -candidate.matches)

    def _labels_alike(self, a: _Candidate, b: _Candidate) -> bool:
        half_days_apart = (a.offset - b.offset) % _HALF_DAY_S == 0
        return self._sessions.twelve_hour and half_days_apart and a.index is b.index

    def _ambiguous(self, best: _Candidate, second: _Candidate) -> InputError:
        if best.index is not second.index:
            return InputError(
                self._name, "its dates fit day first and month first; write 2024-03-01"
            )
        return InputError(
            self._name,
            f"its time zone is ambiguous: {best.matches:,} sessions match at "
            f"{format_offset(best.offset)} and {second.matches:,} at "
            f"{format_offset(second.offset)}. Choose with --label-offset",
        )


def format_offset(seconds: float) -> str:
    """Such as `UTC-05:00`, or `+90s`."""
    if seconds % 60:
        return f"{seconds:+g}s"
    hours, minutes = divmod(abs(int(seconds)) // 60, 60)
    return f"UTC{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"
