"""A name of bounded length, as kernels hold it."""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import I16, Array, Bytes, Struct, inner

LONGEST_NAME = 254
LONGEST_ESCAPED_NAME = 4 * LONGEST_NAME
_HEX_DIGITS = tuple(b"0123456789abcdef")


class Name(Struct):
    """A host's is in lower case, but otherwise as it was sent."""

    length: I16
    text: Annotated[Bytes, LONGEST_NAME]


def erase_tails(names: Array) -> None:
    """Before names are stored: what lies beyond a name's length belongs to an earlier one."""
    names["text"][np.arange(LONGEST_NAME) >= names["length"][..., None]] = 0


@inner
def lower(byte: int) -> int:
    """ASCII letters only."""
    return byte | 0x20 if 0x41 <= byte <= 0x5A else byte


@inner
def append(name: Name, byte: int) -> bool:
    """False if the name is full."""
    if name.length == LONGEST_NAME:
        return False
    name.text[name.length] = lower(byte)
    name.length += 1
    return True


@inner
def digest(name: Name) -> int:
    """31 bits that tell most names apart."""
    value = 0
    for at in range(name.length):
        value = value * 33 + name.text[at]
    return value & 0x7FFFFFFF


@inner
def write_escaped(name: Name, text: Bytes, at: int) -> int:
    """Write it as printable ASCII, with other bytes as `\\xNN`. Returns where it ends."""
    for position in range(name.length):
        byte = name.text[position]
        if 0x20 <= byte < 0x7F:
            text[at] = byte
            at += 1
        else:
            text[at], text[at + 1] = ord("\\"), ord("x")
            text[at + 2], text[at + 3] = _HEX_DIGITS[byte >> 4], _HEX_DIGITS[byte & 0xF]
            at += 4
    return at
