"""Reads what a person types into a search, and spells values as the store's indexes hold them."""

import ipaddress
import re
import socket
import time
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BeforeValidator, Field

from flowgauge.feature_extractor.base.addresses import address_range
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.store.periods import parse_duration, parse_moment

MOST_TERMS = 8
_DEFANGED_DOT = re.compile(r"[\[({](?:\.|dot)[\])}]")
_WITH_PORT = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:]+\.[^:]+)):(\d{1,5})")
_LIKE_AN_ADDRESS = re.compile(r"\d+\.[\d.]*(/\d*)?")


def _seconds(given: object) -> object:
    if not isinstance(given, str) or re.fullmatch(r"-?[\d.]+", given):
        return given
    try:
        return time.time() - parse_duration(given)
    except ValueError:
        return parse_moment(given)


# Seconds since 1970, a date and time, or a duration like `24h` before the present.
Moment = Annotated[float, BeforeValidator(_seconds), Field(allow_inf_nan=False)]


@dataclass
class Terms:
    """All must match."""

    ranges: list[tuple[bytes | None, bytes | None]] = field(default_factory=list)  # of addresses
    ports: list[int] = field(default_factory=list)
    words: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.ranges or self.ports or self.words)


def read_terms(search: str) -> Terms:
    """Takes `10.0.0.1:443` and `example[.]net` too, as they are pasted from logs and reports."""
    words: list[str] = []
    terms = Terms()
    for word in refanged(search.lower()).split():
        match = _WITH_PORT.fullmatch(word)
        words += [match[1] or match[2], match[3]] if match else [word]
    if len(words) > MOST_TERMS:
        raise InputError("search", f"give at most {MOST_TERMS} terms")
    for word in words:
        if word.isdecimal() and len(word) <= 5:
            terms.ports.append(int(word))
            continue
        try:
            terms.ranges.append(address_range(word))
        except ValueError:
            if _LIKE_AN_ADDRESS.fullmatch(word):
                cause = f"{word} is not a whole address; write a network as 10.0.1.0/24"
                raise InputError("search", cause) from None
            terms.words.append(word.removeprefix("*.").rstrip(".") or word)
    return terms


def refanged(text: str) -> str:
    """With plain dots for `[.]` and its like."""
    return _DEFANGED_DOT.sub(".", text)


def address_bytes(text: str) -> bytes:
    """As the store has one address. Far quicker than `ipaddress`, which counts when ranking."""
    return socket.inet_pton(socket.AF_INET6, text if ":" in text else f"::ffff:{text}")


def address_text(packed: bytes) -> str:
    """The usual spelling of 16 stored bytes."""
    address = ipaddress.IPv6Address(packed)
    return str(address.ipv4_mapped or address)
