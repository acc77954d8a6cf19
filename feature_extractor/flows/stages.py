"""Takes frames through the three stages, a chunk at a time.

It is one kernel because a chunk is small enough to stay in the processor's cache, and a return to
Python after each would have to wait for the interpreter's lock.
"""

from typing import NamedTuple

from flowgauge.feature_extractor.base.compiled import Array, Bytes, inner, kernel
from flowgauge.feature_extractor.flows.assembly import (
    Batch,
    give_windows,
    merge_openings,
    write_records,
)
from flowgauge.feature_extractor.flows.chunk import Chunk
from flowgauge.feature_extractor.flows.decoding import decode_frames
from flowgauge.feature_extractor.flows.queries import read_queries
from flowgauge.feature_extractor.flows.tracker import track_shard
from flowgauge.feature_extractor.windows.stage import WindowTables, answer

# Why `run_stages` returned.
OUT_OF_FRAMES, BATCH_IS_FULL, AWAITS_THREADS = range(3)


class Stages(NamedTuple):
    """The arrays of a `State`, and room for what passes from one stage to the next."""

    link: Array
    shards: Array
    totals: Array
    queries: Array
    windows: WindowTables
    chunk: Array
    openings: Array
    window_values: Array


@inner
def _assemble(stages: Stages, batch: Batch, data: Bytes) -> None:
    if stages.shards[0].reads_names:
        read_queries(stages.queries[0], batch.lookups[0], stages.chunk[0], data)
    settled = merge_openings(stages.shards, stages.totals[0], stages.openings)
    answer(stages.windows, stages.openings[:settled], stages.window_values)
    give_windows(stages.shards, stages.totals[0], stages.window_values[:settled])


@kernel
def run_stages(stages: Stages, batch: Batch, data: Bytes, frames: Array) -> tuple[int, int]:
    """Returns how many frames it took, and why no more. Call it again until it is out of them."""
    chunk: Chunk = stages.chunk[0]
    taken = 0
    while True:
        if chunk.awaits_assembly:
            _assemble(stages, batch, data)
            chunk.awaits_assembly = False
        if write_records(stages.shards, stages.totals[0], batch):
            return taken, BATCH_IS_FULL
        if taken == len(frames):
            return taken, OUT_OF_FRAMES
        taken += decode_frames(stages.link[0], chunk, data, frames[taken:])
        chunk.awaits_assembly = True
        if chunk.is_for_threads:
            return taken, AWAITS_THREADS
        for number in range(len(stages.shards)):
            track_shard(stages.shards[number], chunk, number, data)
