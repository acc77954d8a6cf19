"""Frames in, connection records out, for one link."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.event_table import SHOWN_BY_PACKETS
from flowgauge.feature_extractor.base.records import BATCH_ROWS, OPEN, Records
from flowgauge.feature_extractor.capture.frames import SECOND, Frame, Frames
from flowgauge.feature_extractor.decode.packet import SKIP_REASONS
from flowgauge.feature_extractor.flows.batches import Batches
from flowgauge.feature_extractor.flows.chunk import Chunk
from flowgauge.feature_extractor.flows.decoding import TICK
from flowgauge.feature_extractor.flows.interim import mark_for_showing
from flowgauge.feature_extractor.flows.stages import (
    BATCH_IS_FULL,
    OUT_OF_FRAMES,
    Stages,
    run_stages,
)
from flowgauge.feature_extractor.flows.state import State
from flowgauge.feature_extractor.flows.stored import load, save
from flowgauge.feature_extractor.flows.table import MAX_FLOWS, SLOTS
from flowgauge.feature_extractor.flows.version1 import from_version1
from flowgauge.feature_extractor.flows.version2 import from_version2
from flowgauge.feature_extractor.protocols.state import shortfalls
from flowgauge.feature_extractor.windows.values import VALUES

CLOCK_STEPS = "steps back of the clock"
ONE_SIDED = "connections with one direction not captured"
_WORTH_A_WARNING = 0.1  # of connections; fewer are the odd lost packet or asymmetric route


class Extractor:
    """Its output depends on the frames alone, not on how they are cut.

    With `names`, records carry server names, DNS queries and events.
    """

    def __init__(
        self,
        max_flows: int = MAX_FLOWS,
        batch_rows: int = BATCH_ROWS,
        names: bool = True,
        state: State | None = None,
    ) -> None:
        self.packets = 0
        self._state = state or State()
        self.configure(max_flows, names)
        self._batches = Batches(batch_rows, self._state.parsers)
        self._stages = _stages_of(self._state)
        self._shown_until_ns = 0

    @property
    def shows(self) -> list[str]:
        """The kinds of event that it can give. Without names it parses no payload."""
        return SHOWN_BY_PACKETS if self._names else []

    def configure(self, max_flows: int, names: bool) -> None:
        """Change the settings, for the frames to come."""
        self._max_flows, self._names = min(max_flows, MAX_FLOWS), names
        self._state.tracker["flow_limit"] = self._max_flows
        self._state.tracker["reads_names"] = names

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
    from_version2 = staticmethod(from_version2)

    @property
    def skipped(self) -> dict[str, int]:
        """Packets that are in no connection, by reason."""
        counts = zip(SKIP_REASONS, self._state.link["skipped"][0].tolist(), strict=True)
        return {reason: count for reason, count in counts if count}

    @property
    def events(self) -> dict[str, int]:
        """How often a cap was reached, or the capture fell short."""
        state = self._state
        fragments, stashes = state.link["fragments"], state.tracker["stashes"]
        counts = {
            "connections ended early by a full flow table": state.tracker["evicted"][0],
            "connections that left a full minute window early": state.windows.crowded_out,
            "datagrams given up on by a full fragment table": fragments["crowded_out"][0],
            "segments read out of order for want of a stash": stashes["overflows"][0],
            "DNS queries given up on by a full query table": state.queries["crowded_out"][0],
            **shortfalls(state.parsers[0]),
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
        stages, batches, index = self._stages, self._batches, frames.index
        tracker, reassembled = stages.tracker[0], stages.chunk["reassembled"][0]
        while True:
            taken, reason = run_stages(stages, batches.current, frames.data, index)
            index = index[taken:]
            batches.parse(tracker["segments"][: tracker["segment_count"]], frames.data, reassembled)
            tracker["segment_count"] = 0
            if reason == BATCH_IS_FULL:
                yield batches.take_full()
                continue
            if batches.has_enough_events:
                yield from batches.flush()
            if reason == OUT_OF_FRAMES:
                return


def _stages_of(state: State) -> Stages:
    room = Chunk.zeros(1), np.empty((SLOTS, VALUES), np.int32)
    return Stages(state.link, state.tracker, state.queries, state.windows.tables, *room)
