"""A capped map from 128-bit keys to what was recently seen of them.

Sightings go into a ring, and the oldest make room. They are numbered from 1, so a link to one that
has gone is known by its number and never has to be mended.
"""

from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I64,
    Array,
    Bytes,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.hashing import KEY_WORDS, keyed, rekey, scramble
from flowgauge.feature_extractor.base.prefetch import ROWS_AHEAD, prefetch
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.names.cleaning import LONGEST_TEXT
from flowgauge.feature_extractor.text.lines import buffers_of, strings

MOST_SIGHTINGS, _TEXT_BYTES = 1 << 18, 1 << 23
_MOST_COMPARED = 32  # of one chain's sightings, the newest first
_BY_KEY, _BY_KEY_AND_TAG = range(2)  # each sighting is in a chain of either kind
_REPEAT_SECONDS = 3600  # a sighting that only repeats one as fresh as this is not kept
_GONE = 0
# What has expired goes by the earliest time among so many sightings and questions. The latest
# could be a stray one's, or that of a second feed which is days ahead.
SWEEP_EVERY = 1 << 15


class Sighting(Struct):
    """Also a question: what had been seen of this key by `ts`, if possible with this `tag`?"""

    high: I64
    low: I64
    tag: I64
    ts: F64


class Remembered(Struct):
    """A sighting in the ring, and where its text lies."""

    sighting: Sighting
    text_at: I64
    length: I64
    older: Annotated[list[I64], 2]  # in the same chain
    next: Annotated[list[I64], 2]  # the newest of another chain in its bucket; an earlier number


class Ring(Struct):
    """The sightings, their texts, and a hash table of the newest in each chain."""

    hash_key: Annotated[list[I64], KEY_WORDS]
    expiry_seconds: F64
    unswept: I64  # times seen since the last sweep
    earliest: F64  # of those
    forgotten: I64  # the last number that has gone
    added: I64
    written: I64  # bytes of text
    buckets: Annotated[list[I64], 2 * MOST_SIGHTINGS]
    entries: Annotated[list[Remembered], MOST_SIGHTINGS]
    text: Annotated[Bytes, _TEXT_BYTES]


def sightings(high: Array, low: Array, tag: Array | int, ts: Array) -> Array:
    """An array of `Sighting` from its columns."""
    rows = Sighting.zeros(len(ts))
    rows["high"], rows["low"], rows["tag"], rows["ts"] = high, low, tag, ts
    return rows


class Recent:
    """Each sighting has a text and a number, its tag. Time is the traffic's own."""

    def __init__(self, expiry_seconds: float) -> None:
        self._ring = Ring.zeros(1)
        self._ring["expiry_seconds"] = expiry_seconds
        rekey(Ring.within(self._ring).hash_key)

    def __len__(self) -> int:
        return int(self._ring["added"][0] - self._ring["forgotten"][0])

    def join(
        self, seen: Array, texts: pa.Array, places: Array, questions: Array
    ) -> tuple[pa.Array, Array]:
        """The text and tag that answer each question; null and 0 where there is none.

        What is `seen` is learned on the way: each just before the question at its place.
        """
        text = np.empty(len(questions) * LONGEST_TEXT, np.uint8)
        offsets, tags = np.zeros(len(questions) + 1, np.int32), np.zeros(len(questions), np.int64)
        news = (seen, *buffers_of(texts), places.astype(np.int64))
        _join(self._ring, *news, questions, text, offsets, tags)
        return strings(text[: offsets[-1]].copy(), offsets), tags

    def state(self) -> dict[str, Any]:
        """The sightings that have not gone, oldest first."""
        ring = self._ring[0]
        entries = ring["entries"].take(ring["forgotten"] + 1 + np.arange(len(self)), mode="wrap")
        offsets = np.append(0, entries["length"].cumsum()).astype(np.int32)
        first = (ring["written"] - offsets[-1]) % _TEXT_BYTES
        before_wrap = ring["text"][first : first + offsets[-1]]
        text = np.append(before_wrap, ring["text"][: offsets[-1] - len(before_wrap)])
        return {
            "expiry_seconds": float(ring["expiry_seconds"]),
            "sweep": (int(ring["unswept"]), float(ring["earliest"])),
            "sightings": np.ascontiguousarray(entries["sighting"]),
            "texts": pa.table({"text": strings(text, offsets)}),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """From a `state`."""
        recent = cls(state["expiry_seconds"])
        recent._ring["unswept"], recent._ring["earliest"] = state.get("sweep", (0, 0))
        if len(state["sightings"]):
            texts = buffers_of(state["texts"]["text"].combine_chunks())
            _add_all(recent._ring, state["sightings"], *texts)
        return recent


@inner
def _entry(ring: Ring, number: int) -> Remembered:
    return ring.entries[number % MOST_SIGHTINGS]


@inner
def _bucket(ring: Ring, key: Sighting, kind: int) -> int:
    mixed = keyed(ring.hash_key, 0, key.high) + keyed(ring.hash_key, 1, key.low)
    mixed += keyed(ring.hash_key, 2, key.tag * kind)
    return kind * MOST_SIGHTINGS + scramble(mixed) % MOST_SIGHTINGS


@inner
def _newest(ring: Ring, key: Sighting, kind: int) -> tuple[int, int]:
    """The number of a chain's newest sighting, and of the entry before it in its bucket."""
    number, before = ring.buckets[_bucket(ring, key, kind)], _GONE
    while number > ring.forgotten:
        seen = _entry(ring, number).sighting
        if (
            seen.low == key.low
            and seen.high == key.high
            and (kind == _BY_KEY or seen.tag == key.tag)
        ):
            return number, before
        number, before = _entry(ring, number).next[kind], number
    return _GONE, before


@inner
def _newest_before(ring: Ring, question: Sighting, kind: int) -> int:
    number = _newest(ring, question, kind)[0]
    for _ in range(_MOST_COMPARED):
        if number <= ring.forgotten:
            break
        if 0 <= question.ts - _entry(ring, number).sighting.ts <= ring.expiry_seconds:
            return number
        number = _entry(ring, number).older[kind]
    return _GONE


@inner
def _best(ring: Ring, question: Sighting) -> int:
    """The newest sighting with the question's tag, or else the newest of all."""
    return _newest_before(ring, question, _BY_KEY_AND_TAG) or _newest_before(
        ring, question, _BY_KEY
    )


@inner
def _is_repeat(ring: Ring, seen: Sighting, text: Bytes) -> bool:
    number = _newest_before(ring, seen, _BY_KEY_AND_TAG)
    entry = _entry(ring, number)
    if number == _GONE or entry.length != len(text):
        return False
    same = 0
    while same < len(text) and ring.text[(entry.text_at + same) % _TEXT_BYTES] == text[same]:
        same += 1
    has_room = (ring.added - number) * 2 < MOST_SIGHTINGS
    has_room &= (ring.written - entry.text_at) * 2 < _TEXT_BYTES
    return same == len(text) and has_room and seen.ts - entry.sighting.ts < _REPEAT_SECONDS


@inner
def _expire(ring: Ring, time: float) -> None:
    if not ring.unswept or time < ring.earliest:
        ring.earliest = time
    ring.unswept = (ring.unswept + 1) % SWEEP_EVERY
    while not ring.unswept and ring.forgotten < ring.added:
        if not ring.earliest - _entry(ring, ring.forgotten + 1).sighting.ts > ring.expiry_seconds:
            return
        ring.forgotten += 1


@inner
def _link_as_newest(ring: Ring, entry: Remembered, kind: int) -> None:
    older, before = _newest(ring, entry.sighting, kind)
    bucket = _bucket(ring, entry.sighting, kind)
    if older != _GONE and before == _GONE:
        ring.buckets[bucket] = _entry(ring, older).next[kind]
    elif older != _GONE:
        _entry(ring, before).next[kind] = _entry(ring, older).next[kind]
    entry.older[kind], entry.next[kind] = older, ring.buckets[bucket]
    ring.buckets[bucket] = ring.added


@inner
def _add(ring: Ring, seen: Sighting, text: Bytes) -> None:
    ring.forgotten = max(ring.forgotten, ring.added + 1 - MOST_SIGHTINGS)
    while ring.forgotten < ring.added:
        if ring.written + len(text) - _entry(ring, ring.forgotten + 1).text_at <= _TEXT_BYTES:
            break
        ring.forgotten += 1
    ring.added += 1
    entry = _entry(ring, ring.added)
    copy(seen, entry.sighting)
    entry.text_at, entry.length = ring.written, len(text)
    for kind in (_BY_KEY, _BY_KEY_AND_TAG):
        _link_as_newest(ring, entry, kind)
    for at in range(len(text)):
        ring.text[(ring.written + at) % _TEXT_BYTES] = text[at]
    ring.written += len(text)


@inner
def _expect(ring: Ring, rows: Array, row: int) -> None:
    """Fetch the buckets of a later row, and for a nearer one the entries that they lead to."""
    last = len(rows) - 1
    later, nearer = rows[min(row + ROWS_AHEAD, last)], rows[min(row + ROWS_AHEAD // 2, last)]
    for kind in (_BY_KEY, _BY_KEY_AND_TAG):
        prefetch(ring.buckets, _bucket(ring, later, kind))
        prefetch(ring.entries, ring.buckets[_bucket(ring, nearer, kind)] % MOST_SIGHTINGS)


@kernel
def _add_all(rings: Array, seen: Array, texts: Bytes, bounds: Array) -> None:
    for row in range(len(seen)):
        _add(rings[0], seen[row], texts[bounds[row] : bounds[row + 1]][:LONGEST_TEXT])


@kernel
def _join(
    rings: Array,
    seen: Array,
    texts: Bytes,
    bounds: Array,
    places: Array,
    questions: Array,
    text: Bytes,
    offsets: Array,
    tags: Array,
) -> None:
    ring, news = rings[0], 0
    for row in range(len(questions) + 1):
        while news < len(seen) and places[news] <= row:
            _expect(ring, seen, news)
            new_text = texts[bounds[news] : bounds[news + 1]][:LONGEST_TEXT]
            _expire(ring, seen[news].ts)
            if not _is_repeat(ring, seen[news], new_text):
                _add(ring, seen[news], new_text)
            news += 1
        if row < len(questions):
            _expect(ring, questions, row)
            _expire(ring, questions[row].ts)
            offsets[row + 1] = offsets[row]
            number = _best(ring, questions[row])
            if number != _GONE:
                entry = _entry(ring, number)
                for at in range(entry.length):
                    text[offsets[row] + at] = ring.text[(entry.text_at + at) % _TEXT_BYTES]
                offsets[row + 1] += entry.length
                tags[row] = entry.sighting.tag
