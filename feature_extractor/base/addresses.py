"""Addresses as two 64-bit halves, and as text."""

import functools
import ipaddress
import re
import socket
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import Array, Bytes, inner, kernel

NO_ADDRESS = -1  # in both halves
IPV4_PREFIX = 0xFFFF << 32  # of the low half
_LONGEST_IPV4 = len("255.255.255.255")
_ZERO_PADDING = re.compile(r"\b0+(?=\d)")


def parse_network(text: str) -> tuple[int, int]:
    """The 128-bit address and mask of `10.0.0.1`, `10.0.0.0/8` or their IPv6 forms."""
    # DARPA's lists write 172.016.114.050.
    network = ipaddress.ip_network(text if ":" in text else _ZERO_PADDING.sub("", text), False)
    address = int(network.network_address) | (IPV4_PREFIX if network.version == 4 else 0)
    return address, 2**128 - network.num_addresses


def address_number(text: str) -> int:
    """The 128 bits of an address. Quick for IPv4 as we write it."""
    try:
        return IPV4_PREFIX | int.from_bytes(socket.inet_pton(socket.AF_INET, text))
    except OSError:
        return parse_network(text)[0]


def halves(value: int) -> tuple[int, int]:
    """A 128-bit number as two signed 64-bit ones."""
    raw = value.to_bytes(16)
    return int.from_bytes(raw[:8], signed=True), int.from_bytes(raw[8:], signed=True)


@functools.lru_cache(1 << 12)
def parse_address(text: str) -> tuple[int, int]:
    """The two halves; those of no address if the text is empty."""
    return halves(address_number(text)) if text else (NO_ADDRESS, NO_ADDRESS)


def packed_addresses(high: Array, low: Array) -> Array:
    """Sixteen bytes each, which sort as the addresses do."""
    return np.column_stack([high, low]).astype(">i8").view("V16").ravel()


def address_range(network: str | None) -> tuple[bytes | None, bytes | None]:
    """The first and last address, packed."""
    if not network:
        return None, None
    address, mask = parse_network(network)
    return address.to_bytes(16), (address + 2**128 - 1 - mask).to_bytes(16)


@functools.lru_cache(1 << 12)
def address_text(high: int, low: int) -> str:
    """The reverse of `parse_address`."""
    if high == 0 and low >> 32 == 0xFFFF:
        return socket.inet_ntoa(low.to_bytes(8)[4:])
    return enclosing_network((high, low))


def enclosing_network(address: Sequence[int], differing: Sequence[int] = (0, 0)) -> str:
    """The smallest network that holds an address and any that differs from it in these bits."""
    number, varying = ((high % 2**64) << 64 | low % 2**64 for high, low in (address, differing))
    free_bits = varying.bit_length()
    first = number >> free_bits << free_bits
    if number >> 32 == 0xFFFF and free_bits <= 32:
        text, bits = socket.inet_ntoa(first.to_bytes(16)[12:]), 32
    else:
        text, bits = str(ipaddress.IPv6Address(first)), 128
    return f"{text}/{bits - free_bits}" if free_bits else text


def format_addresses(high: Array, low: Array) -> pa.Array:
    """As text; null for no address."""
    high, low = np.ascontiguousarray(high), np.ascontiguousarray(low)
    offsets = np.zeros(len(low) + 1, np.int32)
    text = np.empty(len(low) * _LONGEST_IPV4, np.uint8)
    _write_ipv4(low, text, offsets)
    dotted = pa.StringArray.from_buffers(len(low), pa.py_buffer(offsets), pa.py_buffer(text))
    others = np.flatnonzero((high != 0) | (low >> 32 != 0xFFFF))
    if not len(others):
        return dotted
    packed = packed_addresses(high[others], low[others])
    distinct, position = np.unique(packed, return_inverse=True)
    names = pa.array([_format_ipv6(bytes(address)) for address in distinct], pa.string())
    choice = np.arange(len(low))
    choice[others] = len(low) + position
    return pa.concat_arrays([dotted, names]).take(choice)


def _format_ipv6(packed: bytes) -> str | None:
    return None if packed == b"\xff" * 16 else str(ipaddress.IPv6Address(packed))


@inner
def is_ipv4(high: int, low: int) -> bool:
    """Whether it is mapped in from IPv4."""
    return high == 0 and low >> 32 == 0xFFFF


@inner
def is_group_address(high: int, low: int) -> bool:
    """Multicast or, as far as can be told without the netmask, broadcast."""
    if is_ipv4(high, low):
        return low & 0xF0000000 == 0xE0000000 or low & 0xFF == 0xFF
    return (high >> 56) & 0xFF == 0xFF


@inner
def _write_octet(octet: int, text: Bytes, at: int) -> int:
    for unit in (100, 10, 1):
        if octet >= unit or unit == 1:
            text[at] = ord("0") + octet // unit % 10
            at += 1
    return at


@kernel
def _write_ipv4(addresses: Array, text: Bytes, offsets: Array) -> None:
    at = 0
    for row in range(len(addresses)):
        for shift in range(24, -8, -8):
            at = _write_octet((addresses[row] >> shift) & 0xFF, text, at)
            if shift:
                text[at] = ord(".")
                at += 1
        offsets[row + 1] = at
