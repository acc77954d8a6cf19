"""Finds the rows of an event's home host and of its peer."""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.service.detector.behaviour.tracking.distinct import mark
from flowgauge.service.detector.behaviour.tracking.rows import (
    INBOUND,
    Connection,
    Host,
    Peer,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish

BY_DOMAIN = 1 << 24  # in a tag, above the port and protocol


@inner
def host_at(tables: Tables, high: int, low: int, event: Connection) -> Host:
    """It is made if it is new, and established once a call has not failed."""
    number = claim(tables.hosts, high, low, 0, 0, 0, event.now)
    host: Host = tables.hosts.rows[number]
    host.first_seen = host.first_seen or event.start
    if not event.is_failed:
        establish(tables.hosts.lookup, number)
    return host


@inner
def peer_at(tables: Tables, high: int, low: int, tag: int, event: Connection) -> Peer:
    """It counts the event's home host among those that use it."""
    number, ends = claim(tables.peers, high, low, 0, 0, tag, event.now), event.ends
    peer: Peer = tables.peers.rows[number]
    if peer.answered:
        establish(tables.peers.lookup, number)
    peer.first_seen = peer.first_seen or event.start
    if ends.direction == INBOUND:
        peer.host_bits += mark(peer.hosts, ends.dst_high, ends.dst_low)
    else:
        peer.host_bits += mark(peer.hosts, ends.src_high, ends.src_low)
    return peer
