"""Reads captures."""

import time
from collections.abc import Iterator
from dataclasses import replace

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.threads import ahead
from flowgauge.feature_extractor.capture.frames import Frames
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.names.caps import CAPPED
from flowgauge.feature_extractor.names.stage import Names
from flowgauge.feature_extractor.reading.inputs import Link
from flowgauge.feature_extractor.reading.reader import QUIET_SECONDS, Reader
from flowgauge.feature_extractor.reading.summary import (
    added,
)
from flowgauge.feature_extractor.sources.merging import merged_frames


class CaptureReader(Reader):
    """Puts a link's packets through the flow tracker, and names the responders."""

    labelled_packets = 0

    def frames(self, link: Link) -> Iterator[tuple[Frames, float | None]]:
        """The packets with their labels, each batch with the time of any tick that follows it."""
        inputs, quiet = self.inputs, QUIET_SECONDS if self._is_live(link) else None
        merged = merged_frames(link.files, inputs.opened, inputs.report_progress, quiet)
        for frames in ahead(merged) if inputs.are_files else merged:
            self.summary.packets += len(frames)
            marked = self.labeller.mark(frames) if len(frames) else frames  # none, in a silence
            yield from self.pacer.frames(marked) if self.pacer else [(marked, None)]

    def records(self, link: Link) -> Iterator[Records]:
        """In order of completion."""
        extractor, names = Extractor(names=self.names), Names(self.names)
        before = replace(self.summary)
        self.summary.add_shown(extractor.shows)
        for extracted in self._extracted(link, extractor):
            records = names.apply(extracted)
            self.summary.skipped_packets = added(before.skipped_packets, extractor.skipped)
            self.summary.events = added(before.events, extractor.events | {CAPPED: names.capped})
            yield records
        self.labelled_packets += extractor.labelled_packets
        self.summary.warnings += extractor.warnings

    def _extracted(self, link: Link, extractor: Extractor) -> Iterator[Records]:
        is_live, flushed = self._is_live(link), time.monotonic()
        for frames, tick in self.frames(link):
            yield from extractor.feed(frames)
            if self.pacer:
                yield Records.concat(list(extractor.tick(tick) if tick else extractor.flush()))
            elif is_live and time.monotonic() > flushed + QUIET_SECONDS:
                flushed = time.monotonic()  # a pipe that trickles never fills a batch
                yield from extractor.flush()
        yield from extractor.finish()
        yield Records.blank(0)
