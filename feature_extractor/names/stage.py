"""Gives each record its responder's name, and caps events, whatever the source."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import DNS_QUERIES, NAME, Records
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.feature_extractor.names.caps import EventCaps
from flowgauge.feature_extractor.names.private import nameless
from flowgauge.feature_extractor.names.recent import Recent, sightings

NAME_SECONDS = 24 * 3600  # far past a usual TTL, which many clients overstay
_REVERSE_ZONES = (".in-addr.arpa", ".ip6.arpa")


class Names(Stored):
    """Remembers which name led to which address.

    A record keeps a name that it has, from TLS or HTTP. Otherwise it gets the last name that its
    originator, or else anyone, had resolved to the responder before the connection began.
    When not `enabled`, it strips DNS queries, and names from records and events, instead.
    """

    enabled: bool
    _answers: Recent
    _caps: EventCaps

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self._answers, self._caps = Recent(NAME_SECONDS), EventCaps()

    @property
    def capped(self) -> int:
        """Events that were over their cap, and left out."""
        return self._caps.capped

    def apply(self, records: Records) -> Records:
        """The records with their names. It learns from their DNS queries on the way."""
        if records.events:
            records = replace(records, events=self._caps.admit(records.events) or None)
        if not self.enabled:
            return without_names(records)
        if records.dns is None and not len(self._answers):
            return records
        keys = records.keys
        clients = _client(keys["src_high"], keys["src_low"])
        questions = sightings(keys["dst_high"], keys["dst_low"], clients, keys["ts"])
        dns = DNS_QUERIES.empty_table() if records.dns is None else records.dns
        resolved, _ = self._answers.join(*_answers(dns), questions)
        return records.with_text(NAME, pc.coalesce(records.text(NAME), resolved))


def without_names(records: Records) -> Records:
    """Less their DNS queries, and all that names a server, a person or a file."""
    events = records.events and nameless(records.events)
    return replace(records.with_text(NAME, None), dns=None, events=events or None)


def _client(high: Array, low: Array) -> Array:
    return np.asarray(high * 31 + low)


def _answers(dns: pa.Table) -> tuple[Array, pa.Array, Array]:
    """A sighting for each address in an answer, with its query's name and place."""
    # A responder may add the address to its answer to a reverse lookup, which names nobody.
    is_reverse = pc.or_(*(pc.ends_with(dns["name"], zone) for zone in _REVERSE_ZONES))
    dns = dns.filter(pc.invert(is_reverse)) if pc.any(is_reverse).as_py() else dns
    answers = dns["answers"].combine_chunks()
    asked = dns.select(["row", "ts", "src_high", "src_low", "name"])
    asked = asked.take(pc.list_parent_indices(answers))
    row, ts, *client = (column.to_numpy() for column in asked.columns[:4])
    packed = answers.flatten()
    halves = np.frombuffer(packed.buffers()[1] or b"", ">i8", 2 * len(packed), 16 * packed.offset)
    seen = sightings(halves[::2], halves[1::2], _client(*client), ts)
    return seen, asked["name"].combine_chunks(), row
