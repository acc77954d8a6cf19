"""The loop over a batch's connections and DNS queries."""

from typing import NamedTuple

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I32,
    I64,
    NONE,
    Array,
    Flag,
    Floats,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.service.detector.behaviour.ports import DNS_PORT, LOGIN, ORDINARY, administrative_bit
from flowgauge.service.detector.behaviour.tracking import spreads
from flowgauge.service.detector.behaviour.tracking.channels import add_connection, add_query
from flowgauge.service.detector.behaviour.tracking.connections import (
    SOURCES_A_MINUTE,
    read_connection,
)
from flowgauge.service.detector.behaviour.tracking.distinct import mark
from flowgauge.service.detector.behaviour.tracking.review import (
    COMMON_BITS,
    is_channel_due,
    review_channel,
    review_spread,
    service_tag,
)
from flowgauge.service.detector.behaviour.tracking.rows import (
    INBOUND,
    INTERNAL,
    OUTBOUND,
    Channel,
    Connection,
    DomainName,
    Host,
    Peer,
    Progress,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish

MOST_CANDIDATES_A_ROW = 8
_BY_DOMAIN = 1 << 24  # in a tag, above the port and protocol
_NXDOMAIN = 3
_SHORTEST_PAYLOAD = 8  # characters of subdomain
_EVERYWHERE_BITS = 70  # of a peer's bitmap: about 100 hosts
_FEW_CLIENTS = 3
_SPOOFED_SOURCES = 200  # in a minute, at one target


class Query(Struct):
    row: I32
    ts: F64
    src_high: I64
    src_low: I64
    dst_high: I64
    dst_low: I64
    dst_port: I32
    name: I32  # a position in `Batch.names`
    type: I32
    rcode: I32
    src_is_home: Flag
    dst_is_home: Flag


class Batch(NamedTuple):
    keys: Array
    features: Floats  # only `FEATURES_READ`
    src_is_home: Array
    dst_is_home: Array
    is_listed: Array  # the far end's address is on an indicator list
    name_of: Array  # each record's position in `names`, whose first is blank
    names: Array
    queries: Array
    channels_to_review: Array  # by number, whether due or not; no more than there is room for
    spreads_to_review: Array


@inner
def _host(tables: Tables, high: int, low: int, event: Connection) -> Host:
    number = claim(tables.hosts, high, low, 0, 0, 0, event.now)
    host: Host = tables.hosts.rows[number]
    host.first_seen = host.first_seen or event.start
    if not event.is_failed:
        establish(tables.hosts.lookup, number)
    return host


@inner
def _peer(tables: Tables, high: int, low: int, tag: int, event: Connection) -> Peer:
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


@inner
def _is_common(peer: Peer, connection: Connection) -> bool:
    """So many hosts use it that a channel to it would say nothing."""
    if connection.is_listed or connection.is_failed or connection.uses & LOGIN:
        return False
    is_ordinary = connection.uses & ORDINARY or connection.ends.direction != OUTBOUND
    return peer.host_bits >= (COMMON_BITS if is_ordinary else _EVERYWHERE_BITS)


@inner
def _update_channel(
    tables: Tables, by_domain: bool, peer: Peer, connection: Connection, name: DomainName
) -> bool:
    """Whether this is the channel's first connection."""
    ends, tag = connection.ends, service_tag(connection.ends) | _BY_DOMAIN * by_domain
    high, low = (0, name.domain) if by_domain else (ends.dst_high, ends.dst_low)
    number = claim(tables.channels, ends.src_high, ends.src_low, high, low, tag, connection.now)
    channel: Channel = tables.channels.rows[number]
    is_first, login, was_listed = not channel.has_connected, channel.login, channel.is_listed
    add_connection(channel, connection, name)
    channel.has_connected = True
    channel.peer_bits, channel.peer_first_seen = peer.host_bits, peer.first_seen
    if channel.calls >= 3:
        establish(tables.channels.lookup, number)
    # While an address goes by one domain, the domain's channel speaks for it.
    if by_domain or not name.domain or channel.has_mixed_names:
        is_news = channel.login != login or channel.is_listed > was_listed
        if is_news or is_channel_due(channel):
            review_channel(tables, number)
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
            spreads.add_probe(tables, connection)
        return
    spreads.add_answer(tables, connection)
    if ends.direction == OUTBOUND and ends.protocol == TCP and connection.has_handshake:
        host.named_peers += name.domain != 0
        host.nameless_peers += name.domain == 0


@inner
def _update_target(tables: Tables, peer: Peer, connection: Connection) -> None:
    """Of an answered call from one home host to another."""
    ends = connection.ends
    target = _host(tables, ends.dst_high, ends.dst_low, connection)
    target.is_resolver |= ends.port == DNS_PORT
    if not administrative_bit(ends.protocol, ends.port):
        target.is_server |= 0 < ends.port < 1024 and connection.received > 0
    elif not target.is_server and peer.host_bits <= _FEW_CLIENTS and connection.received > 0:
        spreads.add_administration(tables, connection)


@inner
def _from_home(tables: Tables, connection: Connection, name: DomainName) -> None:
    ends = connection.ends
    host = _host(tables, ends.src_high, ends.src_low, connection)
    if ends.direction == OUTBOUND:
        _update_host(host, connection)
    if name.domain:
        domain = _peer(tables, 0, name.domain, _BY_DOMAIN, connection)
        domain.answered += not connection.is_failed
        if not _is_common(domain, connection):
            _update_channel(tables, True, domain, connection, name)
        elif ends.direction == OUTBOUND:
            return
    peer = _peer(tables, ends.dst_high, ends.dst_low, service_tag(ends), connection)
    if _is_common(peer, connection):
        host.dns_servers = max(host.dns_servers, int(ends.port == DNS_PORT))
    elif _update_channel(tables, False, peer, connection, name):
        _first_call(tables, host, peer, connection, name)
    peer.answered += not connection.is_failed
    if ends.direction == INTERNAL and not connection.is_failed:
        _update_target(tables, peer, connection)


@inner
def _from_outside(tables: Tables, connection: Connection, blank: DomainName) -> None:
    """Only an answered call makes a channel, so spoofed sources cannot fill the table."""
    ends = connection.ends
    if connection.is_failed:
        spreads.add_probe(tables, connection)
    elif connection.received:
        _host(tables, ends.dst_high, ends.dst_low, connection)
        peer = _peer(tables, ends.src_high, ends.src_low, -service_tag(ends), connection)
        _update_channel(tables, False, peer, connection, blank)


@inner
def _take_record(tables: Tables, batch: Batch, progress: Progress) -> None:
    row, connection = progress.record, progress.connection
    src_is_home, dst_is_home = batch.src_is_home[row], batch.dst_is_home[row]
    if not src_is_home and not dst_is_home:
        return
    if not read_connection(batch.keys[row], batch.features, row, connection):
        return
    name = batch.names[batch.name_of[row] * src_is_home]
    connection.is_listed = batch.is_listed[row] or name.is_listed
    progress.cause, progress.now = row, connection.now
    if src_is_home:
        connection.ends.direction = INTERNAL if dst_is_home else OUTBOUND
        _from_home(tables, connection, name)
    elif not (connection.is_failed and batch.features[SOURCES_A_MINUTE, row] > _SPOOFED_SOURCES):
        connection.ends.direction = INBOUND
        _from_outside(tables, connection, name)


@inner
def _read_query(query: Query, event: Connection) -> None:
    ends = event.ends
    ends.src_high, ends.src_low = query.src_high, query.src_low
    ends.dst_high, ends.dst_low = query.dst_high, query.dst_low
    ends.port, ends.protocol, ends.direction = DNS_PORT, UDP, OUTBOUND
    event.start = event.now = query.ts
    event.is_failed, event.uses = False, ORDINARY


@inner
def _take_query(tables: Tables, query: Query, name: DomainName, progress: Progress) -> None:
    event, ends = progress.connection, progress.connection.ends
    _read_query(query, event)
    progress.cause, progress.now = NONE, query.ts
    _host(tables, ends.src_high, ends.src_low, event).queries += 1
    if query.dst_is_home:
        _host(tables, ends.dst_high, ends.dst_low, event).is_resolver = True
    else:
        high, low, tag = ends.dst_high, ends.dst_low, service_tag(ends)
        number = claim(tables.channels, ends.src_high, ends.src_low, high, low, tag, query.ts)
        add_query(tables.channels.rows[number], event, name)
        if is_channel_due(tables.channels.rows[number]):
            review_channel(tables, number)
    if not name.domain:
        return
    domain = _peer(tables, 0, name.domain, _BY_DOMAIN, event)
    is_rare = domain.host_bits < COMMON_BITS
    if is_rare and query.rcode == _NXDOMAIN and not domain.answered:
        spreads.add_failed_domain(tables, event, name)
    if name.is_listed or (is_rare and name.subdomain_length >= _SHORTEST_PAYLOAD):
        spreads.add_subdomain(tables, event, name, query.type, domain)


@inner
def _review(tables: Tables, batch: Batch, progress: Progress) -> None:
    progress.cause = NONE
    for number in batch.channels_to_review:
        review_channel(tables, number)
    for number in batch.spreads_to_review:
        review_spread(tables, number)


@kernel
def update(tables: Tables, batch: Batch) -> bool:
    """Go on from where `tables.progress` stands. False if the candidates filled up first."""
    progress: Progress = tables.progress[0]
    while progress.candidates + MOST_CANDIDATES_A_ROW <= len(tables.candidates):
        at = progress.query
        if at < len(batch.queries) and batch.queries[at].row <= progress.record:
            if batch.queries[at].src_is_home:
                _take_query(
                    tables, batch.queries[at], batch.names[batch.queries[at].name], progress
                )
            progress.query += 1
        elif progress.record < len(batch.keys):
            _take_record(tables, batch, progress)
            progress.record += 1
        else:
            _review(tables, batch, progress)
            return True
    return False
