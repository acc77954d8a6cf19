"""Whole structs at once, for kernels. Numba's own assignment compiles to a move for each byte."""

from typing import Any

from flowgauge.feature_extractor.base.compiled import intrinsic


@intrinsic
def clear(_: Any, struct: Any) -> Any:
    """`clear(struct)` sets every field to zero."""
    from numba import types
    from numba.core import cgutils

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.memset(builder, arguments[0], cgutils.intp_t(struct.size), 0)

    return types.void(struct), generate


@intrinsic
def copy(_: Any, source: Any, target: Any) -> Any:
    """`copy(source, target)`, for two structs of one type."""
    from numba import types
    from numba.core import cgutils

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.raw_memmove(builder, arguments[1], arguments[0], cgutils.intp_t(source.size), 1)

    return (types.void(source, target), generate) if source == target else None
