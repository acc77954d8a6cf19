"""Asks the processor to fetch memory early, so that a kernel need not wait for it later."""

from typing import Any

from flowgauge.feature_extractor.base.compiled import CACHE_LINE, Array, hot, intrinsic

_FOR_WRITING, _KEEP_CLOSE, _DATA_CACHE = 1, 3, 1
_WORD = 8
_FLOATS_A_LINE = CACHE_LINE // _WORD
ROWS_AHEAD = 12


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)`, for the whole item. Only a hint: it cannot fault.

    The index counts items from the array's first, whatever its shape.
    """
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        hints = [cgutils.int32_t(hint) for hint in (_FOR_WRITING, _KEEP_CLOSE, _DATA_CACHE)]
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        last = [size - 1] if size > _WORD else []  # the item may straddle one more line
        for offset in [*range(0, size, CACHE_LINE), *last]:
            builder.call(function, [builder.gep(address, [cgutils.intp_t(offset)]), *hints])

    return types.void(array, types.int64), generate


@hot
def prefetch_later(rows: Array, row: int) -> None:
    """In a loop over a batch: a row that it will reach soon."""
    prefetch(rows, row + ROWS_AHEAD)


@hot
def prefetch_row(table: Array, row: int) -> None:
    """A row of a table in C order."""
    for at in range(0, table.shape[1], CACHE_LINE // table.itemsize):
        prefetch(table, row * table.shape[1] + at)


@hot
def prefetch_columns(table: Array, column: int) -> None:
    """In a loop over the columns of a table of floats. Each call fetches an eighth of its rows.

    They are more than the processor's own prefetcher can follow.
    """
    for row in range(column % _FLOATS_A_LINE, len(table), _FLOATS_A_LINE):
        prefetch(table[row], column + 2 * _FLOATS_A_LINE)
