"""Finds the rows of a call's home host and of its peer."""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.service.detector.behaviour.ports import LOGIN, ORDINARY
from flowgauge.service.detector.behaviour.tracking.distinct import add_distinct
from flowgauge.service.detector.behaviour.tracking.machines import machine_at
from flowgauge.service.detector.behaviour.tracking.rows import (
    ANSWERED,
    COMMON_BITS,
    ESTABLISHED_S,
    INBOUND,
    OUTBOUND,
    PEER_WORDS,
    Connection,
    Ends,
    Host,
    Peer,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish, search

_EVERYWHERE_BITS = 70  # of a peer's bitmap: about 100 hosts
_FEWEST_COMMON_BITS = 8  # in a small network


@inner
def host_at(tables: Tables, high: int, low: int, call: Connection) -> Host:
    """Of the machine with this key. It is established once a call has not failed."""
    number = claim(tables.hosts, high, low, 0, 0, 0, call.now)
    host: Host = tables.hosts.rows[number]
    host.first_seen = min(host.first_seen or call.start, call.now)
    if not call.is_failed:
        establish(tables.hosts.lookup, number)
    return host


@inner
def own_host(tables: Tables, call: Connection) -> Host:
    """The source, or for an inbound call the target. It fills in the call's machine."""
    ends, is_inbound = call.ends, call.ends.direction == INBOUND
    high, low = (ends.dst_high, ends.dst_low) if is_inbound else (ends.src_high, ends.src_low)
    call.machine_high, call.machine_low = machine_at(tables, high, low)
    return host_at(tables, call.machine_high, call.machine_low, call)


@inner
def target_host(tables: Tables, call: Connection) -> Host:
    """Of a call from one home host to another."""
    high, low = machine_at(tables, call.ends.dst_high, call.ends.dst_low)
    return host_at(tables, high, low, call)


@inner
def count_user(peer: Peer, high: int, low: int, now: float) -> None:
    """A user counts for one to two weeks after its last call."""
    if abs(now - peer.week_start) > ESTABLISHED_S:
        if peer.week_start:
            for word in range(PEER_WORDS):
                peer.hosts[word], peer.week_hosts[word] = peer.week_hosts[word], 0
            peer.host_bits, peer.week_bits = peer.week_bits, 0
        peer.week_start = now
    if add_distinct(peer.week_hosts, high, low):
        peer.week_bits += 1
        peer.host_bits += add_distinct(peer.hosts, high, low)


@inner
def peer_at(tables: Tables, high: int, low: int, tag: int, call: Connection) -> Peer:
    """It counts the call's machine among those that use it."""
    number = claim(tables.peers, high, low, 0, 0, tag, call.now)
    peer: Peer = tables.peers.rows[number]
    if peer.answered:
        establish(tables.peers.lookup, number)
    peer.first_seen = min(peer.first_seen or call.start, call.now)
    count_user(peer, call.machine_high, call.machine_low, call.now)
    return peer


@inner
def was_looked_up(tables: Tables, ends: Ends) -> bool:
    """Whether a DNS answer to any host gave the responder's address."""
    return search(tables.peers.lookup, ends.dst_high, ends.dst_low, 0, 0, ANSWERED) != 0


@inner
def is_common(tables: Tables, peer: Peer, call: Connection) -> bool:
    """So many hosts use it that an ordinary call to it is not worth a row for each."""
    if call.is_listed or call.is_failed or call.is_notable or call.uses & LOGIN:
        return False
    is_ordinary = call.uses & ORDINARY or call.ends.direction != OUTBOUND
    a_quarter: int = tables.hosts.lookup.header[0].established // 4
    ordinary_bits = min(max(a_quarter, _FEWEST_COMMON_BITS), COMMON_BITS)
    return peer.host_bits >= (ordinary_bits if is_ordinary else _EVERYWHERE_BITS)
