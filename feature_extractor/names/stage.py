"""Gives each record its responder's name, whatever the source."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import DNS_QUERIES, NAME, Records
from flowgauge.feature_extractor.names.private import nameless
from flowgauge.feature_extractor.names.recent import Recent, sightings

NAME_SECONDS = 24 * 3600  # far past a usual TTL, which many clients overstay


class Names:
    """Remembers which name led to which address.

    A record keeps a name that it has, from TLS or HTTP. Otherwise it gets the last name that its
    originator, or else anyone, had resolved to the responder before the connection began.
    When not `enabled`, it strips DNS queries, and names from records and events, instead.
    """

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self._answers = Recent(NAME_SECONDS)

    def apply(self, records: Records) -> Records:
        """The records with their names. It learns from their DNS queries on the way."""
        if not self.enabled:
            events = records.events and nameless(records.events)
            return replace(records.with_text(NAME, None), dns=None, events=events or None)
        if records.dns is None and not len(self._answers):
            return records
        keys = records.keys
        clients = _client(keys["src_high"], keys["src_low"])
        questions = sightings(keys["dst_high"], keys["dst_low"], clients, keys["ts"])
        dns = DNS_QUERIES.empty_table() if records.dns is None else records.dns
        resolved, _ = self._answers.join(*_answers(dns), questions)
        return records.with_text(NAME, pc.coalesce(records.text(NAME), resolved))

    def state(self) -> dict[str, Any]:
        """The answers that it remembers."""
        return {"enabled": self.enabled, "answers": self._answers.state()}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """From a `state`."""
        names = cls(state["enabled"])
        names._answers = Recent.restored(state["answers"])
        return names


def _client(high: Array, low: Array) -> Array:
    return np.asarray(high * 31 + low)


def _answers(dns: pa.Table) -> tuple[Array, pa.Array, Array]:
    """A sighting for each address in an answer, with its query's name and place."""
    answers = dns["answers"].combine_chunks()
    asked = dns.select(["row", "ts", "src_high", "src_low", "name"])
    asked = asked.take(pc.list_parent_indices(answers))
    row, ts, *client = (column.to_numpy() for column in asked.columns[:4])
    packed = answers.flatten()
    halves = np.frombuffer(packed.buffers()[1] or b"", ">i8", 2 * len(packed), 16 * packed.offset)
    seen = sightings(halves[::2], halves[1::2], _client(*client), ts)
    return seen, asked["name"].combine_chunks(), row
