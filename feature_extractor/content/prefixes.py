"""Tables that tell what a payload is by its first eight bytes."""

from collections.abc import Iterable

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Bytes, inner
from flowgauge.feature_extractor.base.octets import i64, u8


def in_hex(*starts: str) -> str:
    """Text as prefixes are written: in hexadecimal, with spaces between them."""
    return " ".join(start.encode("latin-1")[:8].hex() for start in starts)


def prefix_table(entries: Iterable[tuple[str, int, int]]) -> Array:
    """From prefixes with `.` for any digit, the port that they need or 0, and their meaning."""
    rows = []
    for starts, port, meaning in entries:
        for digits in (start.ljust(16, ".") for start in starts.split()):
            mask = int("".join("0" if digit == "." else "f" for digit in digits), 16)
            rows.append((mask, int(digits.replace(".", "0"), 16), port, meaning))
    return np.array(rows, np.uint64).view(np.int64)


@inner
def first_bytes(data: Bytes, start: int, end: int) -> int:
    """Eight of them, as a number."""
    if start + 8 <= end:
        return i64(data, start)
    word = 0
    for at in range(start, start + 8):
        word = word << 8 | (u8(data, at) if at < end else 0xAA)  # which nothing matches
    return word


@inner
def meaning_of(table: Array, word: int, src_port: int, dst_port: int) -> int:
    """That of the first row that fits, or 0."""
    for row in range(len(table)):
        if word & table[row, 0] == table[row, 1]:
            port = table[row, 2]
            if port in (0, src_port, dst_port):
                return int(table[row, 3])
    return 0
