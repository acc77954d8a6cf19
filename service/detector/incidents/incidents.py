"""Keeps the figures of a run's open incidents."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS, enclosing_network
from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.incidents.grouping import Grouping
from flowgauge.service.detector.incidents.keys import Signatures, mixed
from flowgauge.service.detector.scored import Scored
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.incidents import Incident, incident_id

_EXACT = 2048  # distinct values; the smallest hashes of more give an estimate within about 2%
_KEPT_A_DOUBLING = 32
_MOST_ACTIVITIES = 16

# The columns in which an incident's alerts may differ.
_SRC, _DST, _PORT, _PROTOCOL = slice(0, 2), slice(2, 4), 4, 5
_TRAITS = ("src_high", "src_low", "dst_high", "dst_low", "dst_port", "ip_protocol")


class _Figures(Packable):
    first: Array  # the first alert's traits
    differing: Array  # the bits in which any other's differ from them
    smallest_hashes: list[Array]  # of sources, targets and ports
    first_seen: float = np.nan
    last_seen: float = np.nan
    alerts: int = 0
    probability: float = 0
    activities: dict[str, int] = {}


@dataclass(frozen=True)
class Placed:
    """For each alert."""

    numbers: Array
    ranks: Array  # from 0, within its incident

    @property
    def is_kept(self) -> Array:
        """An incident's first 64, and then ever fewer, so that a flood cannot fill the store."""
        strides = 2 ** np.log2(np.maximum(self.ranks // _KEPT_A_DOUBLING, 1)).astype(np.int64)
        return np.asarray(self.ranks % strides == 0)


class Incidents(Packable):
    sensor: str
    run: str
    grouping: Grouping = Grouping()
    figures: dict[int, _Figures] = {}

    def add(self, alerts: Scored, slots: Array) -> Placed:
        keys, scores = alerts.records.keys, alerts.scores
        numbers = self.grouping.assign(Signatures.of(alerts.records, scores["activity"]), slots)
        traits = np.column_stack([keys[name] for name in _TRAITS])
        hashed = (traits[:, _SRC].T, traits[:, _DST].T, [traits[:, _PORT]])
        hashes = [(mixed(*parts) >> 32).astype(np.uint32) for parts in hashed]
        order, ranks = np.argsort(numbers, kind="stable"), np.empty_like(numbers)
        starts = np.flatnonzero(np.diff(numbers[order], prepend=0)).tolist()
        for start, end in pairwise([*starts, len(order)]):
            rows = order[start:end]
            figures = self._figures_of(int(numbers[rows[0]]), traits[rows[0]])
            ranks[rows] = figures.alerts + np.arange(len(rows))
            figures.alerts += len(rows)
            figures.differing |= np.bitwise_or.reduce(traits[rows] ^ figures.first)
            figures.smallest_hashes = [
                np.union1d(old, new[rows])[: _EXACT + 1]
                for old, new in zip(figures.smallest_hashes, hashes, strict=True)
            ]
            figures.first_seen = float(np.fmin(figures.first_seen, keys["ts"][rows].min()))
            figures.last_seen = float(np.fmax(figures.last_seen, keys["ts"][rows].max()))
            figures.probability = max(figures.probability, float(scores["probability"][rows].max()))
            counts = np.bincount(scores["activity"][rows])
            for code in np.flatnonzero(counts).tolist():
                name = alerts.activities[code]
                figures.activities[name] = figures.activities.get(name, 0) + int(counts[code])
        return Placed(numbers, ranks)

    def close_finished(self, slot: int) -> None:
        self.grouping.close_finished(slot)
        self.figures = {number: self.figures[number] for number in self.grouping.groups}

    def close(self, incident: str) -> None:
        """Further alerts will open a new one."""
        run, _, number = incident.rpartition("-")
        if run == self.run and number.isdigit():
            self.grouping.groups.pop(int(number), None)
            self.figures.pop(int(number), None)

    def open_ones(self, now: float) -> Iterator[Incident]:
        return (self.document(number, now) for number in list(self.figures))

    def document(self, number: int, now: float) -> Incident:
        figures = self.figures[number]
        first, differing = figures.first.tolist(), figures.differing.tolist()
        ranked = sorted(figures.activities.items(), key=lambda pair: (-pair[1], pair[0]))
        sources, targets, ports = map(_distinct, figures.smallest_hashes)
        src, dst = (
            None if first[end][0] == NO_ADDRESS else enclosing_network(first[end], differing[end])
            for end in (_SRC, _DST)
        )
        return Incident(
            sensor=self.sensor,
            id=incident_id(self.run, number),
            time=now,
            run=self.run,
            first_seen=None if np.isnan(figures.first_seen) else figures.first_seen,
            last_seen=None if np.isnan(figures.last_seen) else figures.last_seen,
            alerts=figures.alerts,
            probability=figures.probability,
            activity=ranked[0][0],
            family=family_of(ranked[0][0]),
            activities=dict(ranked[:_MOST_ACTIVITIES]),
            src=src,
            dst=dst,
            port=None if differing[_PORT] or first[_PORT] == NONE else first[_PORT],
            protocol=None if differing[_PROTOCOL] else PROTOCOL_NAMES.get(first[_PROTOCOL]),
            sources=sources if src else 0,
            targets=targets if dst else 0,
            ports=ports if first[_PORT] != NONE else 0,
        )

    def _figures_of(self, number: int, traits: Array) -> _Figures:
        if number not in self.figures:
            self.figures[number] = _Figures(
                first=traits.copy(),
                differing=np.zeros_like(traits),
                smallest_hashes=[np.empty(0, np.uint32)] * 3,
            )
        return self.figures[number]


def _distinct(smallest_hashes: Array) -> int:
    if len(smallest_hashes) <= _EXACT:
        return len(smallest_hashes)
    return max(int(round(_EXACT * 2**32 / int(smallest_hashes[-1]), -2)), _EXACT + 1)
