"""Parquet files as rows of cells."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from flowgauge.feature_extractor.base.records import BATCH_ROWS
from flowgauge.feature_extractor.sources.data_frames import takeable
from flowgauge.feature_extractor.text.cells import Cells, extra_columns
from flowgauge.feature_extractor.text.source import Source


def is_parquet(source: Source) -> bool:
    """By its first bytes."""
    return source.head.startswith(b"PAR1")


def parquet_columns(source: Source) -> list[str]:
    """Without reading the source; none unless it is a plain and sound Parquet file."""
    if not (is_parquet(source) and Path(source.name).is_file()):
        return []
    try:
        return list(pyarrow.parquet.read_schema(source.name).names)
    except (pa.ArrowException, OSError, ValueError):
        return []


def read_parquet(
    source: Source, rename: Callable[[list[str]], Sequence[str]], used: Collection[str]
) -> Iterator[Cells]:
    """`rename` gives our names for the file's columns."""
    try:
        file = pyarrow.parquet.ParquetFile(source.seekable())
        names, rows = rename(file.schema_arrow.names), 0
        extra = (
            extra_columns(file.schema_arrow.names, names, used)
            if source.keeps_extra_columns
            else {}
        )
        read = [at for at, name in enumerate(names) if name in used]
        for batch in file.iter_batches(BATCH_ROWS):
            table = pa.table(
                [*(batch[at] for at in read), *(takeable(batch[at]) for at in extra.values())],
                [*(names[at] for at in read), *extra],
            )
            yield Cells(source, table, range(rows + 1, rows + 1 + len(table)), extra=tuple(extra))
            rows += len(table)
    except (pa.ArrowException, OSError) as error:
        raise source.error(f"not a sound Parquet file: {error}") from error
