"""Community ID, version 1 with seed 0: https://github.com/corelight/community-id-spec

SHA-1 is done here because a call to hashlib for each record would cost more than all the rest
of the extractor. A flow's message always fits one block, and many are hashed side by side.
"""

from typing import Annotated

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS, is_ipv4
from flowgauge.feature_extractor.base.compiled import (
    I32,
    NONE,
    Array,
    Bytes,
    Struct,
    hot,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.records import Key
from flowgauge.feature_extractor.base.services import ICMP, is_icmp

_LENGTH = 30  # "1:" and 28 characters of base64
_WORD = 0xFFFFFFFF
_LANES, _STEPS = 64, 80
_START = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0)
_SIGN = -(2**63)
_BASE64 = np.frombuffer(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", np.uint8
)


def _counterparts(*pairs: tuple[int, int]) -> Array:
    table = np.full(256, NONE)
    for request, reply in pairs:
        table[request], table[reply] = reply, request
    return table


_ICMP_COUNTERPART = _counterparts((8, 0), (13, 14), (15, 16), (10, 9), (17, 18))
_ICMPV6_COUNTERPART = _counterparts(
    (128, 129), (133, 134), (135, 136), (130, 131), (139, 140), (144, 145)
)


class Hashes(Struct):
    """A column for each message, so that every step is SIMD."""

    words: Annotated[Array, I32, _STEPS, _LANES]
    registers: Annotated[Array, I32, 5, _LANES]


def community_ids(keys: Array) -> pa.Array:
    """Null for a record that lacks part of its five-tuple."""
    text = np.empty((len(keys), _LENGTH), np.uint8)
    _write_ids(keys, Hashes.zeros(1), text)
    known = (keys["ip_protocol"] > 0) & (keys["src_port"] >= 0) & (keys["dst_port"] >= 0)
    known &= (keys["src_high"] != NO_ADDRESS) & (keys["dst_high"] != NO_ADDRESS)
    offsets = np.arange(len(keys) + 1, dtype=np.int32) * _LENGTH
    validity = np.packbits(known, bitorder="little")
    return pa.StringArray.from_buffers(len(keys), *map(pa.py_buffer, (offsets, text, validity)))


@hot
def _append(words: Array, size: int, value: int, count: int) -> int:
    """Append the low `count` bytes of a value to the message, and return its new size."""
    for at in range(size, size + count):
        byte = (value >> 8 * (size + count - 1 - at)) & 0xFF
        words[at >> 2] |= byte << 8 * (3 - (at & 3))
    return size + count


@inner
def _append_address(words: Array, size: int, high: int, low: int) -> int:
    if is_ipv4(high, low):
        return _append(words, size, low, 4)
    return _append(words, _append(words, size, high, 8), low, 8)


@inner
def _write_message(key: Key, words: Array) -> None:
    """Fill the first 16 words with the padded message: the smaller endpoint comes first."""
    dst_port, one_way = np.int64(key.dst_port), False
    if is_icmp(key.ip_protocol):
        table = _ICMP_COUNTERPART if key.ip_protocol == ICMP else _ICMPV6_COUNTERPART
        one_way = table[key.src_port & 0xFF] == NONE
        dst_port = dst_port if one_way else table[key.src_port & 0xFF]
    first = (key.src_high ^ _SIGN, key.src_low ^ _SIGN, int(np.int64(key.src_port)))
    second = (key.dst_high ^ _SIGN, key.dst_low ^ _SIGN, int(dst_port))
    if not one_way and second < first:
        first, second = second, first
    for at in range(16):
        words[at] = 0
    size = _append_address(words, 2, first[0] ^ _SIGN, first[1] ^ _SIGN)
    size = _append_address(words, size, second[0] ^ _SIGN, second[1] ^ _SIGN)
    size = _append(words, size, key.ip_protocol << 40 | first[2] << 16 | second[2], 6)
    _append(words, size, 0x80, 1)
    words[15] = 8 * size


@hot
def _rotate(word: int, bits: int) -> int:
    return word << bits | (word & _WORD) >> (32 - bits)


@hot
def _sha1_round(step: int, b: int, c: int, d: int) -> int:
    if step < 20:
        return (d ^ (b & (c ^ d))) + 0x5A827999
    if step < 40:
        return (b ^ c ^ d) + 0x6ED9EBA1
    if step < 60:
        return (b & c | d & (b | c)) + 0x8F1BBCDC
    return (b ^ c ^ d) + 0xCA62C1D6


@hot
def _expand(hashes: Hashes, step: int) -> None:
    words = hashes.words
    for lane in range(_LANES):
        mixed = words[step - 3, lane] ^ words[step - 8, lane] ^ words[step - 14, lane]
        words[step, lane] = _rotate(mixed ^ words[step - 16, lane], 1)


@hot
def _compress(hashes: Hashes, step: int) -> None:
    held = hashes.registers
    for lane in range(_LANES):
        a, b, c, d, e = held[0, lane], held[1, lane], held[2, lane], held[3, lane], held[4, lane]
        held[0, lane] = _rotate(a, 5) + _sha1_round(step, b, c, d) + e + hashes.words[step, lane]
        held[1, lane], held[2, lane], held[3, lane], held[4, lane] = a, _rotate(b, 30), c, d


@hot
def _sha1(hashes: Hashes) -> None:
    """Replace the first five words of each one-block message by its digest."""
    for at in range(5):
        for lane in range(_LANES):
            hashes.registers[at, lane] = _START[at]
    for step in range(16, _STEPS):
        _expand(hashes, step)
    for step in range(_STEPS):
        _compress(hashes, step)
    for at in range(6):  # base64 reads on into a sixth word
        for lane in range(_LANES):
            hashes.words[at, lane] = hashes.registers[at, lane] + _START[at] if at < 5 else 0


@hot
def _write_base64(digest: Array, text: Bytes) -> None:
    text[0], text[1], text[_LENGTH - 1] = ord("1"), ord(":"), ord("=")
    for at in range(27):
        word, bit = 6 * at >> 5, 6 * at & 31
        text[2 + at] = _BASE64[(digest[word] << 32 | digest[word + 1] & _WORD) >> (58 - bit) & 63]


@kernel
def _write_ids(keys: Array, state: Array, text: Bytes) -> None:
    hashes: Hashes = state[0]
    for first in range(0, len(keys), _LANES):
        count = min(_LANES, len(keys) - first)
        for lane in range(count):
            _write_message(keys[first + lane], hashes.words[:, lane])
        _sha1(hashes)
        for lane in range(count):
            _write_base64(hashes.words[:, lane], text[first + lane])
