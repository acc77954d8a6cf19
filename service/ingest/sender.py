"""Who sends a live feed, and to which sensor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from flowgauge.feature_extractor.names.stage import without_names
from flowgauge.service.state.counts import Counts
from flowgauge.service.state.messages.traffic import Live


class Sender(NamedTuple):
    """What every message of a live feed says. Without `names`, none has a name or a query."""

    sensor: str
    who: str
    home: Sequence[str] = ()
    names: bool = True

    def message(self, run: str, sequence: int, counts: Counts, **content: Any) -> Live:
        """`content` has the message's other fields."""
        content |= {"sensor": self.sensor, "who": self.who, "home": list(self.home)}
        message = Live(run=run, sequence=sequence, counts=counts, **content)
        if not self.names:
            message.records = without_names(message.records)
            message.rows = None if message.rows is None else message.rows.without_names()
        return message
