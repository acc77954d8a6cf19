"""Frames in, connection records out, for one link."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.hashing import rekey
from flowgauge.feature_extractor.base.records import BATCH_ROWS, Key, Records
from flowgauge.feature_extractor.base.schema import FEATURES
from flowgauge.feature_extractor.capture.frames import SECOND, Frame, Frames
from flowgauge.feature_extractor.decode.packet import SKIP_REASONS
from flowgauge.feature_extractor.flows.state import Link
from flowgauge.feature_extractor.flows.table import MAX_FLOWS
from flowgauge.feature_extractor.flows.tracker import TICK, track

CLOCK_STEPS = "steps back of the clock"
_PAGE_WORDS = 512


class Extractor:
    """Its output depends on the frames alone, not on how they are cut into batches."""

    def __init__(self, max_flows: int = MAX_FLOWS, batch_rows: int = BATCH_ROWS) -> None:
        self.packets = 0
        self._state = Link.zeros(1)
        self._link = Link.within(self._state)
        self._link.flow_limit = min(max_flows, MAX_FLOWS)
        rekey(self._link.table.hash_key)
        rekey(self._link.windows.tallies.hash_key)
        self._batch_rows = batch_rows
        self._label_names: tuple[str, ...] = ("",)
        self._begin_batch()

    def feed(self, frames: Frames) -> Iterator[Records]:
        """Yields each batch as it fills."""
        self.packets += len(frames)
        self._label_names = frames.label_names
        return self._track(frames)

    def flush(self) -> Iterator[Records]:
        """Yield the batch so far, however small."""
        if self._link.written:
            yield self._end_batch()

    def tick(self, seconds: float) -> Iterator[Records]:
        """Let time pass without a packet, and yield all that is complete by then."""
        return self._tick(int(seconds * SECOND))

    def finish(self) -> Iterator[Records]:
        """End the input, and yield every connection that is left."""
        self._link.ended = True
        yield from self._tick(0)

    def state(self) -> dict[str, Any]:
        """After a flush. Its tables are mostly empty, so only the pages in use are kept."""
        self._erase_spent_fragments()
        pages, rest = self._pages()
        used = np.flatnonzero(pages.any(axis=1))
        return {
            "batch_rows": self._batch_rows,
            "packets": self.packets,
            "label_names": self._label_names,
            "numbers": used,
            "pages": pages[used],
            "rest": rest,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        extractor = cls(batch_rows=state["batch_rows"])
        extractor.packets, extractor._label_names = state["packets"], tuple(state["label_names"])
        pages, rest = extractor._pages()
        pages[state["numbers"]], rest[:] = state["pages"], state["rest"]
        return extractor

    @property
    def skipped(self) -> dict[str, int]:
        """Packets that are in no connection, by reason."""
        counts = zip(SKIP_REASONS, self._link.skipped, strict=True)
        return {reason: int(count) for reason, count in counts if count}

    @property
    def events(self) -> dict[str, int]:
        """How often a cap was reached or the clock misbehaved."""
        link = self._link
        counts = {
            "connections ended early by a full flow table": link.evicted,
            "connections that left a full minute window early": link.windows.crowded_out,
            "datagrams given up on by a full fragment table": link.fragments.crowded_out,
            "segments read out of order for want of a stash": link.stashes.overflows,
            CLOCK_STEPS: link.clock.steps_back,
        }
        return {event: int(count) for event, count in counts.items() if count}

    @property
    def labelled_packets(self) -> int:
        """Packets with a label of their own that reached a connection."""
        return int(self._link.labelled_frames)

    def _pages(self) -> tuple[Array, Array]:
        words = self._state.view(np.int64)
        whole = len(words) - len(words) % _PAGE_WORDS
        return words[:whole].reshape(-1, _PAGE_WORDS), words[whole:]

    def _erase_spent_fragments(self) -> None:
        fragments = self._state["fragments"][0]
        is_spent = fragments["datagrams"]["released"]
        fragments["data"].reshape(len(is_spent), -1)[is_spent] = 0

    def _tick(self, time: int) -> Iterator[Records]:
        index = Frame.zeros(1)
        index["time"], index["link_type"] = time, TICK
        yield from self._track(Frames(np.empty(0, np.uint8), index))
        yield from self.flush()

    def _track(self, frames: Frames) -> Iterator[Records]:
        index = frames.index
        while len(index := index[track(self._state, frames.data, index, *self._batch) :]):
            yield self._end_batch()

    def _begin_batch(self) -> None:
        self._batch = Key.zeros(self._batch_rows), np.empty((len(FEATURES), self._batch_rows))
        self._link.written = 0

    def _end_batch(self) -> Records:
        records = Records(*self._batch, self._label_names)[: self._link.written]
        self._begin_batch()
        return records
