"""Integers from bytes, for kernels. Network order unless said otherwise."""

import sys
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Bytes, inner, intrinsic


def _loader(bits: int, order: str) -> Any:
    """One unaligned and unchecked load, in place of a load and a shift for each byte."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        from llvmlite import ir

        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(bits).as_pointer())
        word = builder.load(address, align=1)
        return builder.zext(word if order == sys.byteorder else builder.bswap(word), ir.IntType(64))

    def load(_: Any, data: Any, at: Any) -> Any:
        from numba import types

        return (types.int64(data, types.int64), generate) if data.layout == "C" else None

    return intrinsic(load)


_BIG_16, _BIG_32, _BIG_64 = (_loader(bits, "big") for bits in (16, 32, 64))
_LITTLE_32 = _loader(32, "little")


@inner
def u8(data: Bytes, at: int) -> int:
    return int(np.int64(data[np.uint64(at)]))


@inner
def _checked(data: Bytes, at: int, count: int) -> int:
    if at < 0 or at > len(data) - count:
        raise IndexError
    return at


@inner
def u16(data: Bytes, at: int) -> int:
    return int(_BIG_16(data, _checked(data, at, 2)))


@inner
def u32(data: Bytes, at: int) -> int:
    return int(_BIG_32(data, _checked(data, at, 4)))


@inner
def i64(data: Bytes, at: int) -> int:
    return int(_BIG_64(data, _checked(data, at, 8)))


@inner
def u32_ordered(data: Bytes, at: int, big_endian: bool) -> int:
    return u32(data, at) if big_endian else int(_LITTLE_32(data, _checked(data, at, 4)))
