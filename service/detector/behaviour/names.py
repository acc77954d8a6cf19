"""What the detector needs to know of a domain name."""

import functools
import hashlib
import math
import re
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.tracking.rows import NAME_BYTES, DomainName

_ADDRESS = re.compile(r"[\d.]+|\[?[\da-f]*:[\da-f]*:[\da-f:.]*\]?")
_PORT = re.compile(r"(?<![:]):\d+$")
_FIELDS = struct.Struct(f"qqh??f{NAME_BYTES}s")  # those of `DomainName`

# Letters in English text, in percent, from a to z.
_LETTER_SHARES = (
    8.2, 1.5, 2.8, 4.3, 12.7, 2.2, 2.0, 6.1, 7.0, 0.15, 0.8, 4.0, 2.4,
    6.7, 7.5, 1.9, 0.1, 6.0, 6.3, 9.1, 2.8, 1.0, 2.4, 0.15, 2.0, 0.07,
)  # fmt: skip
_BITS = {chr(ord("a") + at): -math.log2(share / 100) for at, share in enumerate(_LETTER_SHARES)}
_BITS_OF_OTHERS = 6.5
_BITS_OF_WORDS, _BITS_OF_RANDOM = 4.5, 5.5  # a letter, on average


@functools.cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False)


def registered_domain(name: str) -> str | None:
    """`example.co.uk` for `www.example.co.uk`. None for a local name or a reverse lookup."""
    return None if name.endswith(".arpa") else _public_suffixes().privatesuffix(name)


def described(names: Iterable[str]) -> Array:
    """A `DomainName` for each, after a blank one."""
    rows = bytearray(DomainName.dtype.itemsize).join([b"", b"".join(map(_describe, names))])
    return np.frombuffer(rows, DomainName.dtype)


def text_of(name: DomainName) -> str:
    return bytes(name.text).rstrip(b"\0").decode(errors="ignore")


@functools.lru_cache(1 << 16)
def _describe(name: str) -> bytes:
    name = name.lower() if _ADDRESS.fullmatch(name) else _PORT.sub("", name.lower())
    is_address = bool(_ADDRESS.fullmatch(name))
    domain = "" if is_address else registered_domain(name) or ""
    subdomain_length = min(max(len(name) - len(domain) - 1, 0), 255)
    randomness = _randomness(domain.partition(".")[0])
    end = name.encode()[-NAME_BYTES:]
    facts = subdomain_length, is_address, False, randomness, end
    return _FIELDS.pack(_hash(name), _hash(domain), *facts)


def _hash(text: str) -> int:
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True) if text else 0


def _randomness(label: str) -> float:
    """0 for letters as common as those of English words, 1 for letters drawn evenly."""
    bits = sum(_BITS.get(letter, _BITS_OF_OTHERS) for letter in label) / max(len(label), 1)
    return min(max((bits - _BITS_OF_WORDS) / (_BITS_OF_RANDOM - _BITS_OF_WORDS), 0), 1)
