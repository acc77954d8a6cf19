"""Integers from bytes, for kernels. Network order unless said otherwise."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Bytes, inner


@inner
def u8(data: Bytes, at: int) -> int:
    return int(np.int64(data[np.uint64(at)]))


@inner
def u16(data: Bytes, at: int) -> int:
    return u8(data, at) << 8 | u8(data, at + 1)


@inner
def u32(data: Bytes, at: int) -> int:
    return u16(data, at) << 16 | u16(data, at + 2)


@inner
def i64(data: Bytes, at: int) -> int:
    return u32(data, at) << 32 | u32(data, at + 4)


@inner
def u32_ordered(data: Bytes, at: int, big_endian: bool) -> int:
    if big_endian:
        return u32(data, at)
    return u8(data, at) | u8(data, at + 1) << 8 | u8(data, at + 2) << 16 | u8(data, at + 3) << 24
