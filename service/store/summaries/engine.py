"""DuckDB, within a memory limit. It is loaded by the first query."""

import contextlib
import glob
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from flowgauge.service.store.summaries.files import QUERIED

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MEMORY_MB, SPILLED_MB = 512, 8192
_THREADS = 2
_AT_ONCE = 2  # more would share the memory so thinly that all failed

Tables = Mapping[str, pa.Table]


class HistoryError(OSError):
    """The summaries cannot be read for now. The message says why."""


class Engine:
    """Any thread may use it. A query can name Arrow tables that are given with it."""

    def __init__(self, scratch: Path) -> None:
        self.has_failed = threading.Event()  # for whoever checks the files
        self._scratch = scratch
        self._database: DuckDBPyConnection | None = None
        self._opening, self._turns = threading.Lock(), threading.Semaphore(_AT_ONCE)

    def ask(self, query: str, tables: Tables) -> pa.Table:
        """For an answer that is known to be small."""
        with self._turns, self._cursor(tables) as cursor:
            return cursor.sql(query).to_arrow_table()

    def pieces(self, query: str, tables: Tables, rows: int) -> Iterator[pa.Table]:
        """The answer, however large. A sorted one needs no file after its first piece."""
        with self._cursor(tables) as cursor:
            with self._turns:
                batches = cursor.sql(query).to_arrow_reader(rows)
                first = next(batches, None)
            if first:
                yield pa.table(first)
                yield from map(pa.table, batches)

    def close(self) -> None:
        if self._database:
            self._database.close()

    @contextlib.contextmanager
    def _cursor(self, tables: Tables) -> Iterator["DuckDBPyConnection"]:
        import duckdb

        with self._opening:
            self._database = self._database or self._open()
            cursor = self._database.cursor()
        try:
            for name, table in tables.items():
                cursor.register(name, table)
            yield cursor
        except duckdb.OutOfMemoryException as error:
            raise HistoryError("it takes too much memory or disk; narrow the search") from error
        except (duckdb.Error, OSError) as error:  # Arrow's reader wraps it in the latter
            self.has_failed.set()
            cause = str(error).partition("\n")[0]
            raise HistoryError(f"the history cannot be read: {cause}") from error
        finally:
            cursor.close()

    def _open(self) -> "DuckDBPyConnection":
        import duckdb

        database = duckdb.connect(
            config={
                "threads": _THREADS,
                "memory_limit": f"{MEMORY_MB}MiB",
                "temp_directory": str(self._scratch),
                "max_temp_directory_size": f"{SPILLED_MB}MiB",
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
                "enable_external_file_cache": False,  # the system's own cache has the files
            }
        )
        database.execute("SET GLOBAL parquet_metadata_cache = true")
        return database


def literal(value: str | bytes) -> str:
    """SQL for it. Spelt in hexadecimal, no text can be taken for anything else."""
    if isinstance(value, bytes):
        return f"unhex('{value.hex()}')"
    return f"decode({literal(value.encode(errors='replace'))})"


def rows_in(paths: Iterable[Path]) -> str:
    """SQL for the summaries in these files, and in the table `fresh`."""
    select = f"SELECT {', '.join(QUERIED.names)} FROM"
    listed = ", ".join(literal(glob.escape(str(path))) for path in paths)
    files = f"UNION ALL {select} read_parquet([{listed}], hive_partitioning = false)"
    return f"({select} fresh {files if listed else ''})"
