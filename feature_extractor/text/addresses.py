"""Columns of addresses as numbers, without Python for the usual kind."""

import functools
import socket

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import IPV4_PREFIX, parse_address
from flowgauge.feature_extractor.base.compiled import NONE, Array, Bytes, inner, kernel
from flowgauge.feature_extractor.text.lines import buffers_of


def dotted_addresses(column: pa.Array) -> Array:
    """The low half of each plain IPv4 address; NONE for all other text."""
    low = np.empty(len(column), np.int64)
    _parse_all(*buffers_of(column), low)
    return low


@functools.lru_cache(1 << 14)
def other_address(text: str) -> tuple[int, int]:
    """Both halves of any address. It raises ValueError for what is none."""
    try:
        packed = socket.inet_pton(socket.AF_INET6, text)  # twenty times as quick as `ipaddress`
    except OSError:
        return parse_address(text)
    return int.from_bytes(packed[:8], signed=True), int.from_bytes(packed[8:], signed=True)


def hardware_address(text: str) -> int:
    """`00:1b:21:3c:4d:5e` as a number; 0 for anything else, several addresses included."""
    try:
        octets = bytes.fromhex(text.replace(":", "").replace("-", ""))
    except ValueError:
        return 0
    return int.from_bytes(octets) if len(octets) == 6 else 0


@inner
def _parse(text: Bytes, start: int, end: int) -> int:
    address = octet = digits = dots = 0
    for at in range(start, end):
        digit = text[np.uint64(at)] - ord("0")
        if 0 <= digit <= 9:
            octet, digits = 10 * octet + digit, digits + 1
        elif digit == ord(".") - ord("0") and digits:
            address, octet, digits, dots = address << 8 | octet, 0, 0, dots + 1
        else:
            return NONE
        if octet > 255:
            return NONE
    return IPV4_PREFIX | address << 8 | octet if dots == 3 and digits else NONE


@kernel
def _parse_all(text: Bytes, offsets: Array, low: Array) -> None:
    for row in range(len(low)):
        low[row] = _parse(text, offsets[row], offsets[row + 1])
