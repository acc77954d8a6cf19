"""What the readers of all kinds of input have in common."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.labels.labeller import Labeller
from flowgauge.feature_extractor.reading.inputs import Inputs, Link
from flowgauge.feature_extractor.reading.summary import (
    ReadingSummary,
)
from flowgauge.feature_extractor.sources.pacing import Pacer
from flowgauge.feature_extractor.text.source import Source

QUIET_SECONDS = 1  # of a live pipe, before what has come is given


@dataclass
class Reader:
    """A subclass turns a link into records, and adds to the summary on the way."""

    inputs: Inputs
    summary: ReadingSummary
    labeller: Labeller
    pacer: Pacer | None
    names: bool
    live: bool

    def _is_live(self, link: Link) -> bool:
        return self.live and isinstance(last := link.inputs[-1], Source) and last.is_pipe

    def _paced(self, batches: Iterable[Records]) -> Iterator[Records]:
        for records in batches:
            yield from self.pacer.records([records]) if self.pacer and len(records) else [records]
