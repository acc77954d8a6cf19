"""Who sends a live feed, and to which sensor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from flowgauge.service.state.messages.traffic import Counts, Live


class Sender(NamedTuple):
    """What every message of a live feed says."""

    sensor: str
    who: str
    home: Sequence[str] = ()

    def message(self, run: str, sequence: int, counts: Counts, **content: Any) -> Live:
        content |= {"sensor": self.sensor, "who": self.who, "home": list(self.home)}
        return Live(run=run, sequence=sequence, counts=counts, **content)
