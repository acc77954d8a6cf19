"""NTLM in an HTTP header. It is read where it lies, as far as one segment has the line."""

import string

import numpy as np

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import i64, u8
from flowgauge.feature_extractor.content.names import LONGEST_NAME
from flowgauge.feature_extractor.protocols.drafts import (
    NTLM,
    Draft,
    Rows,
    begin,
    emit,
    keep,
    read_windows_text,
)
from flowgauge.feature_extractor.protocols.ntlm import ACCOUNT, MACHINE
from flowgauge.feature_extractor.protocols.segments import Segment

_BASE64 = f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/".encode()
_SIXES = np.array([max(_BASE64.find(letter), 0) for letter in range(256)])  # each letter's bits
# The start of an AUTHENTICATE message in base64, in two words that overlap.
_START, _REST = int.from_bytes(b"TlRMTVNT"), int.from_bytes(b"TVNTUAAD")
_LONGEST_SCHEME, _LAYOUT_LETTERS, _FIRST_NAME, _FLAGS = len(" Negotiate "), 88, 36, 60


@inner
def _decoded(text: Bytes, at: int, count: int) -> int:
    """A little-endian number in what the base64 text stands for."""
    number = 0
    for place in range(at + count - 1, at - 1, -1):
        first, shift = 4 * (place // 3) + place % 3, 4 - 2 * (place % 3)
        bits = _SIXES[u8(text, first)] << 6 | _SIXES[u8(text, first + 1)]
        number = number << 8 | bits >> shift & 0xFF
    return number


@inner
def _read_names(draft: Draft, text: Bytes) -> None:
    for number in (ACCOUNT, MACHINE):
        name, field = draft.texts[number], _FIRST_NAME + 8 * number
        length, at = min(_decoded(text, field, 2), LONGEST_NAME), _decoded(text, field + 4, 4)
        if at + length <= len(text) // 4 * 3:
            for place in range(length):
                name.text[place] = _decoded(text, at + place, 1)
            read_windows_text(name, name.text[:], length, _decoded(text, _FLAGS, 1) & 1 == 1)
            keep(draft, number)


@inner
def read_authorization(rows: Rows, draft: Draft, value: Bytes, segment: Segment) -> None:
    """Take a header's value. Any other scheme's credentials are not looked at."""
    for at in range(min(_LONGEST_SCHEME + 1, len(value) - _LAYOUT_LETTERS)):
        if i64(value, at) == _START and i64(value, at + 4) == _REST:
            begin(draft, NTLM, segment, True)
            _read_names(draft, value[at:])
            emit(rows, draft, segment)
