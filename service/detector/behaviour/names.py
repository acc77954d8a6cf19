"""What the detector needs to know of a domain name."""

import functools
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array, Bytes, inner, kernel
from flowgauge.service.detector.behaviour.tracking.rows import NAME_BYTES, DomainName

_ADDRESS = re.compile(r"[\d.]+|\[?[\da-f]*:[\da-f]*:[\da-f:.]*\]?")
_PORT = r"^([^:]*|\[.*\]):\d+$"
_IS_ADDRESS = -1  # in place of a domain's length

# Letters in English text, in percent, from a to z.
_LETTER_SHARES = (
    8.2, 1.5, 2.8, 4.3, 12.7, 2.2, 2.0, 6.1, 7.0, 0.15, 0.8, 4.0, 2.4,
    6.7, 7.5, 1.9, 0.1, 6.0, 6.3, 9.1, 2.8, 1.0, 2.4, 0.15, 2.0, 0.07,
)  # fmt: skip
_BITS = np.full(256, 6.5)  # of surprise, by byte
_BITS[ord("a") : ord("z") + 1] = -np.log2(np.array(_LETTER_SHARES) / 100)
_BITS_OF_WORDS, _BITS_OF_RANDOM = 4.5, 5.5  # a letter, on average
_DOT, _ZERO, _NINE = b".09"
_LONGEST_ADDRESS = len("255.255.255.255.")


@functools.cache
def _public_suffixes(in_punycode: bool) -> Any:
    """Spelling them all in Punycode takes most of the time to load, and few names need it."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, accept_encoded_idn=in_punycode)


@functools.lru_cache(1 << 12)
def registered_domain(name: str) -> str | None:
    """`example.co.uk` for `www.example.co.uk`. None for a local name or a reverse lookup."""
    return None if name.endswith(".arpa") else _public_suffixes("xn--" in name).privatesuffix(name)


def normalised(names: pa.Array) -> pa.Array:
    """In lower case, without a port or a final dot."""
    return pc.ascii_rtrim(pc.replace_substring_regex(pc.ascii_lower(names), _PORT, r"\1"), ".")


def described(names: pa.Array) -> Array:
    """A `DomainName` for each normalised name, after a blank one."""
    rows = DomainName.zeros(1 + len(names))
    if len(names):
        lengths = np.fromiter(map(_domain_length, names.to_pylist()), np.int64, len(names))
        _describe(*_bytes_and_offsets(names), lengths, rows[1:])
    return rows


def hashed(texts: pa.Array) -> Array:
    """A hash of each text that is the same everywhere; 0 for none."""
    hashes = np.zeros(len(texts), np.int64)
    if texts.null_count < len(texts):
        _hash_all(*_bytes_and_offsets(texts.fill_null("")), hashes)
    return hashes


def _bytes_and_offsets(texts: pa.Array) -> tuple[Bytes, Array]:
    _, offsets, text = texts.buffers()
    return np.frombuffer(text, np.uint8).copy(), np.frombuffer(offsets, np.int32)[
        texts.offset :
    ].copy()


def text_of(name: DomainName) -> str:
    """As much of the name's end as its row holds."""
    return bytes(name.text).rstrip(b"\0").decode(errors="ignore")


@functools.lru_cache(1 << 17)
def _domain_length(name: str) -> int:
    if _ADDRESS.fullmatch(name):
        return _IS_ADDRESS
    return len((registered_domain(name) or "").encode())


@inner
def _hash(text: Bytes, start: int, end: int) -> int:
    """FNV-1a, and 0 only for no text."""
    value = np.uint64(0xCBF29CE484222325)
    for at in range(start, end):
        value = (value ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
    return int(np.int64(value)) | 1 if end > start else 0


@inner
def _randomness(text: Bytes, start: int, end: int) -> float:
    """Of the first label: 0 for letters as common as those of words, 1 for ones drawn evenly."""
    at, bits = start, 0.0
    while at < end and text[at] != _DOT:
        bits, at = bits + _BITS[text[at]], at + 1
    excess = bits / max(at - start, 1) - _BITS_OF_WORDS
    return min(max(excess / (_BITS_OF_RANDOM - _BITS_OF_WORDS), 0.0), 1.0)


@inner
def _begins_with_address(text: Bytes, start: int, end: int) -> bool:
    """Four labels of digits, or the first eight nibbles of an IPv6 address."""
    numbers = nibbles = length = 0
    is_number = True
    for at in range(start, min(end, start + _LONGEST_ADDRESS)):
        if text[at] != _DOT:
            length, is_number = length + 1, is_number and _ZERO <= text[at] <= _NINE
            continue
        numbers, nibbles, length = numbers + is_number, nibbles + (length == 1), 0
    return numbers >= 4 or nibbles >= 8


@kernel
def _hash_all(text: Bytes, offsets: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        hashes[row] = _hash(text, offsets[row], offsets[row + 1])


@kernel
def _describe(text: Bytes, offsets: Array, domain_lengths: Array, names: Array) -> None:
    for row in range(len(names)):
        name: DomainName = names[row]
        start, end = offsets[row], offsets[row + 1]
        domain = max(end - max(domain_lengths[row], 0), start)
        name.hash, name.domain = _hash(text, start, end), _hash(text, domain, end)
        name.asks_about_address = _begins_with_address(text, start, domain)
        name.is_address = domain_lengths[row] == _IS_ADDRESS
        name.subdomain_length = min(max(domain - start - 1, 0), 255)
        name.randomness = _randomness(text, domain, end)
        kept = min(end - start, NAME_BYTES)
        for at in range(kept):
            name.text[at] = text[end - kept + at]
