"""Takes frames through the three stages, a chunk at a time.

It is one kernel because a chunk is small enough to stay in the processor's cache, and a return to
Python after each would have to wait for the interpreter's lock.
"""

from typing import NamedTuple

from flowgauge.feature_extractor.base.compiled import Array, Bytes, kernel
from flowgauge.feature_extractor.flows.assembly import Batch, give_windows, write_records
from flowgauge.feature_extractor.flows.decoding import decode_frames
from flowgauge.feature_extractor.flows.queries import read_queries
from flowgauge.feature_extractor.flows.tracker import SEGMENTS_AT_ONCE
from flowgauge.feature_extractor.flows.tracking import track
from flowgauge.feature_extractor.windows.stage import WindowTables, answer

# Why `run_stages` returned.
OUT_OF_FRAMES, BATCH_IS_FULL, SEGMENTS_WAIT = range(3)


class Stages(NamedTuple):
    """The arrays of a `State`, and room for what passes from one stage to the next."""

    link: Array
    tracker: Array
    queries: Array
    windows: WindowTables
    chunk: Array
    window_values: Array


@kernel
def run_stages(stages: Stages, batch: Batch, data: Bytes, frames: Array) -> tuple[int, int]:
    """Returns how many frames it took, and why no more. Take the segments, and call it again."""
    tracker, chunk, taken = stages.tracker[0], stages.chunk[0], 0
    while True:
        if write_records(tracker, batch):
            return taken, BATCH_IS_FULL
        if taken == len(frames):
            return taken, OUT_OF_FRAMES
        # The next chunk would overwrite the payloads that came in fragments.
        if tracker.segment_count >= (1 if chunk.reassembled_bytes else SEGMENTS_AT_ONCE):
            return taken, SEGMENTS_WAIT
        taken += decode_frames(stages.link[0], chunk, data, frames[taken:])
        track(tracker, chunk, data)
        if tracker.reads_names:
            read_queries(stages.queries[0], batch.lookups[0], chunk, data)
        answer(stages.windows, tracker.openings[: tracker.opening_count], stages.window_values)
        give_windows(tracker, stages.window_values)
