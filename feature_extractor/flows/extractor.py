"""Frames in, connection records out, for one link."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.compiled import Bytes
from flowgauge.feature_extractor.base.records import BATCH_ROWS, OPEN, Records
from flowgauge.feature_extractor.capture.frames import SECOND, Frame, Frames
from flowgauge.feature_extractor.decode.packet import SKIP_REASONS
from flowgauge.feature_extractor.flows.batches import Batches
from flowgauge.feature_extractor.flows.chunk import CHUNK_PACKETS, SHARDS, Chunk
from flowgauge.feature_extractor.flows.decoding import TICK
from flowgauge.feature_extractor.flows.interim import mark_for_showing
from flowgauge.feature_extractor.flows.stages import (
    AWAITS_THREADS,
    OUT_OF_FRAMES,
    Stages,
    run_stages,
)
from flowgauge.feature_extractor.flows.state import State
from flowgauge.feature_extractor.flows.stored import load, save
from flowgauge.feature_extractor.flows.table import MAX_FLOWS, SHARD_SLOTS
from flowgauge.feature_extractor.flows.tracker import track
from flowgauge.feature_extractor.flows.version1 import from_version1
from flowgauge.feature_extractor.windows.openings import Opening
from flowgauge.feature_extractor.windows.values import VALUES

CLOCK_STEPS = "steps back of the clock"
ONE_SIDED = "connections with one direction not captured"
_WORTH_A_WARNING = 0.1  # of connections; fewer are the odd lost packet or asymmetric route
_WORTH_THREADS = CHUNK_PACKETS // 4  # frames
_HELPERS = ThreadPoolExecutor(SHARDS - 1, "shard")


class Extractor:
    """Its output depends on the frames alone: not on how they are cut, nor on `threads`.

    With `names`, records carry TLS and HTTP server names and DNS queries. By default each shard
    gets a thread if that leaves half of the cores free. Two threads gain little or lose.
    """

    def __init__(
        self,
        max_flows: int = MAX_FLOWS,
        batch_rows: int = BATCH_ROWS,
        names: bool = True,
        threads: int | None = None,
        state: State | None = None,
    ) -> None:
        self.packets = 0
        self._state = state or State()
        self.configure(max_flows, names)
        has_cores = (os.cpu_count() or 1) >= 2 * SHARDS
        self._threads = min(threads or (SHARDS if has_cores else 1), SHARDS)
        self._batches = Batches(batch_rows)
        self._stages = _stages_of(self._state)
        self._shown_until_ns = 0

    def configure(self, max_flows: int, names: bool) -> None:
        """Change the settings, for the frames to come."""
        self._max_flows, self._names = min(max_flows, MAX_FLOWS), names
        self._state.shards["flow_limit"] = -(-self._max_flows // SHARDS)
        self._state.shards["reads_names"] = names

    def feed(self, frames: Frames) -> Iterator[Records]:
        """Yield each batch as it fills, and all that is known if the source has gone quiet."""
        self.packets += len(frames)
        if len(frames):
            self._batches.label_names = frames.label_names
        yield from self._track(frames)
        if frames.then_quiet:
            yield from self.show_open()

    def flush(self) -> Iterator[Records]:
        """Yield the batch so far, however small."""
        return self._batches.flush()

    def show_open(self) -> Iterator[Records]:
        """Flush, and yield an interim record of each connection that has news. None is ended."""
        yield from self.flush()
        now_ns = int(self._state.link["clock"]["now_ns"][0])
        ids = mark_for_showing(self._state, self._shown_until_ns)
        self._shown_until_ns = now_ns
        for records in self.restored(self.state()).finish() if len(ids) else ():
            shown = records[np.isin(records.keys["id"], ids)]
            shown.keys["stage"] = OPEN
            shown.keys["completed"] = (now_ns - self._state.link["clock"]["offset_ns"][0]) / SECOND
            yield shown

    def tick(self, seconds: float) -> Iterator[Records]:
        """Let time pass without a packet, and yield all that is complete by then."""
        index = Frame.zeros(1)
        index["time"], index["link_type"] = int(seconds * SECOND), TICK
        yield from self._track(Frames(np.empty(0, np.uint8), index))
        yield from self.flush()

    def finish(self) -> Iterator[Records]:
        """End the input, and yield every connection that is left."""
        self._state.link["ended"] = True
        yield from self.tick(0)

    def state(self) -> dict[str, Any]:
        """After a flush."""
        return {
            "max_flows": self._max_flows,
            "batch_rows": self._batches.rows,
            "names": self._names,
            "packets": self.packets,
            "label_names": self._batches.label_names,
            "shown_until_ns": self._shown_until_ns,
            "components": save(self._state),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """The reverse of `state`."""
        settings = state["max_flows"], state["batch_rows"], state["names"]
        extractor = cls(*settings, state=load(state["components"]))
        extractor.packets, extractor._shown_until_ns = state["packets"], state["shown_until_ns"]
        extractor._batches.label_names = tuple(state["label_names"])
        return extractor

    from_version1 = staticmethod(from_version1)

    @property
    def skipped(self) -> dict[str, int]:
        """Packets that are in no connection, by reason."""
        counts = zip(SKIP_REASONS, self._state.link["skipped"][0].tolist(), strict=True)
        return {reason: count for reason, count in counts if count}

    @property
    def events(self) -> dict[str, int]:
        """How often a cap was reached, or the capture fell short."""
        state = self._state
        fragments, stashes = state.link["fragments"], state.shards["stashes"]
        counts = {
            "connections ended early by a full flow table": state.shards["evicted"].sum(),
            "connections that left a full minute window early": state.windows.crowded_out,
            "datagrams given up on by a full fragment table": fragments["crowded_out"][0],
            "segments read out of order for want of a stash": stashes["overflows"].sum(),
            "DNS queries given up on by a full query table": state.queries["crowded_out"][0],
            ONE_SIDED: state.totals["one_sided_connections"][0],
            CLOCK_STEPS: state.link["clock"]["steps_back"][0],
        }
        return {event: int(count) for event, count in counts.items() if count}

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the capture as a whole."""
        totals = self._state.totals[0]
        one_sided, connections = totals["one_sided_connections"], totals["connections"]
        if one_sided <= _WORTH_A_WARNING * connections:
            return []
        return [
            f"only one direction was captured of {one_sided:,} of {connections:,} connections; "
            "they are judged by what it shows. Check the tap, the mirror port or the filter"
        ]

    @property
    def labelled_packets(self) -> int:
        """Packets with a label of their own that reached a connection."""
        return int(self._state.link["labelled_frames"][0])

    def _track(self, frames: Frames) -> Iterator[Records]:
        stages, index = self._stages, frames.index
        stages.chunk["is_for_threads"] = self._threads > 1 and len(index) >= _WORTH_THREADS
        while True:
            taken, reason = run_stages(stages, self._batches.current, frames.data, index)
            index = index[taken:]
            if reason == OUT_OF_FRAMES:
                return
            if reason == AWAITS_THREADS:
                self._track_in_threads(frames.data)
            else:
                yield self._batches.take_full()

    def _track_in_threads(self, data: Bytes) -> None:
        work, threads = (self._stages.shards, self._stages.chunk, data), self._threads
        others = [_HELPERS.submit(track, *work, first, threads) for first in range(1, threads)]
        track(*work, 0, threads)
        for other in others:
            other.result()


def _stages_of(state: State) -> Stages:
    most = SHARDS * SHARD_SLOTS  # flows that can settle in one chunk
    room = Chunk.zeros(1), Opening.zeros(most), np.empty((most, VALUES), np.int32)
    tables = state.windows.tables
    return Stages(state.link, state.shards, state.totals, state.queries, tables, *room)
