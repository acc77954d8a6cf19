"""Blanks a stash before it is stored, since a waiting segment may hold a password or a cookie.

Only what the content features could match is left, so they come out the same after a restart.
"""

import functools

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.content.ordering import STASH_BYTES
from flowgauge.feature_extractor.content.patterns import PATTERNS

_BLANK = ord("*")  # in no pattern
_FOLDED = bytes(range(256)).lower().replace(b"\r", b"\n").replace(b"\0", b"\n")
_IS_CONTROL = np.isin(np.arange(256), [*b"\0\b\r\n\x7f", *range(240, 256)])  # telnet's among them


@functools.cache
def _patterns(dialect: int, direction: int) -> set[bytes]:
    return {
        text.lstrip("^").encode() for _, texts in PATTERNS[dialect][direction] for text in texts
    }


def _mark(pattern: bytes, text: bytes, is_kept: Array) -> None:
    """Wherever the pattern lies in the text, or may reach into it from either side."""
    at = -1
    while (at := text.find(pattern, at + 1)) >= 0:
        is_kept[at : at + len(pattern)] = True
    for cut in range(1, len(pattern)):
        if pattern.startswith(text[: len(pattern) - cut], cut):
            is_kept[: len(pattern) - cut] = True
        if text.endswith(pattern[:cut]):
            is_kept[-cut:] = True


def blank(stash: np.void, dialect: int, direction: int) -> None:
    """In place."""
    places = np.arange(max(stash["end"] - STASH_BYTES, 0), stash["end"]) % STASH_BYTES
    edges = np.flatnonzero(np.diff(stash["turn"][places] > 0, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2):
        run = stash["data"][places[start:end]]
        is_kept, text = _IS_CONTROL[run], run.tobytes().translate(_FOLDED)
        for pattern in _patterns(dialect, direction):
            _mark(pattern, text, is_kept)
        stash["data"][places[start:end]] = np.where(is_kept, run, _BLANK)
