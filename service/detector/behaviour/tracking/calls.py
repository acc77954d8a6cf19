"""Which channels and counts a connection goes on."""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.service.detector.behaviour.ports import DNS_PORT, LOGIN, ORDINARY, administrative_bit
from flowgauge.service.detector.behaviour.tracking import fanouts
from flowgauge.service.detector.behaviour.tracking.channels import add_connection
from flowgauge.service.detector.behaviour.tracking.ends import BY_DOMAIN, host_at, peer_at
from flowgauge.service.detector.behaviour.tracking.queries import was_looked_up
from flowgauge.service.detector.behaviour.tracking.review import (
    COMMON_BITS,
    is_channel_due,
    put_up_for_review,
    service_tag,
)
from flowgauge.service.detector.behaviour.tracking.rows import (
    INTERNAL,
    OUTBOUND,
    Channel,
    Connection,
    DomainName,
    Host,
    Peer,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish

_EVERYWHERE_BITS = 70  # of a peer's bitmap: about 100 hosts
_FEWEST_COMMON_BITS = 8  # in a small network
_FEW_CLIENTS = 3


@inner
def _is_common(tables: Tables, peer: Peer, connection: Connection) -> bool:
    """So many hosts use it that a channel to it would say nothing."""
    if connection.is_listed or connection.is_failed or connection.uses & LOGIN:
        return False
    is_ordinary = connection.uses & ORDINARY or connection.ends.direction != OUTBOUND
    a_quarter: int = tables.hosts.lookup.header[0].established // 4
    ordinary_bits = min(max(a_quarter, _FEWEST_COMMON_BITS), COMMON_BITS)
    return peer.host_bits >= (ordinary_bits if is_ordinary else _EVERYWHERE_BITS)


@inner
def _update_channel(
    tables: Tables, by_domain: bool, is_reviewed: bool, peer: Peer, name: DomainName
) -> bool:
    """Whether this is the channel's first connection."""
    connection: Connection = tables.progress[0].connection
    ends, tag = connection.ends, service_tag(connection.ends) | BY_DOMAIN * by_domain
    high, low = (0, name.domain) if by_domain else (ends.dst_high, ends.dst_low)
    number = claim(tables.channels, ends.src_high, ends.src_low, high, low, tag, connection.now)
    channel: Channel = tables.channels.rows[number]
    is_first, login, was_listed = not channel.has_connected, channel.login, channel.is_listed
    add_connection(channel, connection, name)
    channel.has_connected = True
    channel.peer_bits, channel.peer_first_seen = peer.host_bits, peer.first_seen
    if channel.calls >= 3:
        establish(tables.channels.lookup, number)
    channel.is_peer_named = by_domain or peer.domain != 0
    if is_reviewed or channel.has_mixed_names:
        is_news = channel.login != login or channel.is_listed > was_listed
        if is_news or is_channel_due(tables, channel):
            put_up_for_review(tables.progress[0], number)
    return is_first


@inner
def _update_host(host: Host, connection: Connection) -> None:
    host.sent += connection.sent * (not connection.is_open and not connection.is_failed)
    if connection.ends.dst_low != host.last_peer and connection.ends.protocol == TCP:
        host.last_peer = connection.ends.dst_low
        host.failure_rate += (connection.is_failed - host.failure_rate) / 8


@inner
def _first_call(
    tables: Tables, host: Host, peer: Peer, connection: Connection, name: DomainName
) -> None:
    """What a home host's first call to an address and port adds to the picture of that host."""
    ends = connection.ends
    host.dns_servers += ends.port == DNS_PORT and not connection.is_failed
    if connection.is_failed:
        # A peer that has a name, or that used to answer, was not found by trying addresses.
        if not peer.answered and not (name.domain and ends.direction == OUTBOUND):
            fanouts.add_probe(tables, connection)
        return
    fanouts.add_answer(tables, connection)
    if ends.direction == OUTBOUND and ends.protocol == TCP and connection.has_handshake:
        host.named_peers += name.domain != 0
        host.nameless_peers += name.domain == 0
        host.looked_up_peers += connection.was_looked_up


@inner
def _update_target(tables: Tables, peer: Peer, connection: Connection) -> None:
    """Of an answered call from one home host to another."""
    ends = connection.ends
    target = host_at(tables, ends.dst_high, ends.dst_low, connection)
    target.is_resolver |= ends.port == DNS_PORT
    if not administrative_bit(ends.protocol, ends.port):
        target.is_server |= 0 < ends.port < 1024 and connection.received > 0
    elif not target.is_server and peer.host_bits <= _FEW_CLIENTS and connection.received > 0:
        fanouts.add_administration(tables, connection)


@inner
def from_home(tables: Tables, connection: Connection, name: DomainName) -> None:
    """A home host's call goes on the channel of its peer's domain, or else of its address."""
    ends = connection.ends
    host = host_at(tables, ends.src_high, ends.src_low, connection)
    if ends.direction == OUTBOUND:
        _update_host(host, connection)
    connection.was_looked_up = host.queries > 0 and was_looked_up(tables, ends)
    is_named, is_first = name.domain != 0 and ends.port != DNS_PORT, False
    if is_named:
        domain = peer_at(tables, 0, name.domain, BY_DOMAIN, connection)
        domain.answered += not connection.is_failed
        if not _is_common(tables, domain, connection):
            is_first = _update_channel(tables, True, True, domain, name)
        elif ends.direction == OUTBOUND:
            if connection.was_looked_up or not host.queries:
                return
            is_named = False  # anyone can write a well-known name in a Host header
    peer = peer_at(tables, ends.dst_high, ends.dst_low, service_tag(ends), connection)
    if is_named:
        peer.has_many_domains |= peer.domain != 0 and peer.domain != name.domain
        peer.domain = name.domain
    # While an address goes by one domain, it needs no channel beside the domain's.
    is_covered = is_named and not peer.has_many_domains and ends.direction == OUTBOUND
    if _is_common(tables, peer, connection):
        host.dns_servers = max(host.dns_servers, int(ends.port == DNS_PORT))
    elif not is_covered:
        is_first = _update_channel(tables, False, not is_named, peer, name)
    if is_first:
        _first_call(tables, host, peer, connection, name)
    peer.answered += not connection.is_failed
    if ends.direction == INTERNAL and not connection.is_failed:
        _update_target(tables, peer, connection)


@inner
def from_outside(tables: Tables, connection: Connection, blank: DomainName) -> None:
    """Only an answered call makes a channel, so spoofed sources cannot fill the table."""
    ends = connection.ends
    if connection.is_failed:
        fanouts.add_probe(tables, connection)
    elif connection.received:
        host_at(tables, ends.dst_high, ends.dst_low, connection)
        peer = peer_at(tables, ends.src_high, ends.src_low, -service_tag(ends), connection)
        _update_channel(tables, False, True, peer, blank)
