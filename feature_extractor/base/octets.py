"""Integers from bytes, for kernels. Network order unless said otherwise."""

import sys
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import Bytes, inner, intrinsic

MASK_BYTES = 64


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
    """One byte."""
    return int(np.int64(data[np.uint64(at)]))


@inner
def _checked(data: Bytes, at: int, count: int) -> int:
    if at < 0 or at > len(data) - count:
        raise IndexError
    return at


@inner
def u16(data: Bytes, at: int) -> int:
    """Two bytes, unsigned."""
    return int(_BIG_16(data, _checked(data, at, 2)))


@inner
def u32(data: Bytes, at: int) -> int:
    """Four bytes, unsigned."""
    return int(_BIG_32(data, _checked(data, at, 4)))


@inner
def i64(data: Bytes, at: int) -> int:
    """Eight bytes, signed."""
    return int(_BIG_64(data, _checked(data, at, 8)))


@intrinsic
def _compare_all(_: Any, data: Any, at: Any, byte: Any) -> Any:
    from llvmlite import ir
    from numba import types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lane = ir.VectorType(ir.IntType(8), MASK_BYTES), ir.IntType(32)
        first = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(first, [arguments[1]]), vector.as_pointer())
        one = builder.insert_element(
            vector(None), builder.trunc(arguments[2], ir.IntType(8)), lane(0)
        )
        wanted = builder.shuffle_vector(one, one, ir.VectorType(lane, MASK_BYTES)([0] * MASK_BYTES))
        equal = builder.icmp_unsigned("==", builder.load(address, align=1), wanted)
        return builder.bitcast(equal, ir.IntType(MASK_BYTES))

    return (types.int64(data, types.int64, types.int64), generate) if data.layout == "C" else None


@inner
def mask_of(data: Bytes, at: int, byte: int) -> int:
    """A bit for each of the next `MASK_BYTES` that is this byte, the first lowest. It is SIMD."""
    return int(_compare_all(data, _checked(data, at, MASK_BYTES), byte))


@intrinsic
def _memmove(_: Any, source: Any, start: Any, target: Any, at: Any, count: Any) -> Any:
    from numba import types
    from numba.core import cgutils

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(array: int) -> Any:
            data = context.make_array(signature.args[array])(
                context, builder, arguments[array]
            ).data
            return builder.gep(data, [arguments[array + 1]])

        cgutils.raw_memmove(builder, address(2), address(0), arguments[4], 1)

    whole = types.void(source, types.int64, target, types.int64, types.int64)
    return (whole, generate) if source.layout == target.layout == "C" else None


@inner
def copy_bytes(source: Bytes, start: int, target: Bytes, at: int, count: int) -> None:
    """`target[at : at + count] = source[start : start + count]`, checked once and not by byte."""
    if count > 0:
        _memmove(source, _checked(source, start, count), target, _checked(target, at, count), count)


@inner
def u32_ordered(data: Bytes, at: int, big_endian: bool) -> int:
    """Four bytes, in a file's own order."""
    return u32(data, at) if big_endian else int(_LITTLE_32(data, _checked(data, at, 4)))
