"""Tells apart files that begin with the same row and then differ, as dns.json and eve.json may.

One keeps the identity of that row. The other's is longer: it also has the place and a hash of the
first line in which they differ, so it too outlasts renaming and compression.
"""

import contextlib
import hashlib
import zlib
from collections.abc import Iterable, Mapping

import numpy as np

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.ingest.follow.content import Content
from flowgauge.service.ingest.follow.feed import BLOCK_BYTES
from flowgauge.service.ingest.follow.listing import Stamp
from flowgauge.service.ingest.follow.survey import Found
from flowgauge.service.ingest.follow.tail import CHECKED_BYTES, Position

_MARK = "+"


def first_identity(identity: str) -> str:
    """That of its first row."""
    return identity.partition(_MARK)[0]


class Forks:
    """Looks into a file again only when it has changed, and at most at its first block."""

    def __init__(self) -> None:
        self._answers: dict[tuple[Stamp, Stamp | str], object] = {}
        self._earlier: dict[tuple[Stamp, Stamp | str], object] = {}
        self._known: list[str] = []

    def begin_scan(self, identities: Iterable[str]) -> None:
        """`identities` are those that have a position."""
        self._earlier, self._answers = self._answers, {}
        self._known = [identity for identity in identities if _MARK in identity]

    def resolved(self, found: Found) -> Found:
        """With the longest known identity that fits it."""
        forks = (fork for fork in self._known if first_identity(fork) == found.identity)
        for fork in sorted(forks, key=lambda fork: -int(fork.split(_MARK)[1])):
            if (key := (found.entry.stamp, fork)) not in self._answers:
                fits = self._earlier.get(key)
                end = int(fork.split(_MARK)[1])
                self._answers[key] = (
                    _fork(found, _start(found), end) == fork if fits is None else fits
                )
            if self._answers[key]:
                return found._replace(identity=fork)
        return found

    def parted(self, one: Found, other: Found, positions: Mapping[str, Position]) -> Found | None:
        """Of two files with one identity: None if one is a copy, or else one under a new identity.

        The file that has been read so far keeps the old one.
        """
        if (key := (one.entry.stamp, other.entry.stamp)) in self._earlier or one.is_capture:
            self._answers[key] = True
            return None
        starts = _start(one), _start(other)
        length = min(start.rfind(b"\n") + 1 for start in starts)
        first, second = (np.frombuffer(start, np.uint8, length) for start in starts)
        # A NUL may stand for a byte that has not reached this machine yet.
        if not (differs := (first != second) & (first != 0) & (second != 0)).any():
            self._answers[key] = True
            return None
        at, position = int(differs.argmax()), positions[one.identity]
        was_read = [
            (_holds(f, position), f.entry.stamp.inode == position.inode) for f in (one, other)
        ]
        new, start = (other, starts[1]) if was_read[0] >= was_read[1] else (one, starts[0])
        self._known.append(fork := _fork(new, start, start.index(b"\n", at) + 1))
        return new._replace(identity=fork)


def _fork(found: Found, start: bytes, end: int) -> str:
    digest = hashlib.blake2b(start[:end], digest_size=12).hexdigest()
    return _MARK.join([first_identity(found.identity), str(end), digest])


def _start(found: Found) -> bytes:
    return _read(found, 0, BLOCK_BYTES)


def _holds(found: Found, position: Position) -> bool:
    checked = min(position.offset, CHECKED_BYTES)
    return zlib.crc32(_read(found, position.offset - checked, checked)) == position.checksum


def _read(found: Found, offset: int, size: int) -> bytes:
    try:
        with contextlib.closing(Content(found.entry.path)) as content:
            return content.read_at(offset, size)
    except (OSError, InputError):
        return b""  # rotated since it was listed; the next scan will find it
