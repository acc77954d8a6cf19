"""Sums up every connection and DNS query by channel and hour, for looking back.

Each batch gives its own sums and the store adds them up, so the only state here is for the caps.
"""

import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.hashing import hash_of_columns
from flowgauge.feature_extractor.base.records import (
    BOTH_SEEN,
    NAME,
    OPEN,
    RESPONDER_UNSEEN,
    Records,
)
from flowgauge.feature_extractor.base.schema import DST_BYTES, DURATION, SRC_BYTES
from flowgauge.feature_extractor.base.services import UDP
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.sightings import merged, pair_hashes, sightings_in
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.base import Document
from flowgauge.service.state.documents.channels import (
    FIGURES,
    HOUR_S,
    Channels,
    HourlySummary,
    Omissions,
    Sightings,
)

# How many an hour. Each kind has a cap of its own, so that a flood cannot crowd out the others.
CAPS = {
    "answered": 250_000,
    "unanswered from home": 20_000,
    "unanswered from outside": 10_000,
    "queries": 100_000,
    "sightings": 65_536,
}
_HOURS_REMEMBERED = 2
_SUMMARIES_A_DOCUMENT = 2000  # with the longest names, still within a Kafka message
_LONGEST_NAME = 253
_ENDS = ("src_high", "src_low", "dst_high", "dst_low")


class Cap(Packable):
    """Admits the first so many distinct subjects of each hour."""

    admitted: dict[int, Array] = {}  # sorted hashes by hour; the hour that was used last is last

    def admit(self, hashes: Array, times: Array, most: int) -> Array:
        """Which rows have an admitted subject."""
        hours, short = _hours(times), (hashes >> 32).astype(np.uint32)
        is_admitted = np.ones(len(hashes), bool)
        for hour in _distinct(hours).tolist():
            own, known = short[hours == hour], self.admitted.pop(hour, short[:0])
            new = _distinct(own)
            new = new[~_is_among(new, known)]
            room = max(most - len(known), 0)
            if is_short_of_room := len(new) > room:
                new = _first_to_come(own[_is_among(own, new)], room)
            if len(new):
                known = np.insert(known, np.searchsorted(known, new), new)
            if is_short_of_room:
                is_admitted[hours == hour] = _is_among(own, known)
            self.admitted[hour] = known
        self.admitted = dict(list(self.admitted.items())[-_HOURS_REMEMBERED:])
        return is_admitted


class Summaries(Packable):
    """A run's hourly summaries. Give it every batch."""

    caps: dict[str, Cap] = {}
    documents: int = 0

    def add(
        self, records: Records, sides: Sides, sensor: str, run: str, now: float
    ) -> list[Document]:
        """What the store should add for this batch."""
        omitted: Counter[int] = Counter()
        parts: list[tuple[type[Document], dict[str, Any]]] = []
        for rows, names in filter(
            None, [self._connections(records, sides, omitted), self._queries(records, omitted)]
        ):
            parts += [(Channels, {"run": run, **piece}) for piece in _pieces(rows, names)]
        if len(sightings := self._sightings(records, sides)):
            parts.append((Sightings, {"sightings": sightings}))
        if omitted := +omitted:
            parts.append((Omissions, {"counts": omitted}))
        first, self.documents = self.documents, self.documents + len(parts)
        return [
            kind(sensor=sensor, id=f"{run}-{number}", time=now, **fields)
            for number, (kind, fields) in enumerate(parts, first)
        ]

    def _connections(
        self, records: Records, sides: Sides, omitted: Counter[int]
    ) -> tuple[Array, list[str]] | None:
        """A connection that is still open marks its channel as active, and is counted later."""
        keys, features = records.keys, records.features
        if not (is_placed := (keys["src_high"] != NO_ADDRESS) & ~np.isnan(keys["ts"])).any():
            return None
        is_over = keys["stage"] != OPEN
        is_unanswered = (features[DST_BYTES] == 0) & (keys["unseen"] != RESPONDER_UNSEEN)
        duration_s, src_bytes, dst_bytes = np.fmax(features[[DURATION, SRC_BYTES, DST_BYTES]], 0)
        columns = {end: keys[end] for end in _ENDS} | {
            "port": keys["dst_port"],
            "protocol": keys["ip_protocol"],
            "first_seen": keys["ts"],
            "last_seen": keys["ts"] + duration_s,
            "connections": is_over,
            "unanswered": is_over & is_unanswered,
            "one_sided": is_over & (keys["unseen"] != BOTH_SEEN),
            "src_bytes": is_over * src_bytes,
            "dst_bytes": is_over * dst_bytes,
            "duration_s": is_over * duration_s,
        }
        names, hashes = _identify(columns, records.text(NAME))
        is_kept = np.zeros(len(keys), bool)
        for kind, is_of_kind in {
            "answered": ~is_unanswered,
            "unanswered from home": is_unanswered & sides.src_is_home,
            "unanswered from outside": is_unanswered & ~sides.src_is_home,
        }.items():
            if len(rows := np.flatnonzero(is_placed & is_of_kind)):
                is_kept[rows] = self._admit(kind, hashes[rows], columns["last_seen"][rows])
        omitted.update(columns["hour"][is_placed & is_over & ~is_kept].tolist())
        return _sums(HourlySummary.dtype, columns, hashes, is_kept), names

    def _queries(self, records: Records, omitted: Counter[int]) -> tuple[Array, list[str]] | None:
        if not (dns := records.dns):
            return None
        times = dns["ts"].to_numpy()
        columns = {end: dns[end].to_numpy() for end in _ENDS} | {
            "port": dns["dst_port"].to_numpy(),
            "protocol": np.full(len(dns), UDP),
            "first_seen": times,
            "last_seen": times,
            "queries": np.ones(len(dns), np.int64),
        }
        names, hashes = _identify(columns, dns["name"].combine_chunks())
        is_kept = self._admit("queries", hashes, times)
        omitted.update(columns["hour"][~is_kept].tolist())
        return _sums(HourlySummary.dtype, columns, hashes, is_kept), names

    def _sightings(self, records: Records, sides: Sides) -> Array:
        if not len(seen := sightings_in(records, sides)):
            return seen
        return merged(seen[self._admit("sightings", pair_hashes(seen), seen["last_seen"])])

    def _admit(self, kind: str, hashes: Array, times: Array) -> Array:
        return self.caps.setdefault(kind, Cap()).admit(hashes, times, CAPS[kind])


def _hours(times: Array) -> Array:
    return np.asarray(np.floor(times / HOUR_S), np.int64)


def _distinct(values: Array) -> Array:
    """As `np.unique`, which is several times slower on small batches."""
    ordered = np.sort(values)
    return ordered[_run_starts(ordered)]


def _run_starts(ordered: Array) -> Array:
    is_start = np.ones(len(ordered), bool)
    is_start[1:] = ordered[1:] != ordered[:-1]
    return is_start.nonzero()[0]


def _is_among(values: Array, ordered: Array) -> Array:
    return np.asarray(ordered.searchsorted(values) != ordered.searchsorted(values, "right"))


def _first_to_come(values: Array, count: int) -> Array:
    """So many distinct ones, sorted."""
    first_rows = np.unique(values, return_index=True)[1]
    return np.sort(values[np.sort(first_rows)[:count]])


def _identify(columns: dict[str, Array], text: pa.Array) -> tuple[list[str], Array]:
    """Adds the columns `hour` and `name`. Returns the names, and a hash of each row's summary."""
    encoded = text.dictionary_encode(null_encoding="encode")
    names = [(name or "").lower()[:_LONGEST_NAME] for name in encoded.dictionary.to_pylist()]
    columns["name"] = encoded.indices.to_numpy()
    columns["hour"] = _hours(np.nan_to_num(columns["first_seen"])) * HOUR_S
    digests = np.array([zlib.crc32(name.encode()) for name in names])
    parts = (columns[name] for name in (*_ENDS, "port", "protocol", "hour"))
    return names, hash_of_columns(*parts, digests[columns["name"]])


def _sums(dtype: Any, columns: dict[str, Array], hashes: Array, is_kept: Array) -> Array:
    """One row for each distinct hash among those kept."""
    order = np.flatnonzero(is_kept)
    order = order[np.argsort(hashes[order])]
    starts = _run_starts(hashes[order])
    sums, firsts = np.zeros(len(starts), dtype), order[starts]
    merges = {"first_seen": np.minimum, "last_seen": np.maximum} | dict.fromkeys(FIGURES, np.add)
    for name, values in columns.items():
        if merge := merges.get(name):
            sums[name] = merge.reduceat(values[order], starts, dtype=dtype[name])
        else:
            sums[name] = values[firsts]
    return sums


def _pieces(summaries: Array, names: list[str]) -> Iterator[dict[str, Any]]:
    """In order of time, which is the order in which the store lets them go."""
    summaries = summaries.take(np.argsort(summaries["first_seen"], kind="stable"))
    for start in range(0, len(summaries), _SUMMARIES_A_DOCUMENT):
        piece = summaries[start : start + _SUMMARIES_A_DOCUMENT]
        used, piece["name"] = np.unique(piece["name"], return_inverse=True)
        yield {"summaries": piece, "names": [names[at] for at in used.tolist()]}
