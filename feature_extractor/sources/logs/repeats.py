"""Long connections that are logged while still open, perhaps often, and once more when they end."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import CLOSED, OPEN, SOURCE_ID
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.feature_extractor.windows.values import VALUES

MOST_OPEN = 100_000


@dataclass
class _Connection:
    duration: float = -1  # as last shown; infinite once it has ended
    id: int = -1
    values: list[int] = field(default_factory=lambda: [0] * VALUES)  # of its windows


@dataclass
class Repeats:
    """Of one chunk: which rows to keep, and which of them are a connection's first."""

    is_kept: Array
    is_first: Array
    connections: dict[int, _Connection]  # by row


class LongConnections(Stored):
    """Gives all rows of one source id the same id and windows, and counts only the first."""

    is_bare = True
    _known: dict[str, _Connection]

    def __init__(self) -> None:
        self._known = {}

    def find_repeats(self, chunk: LogChunk) -> Repeats:
        """The rows that end a known connection become CLOSED."""
        repeats = Repeats(np.ones(len(chunk), bool), np.ones(len(chunk), bool), {})
        ids, is_open = chunk.metadata[SOURCE_ID].combine_chunks(), chunk.keys["stage"] == OPEN
        if not (self._known or is_open.any()):
            return repeats
        long_ids = pa.concat_arrays([pa.array(self._known, pa.string()), ids.filter(is_open)])
        rows = np.flatnonzero(pc.is_in(ids, long_ids, skip_nulls=True))
        for row, source_id in zip(rows.tolist(), ids.take(rows).to_pylist(), strict=True):
            repeats.is_first[row] = source_id not in self._known
            known = self._known[source_id] = self._known.pop(source_id, _Connection())
            duration = np.nan_to_num(chunk.flows["duration"][row]) if is_open[row] else np.inf
            repeats.is_kept[row] = duration > known.duration
            known.duration = max(known.duration, float(duration))
            if not (is_open[row] or repeats.is_first[row]):
                chunk.keys["stage"][row] = CLOSED
            repeats.connections[row] = known
        for source_id in list(self._known)[:-MOST_OPEN]:
            del self._known[source_id]
        return repeats

    @staticmethod
    def share(repeats: Repeats, keys: Array, values: Array) -> None:
        """Once the first rows have their ids and windows, give them to the others."""
        for row, known in repeats.connections.items():
            if repeats.is_first[row]:
                known.id, known.values = int(keys["id"][row]), values[row].tolist()
            keys["id"][row], values[row] = known.id, known.values
