"""Arrow tables and data frames as inputs. Columns that no reader uses come along as metadata."""

from collections.abc import Collection, Iterator
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.records import BATCH_ROWS
from flowgauge.feature_extractor.text.cells import Cells, extra_columns
from flowgauge.feature_extractor.text.source import Named

_IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@runtime_checkable
class ArrowStream(Protocol):
    """Arrow's tables and readers, and the data frames of pandas, Polars and others."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class DataFrame(Named):
    """Its rows can be read once. In messages, they are its lines."""

    def __init__(self, stream: ArrowStream) -> None:
        super().__init__(type(stream).__name__)
        try:
            self._batches = pa.RecordBatchReader.from_stream(stream)
        except (pa.ArrowException, ValueError) as error:
            raise self.error(f"Arrow cannot hold it: {error}") from error
        self.columns: list[str] = self._batches.schema.names

    def cells(self, names: list[str], used: Collection[str]) -> Iterator[Cells]:
        """`names` are a reader's for the columns. Those not `used` by it stay as they are."""
        if twice := [name for name in used if names.count(name) > 1]:
            raise self.error(f"two columns both mean {twice[0]}")
        read = {name: at for at, name in enumerate(names) if name in used}
        extra = extra_columns(self.columns, names, used)
        rows = 0
        for whole in self._batches:
            for batch in pa.Table.from_batches([whole]).to_batches(BATCH_ROWS):
                columns = {name: self._plain(name, batch[at]) for name, at in read.items()}
                columns |= {name: takeable(batch[at]) for name, at in extra.items()}
                lines = range(rows + 1, rows + 1 + len(batch))
                yield Cells(self, pa.table(columns), lines, extra=tuple(extra))
                rows += len(batch)

    def _plain(self, name: str, column: pa.Array) -> pa.Array:
        """As a log has it: times in seconds, lists joined by commas, all else numbers or text."""
        kind = column.type
        try:
            if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
                return _seconds(column.cast(pa.int64()), _IN_A_SECOND[kind.unit])
            if pa.types.is_list(kind) or pa.types.is_large_list(kind):
                return pc.binary_join(column.cast(pa.list_(pa.string())), ",")
            is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
            return column if is_number else takeable(column).cast(pa.string())
        except pa.ArrowException as error:
            raise self.error(f"its column {name} is neither numbers nor text") from error


def _seconds(counts: pa.Array, in_a_second: int) -> pa.Array:
    if in_a_second > 10**6:  # a float holds microseconds since 1970 exactly, but no finer
        counts, in_a_second = pc.divide(pc.round(counts, -3), 1000), 10**6
    return pc.divide(counts.cast(pa.float64(), safe=False), float(in_a_second))


def takeable(column: pa.Array) -> pa.Array:
    """Arrow cannot reorder the views in which Polars gives its text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(
            column.indices, takeable(column.dictionary), ordered=kind.ordered
        )
    return column if (plain := _without_views(kind)) == kind else column.cast(plain)


def _without_views(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if pa.types.is_large_list(kind):
        return pa.large_list(_without_views(kind.value_type))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(_without_views(kind.value_type), kind.list_size)
    if pa.types.is_binary_view(kind):
        return pa.binary()
    return pa.string() if pa.types.is_string_view(kind) else kind
