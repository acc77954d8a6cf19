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
    put_up_for_review,
    review_due,
    service_tag,
)
from flowgauge.service.detector.behaviour.tracking.rows import (
    INBOUND,
    INTERNAL,
    MOST_DUE,
    OUTBOUND,
    Channel,
    Connection,
    DomainName,
    Ends,
    Host,
    Peer,
    Progress,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish, search

_BY_DOMAIN = 1 << 24  # in a tag, above the port and protocol
_ANSWERED = 1 << 25  # the tag of an address that a DNS answer gave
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
    answers_start: I32  # in `Batch.answers`
    answers_end: I32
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
    answers: Array  # addresses, each a row of two halves
    to_review: Array  # channels, and spreads negated, whether they are due or not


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
    tables: Tables, by_domain: bool, is_reviewed: bool, peer: Peer, name: DomainName
) -> bool:
    """Whether this is the channel's first connection."""
    connection: Connection = tables.progress[0].connection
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
    channel.is_peer_named = by_domain or peer.domain != 0
    if is_reviewed or channel.has_mixed_names:
        is_news = channel.login != login or channel.is_listed > was_listed
        if is_news or is_channel_due(channel):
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
            spreads.add_probe(tables, connection)
        return
    spreads.add_answer(tables, connection)
    if ends.direction == OUTBOUND and ends.protocol == TCP and connection.has_handshake:
        host.named_peers += name.domain != 0
        host.nameless_peers += name.domain == 0
        host.looked_up_peers += connection.was_looked_up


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
def _was_looked_up(tables: Tables, ends: Ends) -> bool:
    return search(tables.peers.lookup, ends.dst_high, ends.dst_low, 0, 0, _ANSWERED) != 0


@inner
def _note_answers(tables: Tables, query: Query, answers: Array) -> None:
    for at in range(query.answers_start, query.answers_end):
        number = claim(tables.peers, answers[at, 0], answers[at, 1], 0, 0, _ANSWERED, query.ts)
        establish(tables.peers.lookup, number)


@inner
def _from_home(tables: Tables, connection: Connection, name: DomainName) -> None:
    ends = connection.ends
    host = _host(tables, ends.src_high, ends.src_low, connection)
    if ends.direction == OUTBOUND:
        _update_host(host, connection)
    connection.was_looked_up = host.queries > 0 and _was_looked_up(tables, ends)
    is_named, is_first = name.domain != 0 and ends.port != DNS_PORT, False
    if is_named:
        domain = _peer(tables, 0, name.domain, _BY_DOMAIN, connection)
        domain.answered += not connection.is_failed
        if not _is_common(domain, connection):
            is_first = _update_channel(tables, True, True, domain, name)
        elif ends.direction == OUTBOUND:
            if connection.was_looked_up or not host.queries:
                return
            is_named = False  # anyone can write a well-known name in a Host header
    peer = _peer(tables, ends.dst_high, ends.dst_low, service_tag(ends), connection)
    if is_named:
        peer.has_many_domains |= peer.domain != 0 and peer.domain != name.domain
        peer.domain = name.domain
    # While an address goes by one domain, the domain's channel speaks for it.
    is_spoken_for = is_named and not peer.has_many_domains and ends.direction == OUTBOUND
    if _is_common(peer, connection):
        host.dns_servers = max(host.dns_servers, int(ends.port == DNS_PORT))
    elif not is_spoken_for:
        is_first = _update_channel(tables, False, not is_named, peer, name)
    if is_first:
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
        _update_channel(tables, False, True, peer, blank)


@inner
def _read_record(batch: Batch, progress: Progress) -> bool:
    """False if it is nothing to track."""
    row, connection = progress.row, progress.connection
    src_is_home, dst_is_home = batch.src_is_home[row], batch.dst_is_home[row]
    if not src_is_home and not dst_is_home:
        return False
    if not read_connection(batch.keys[row], batch.features, row, connection):
        return False
    connection.ends.direction = (INTERNAL if dst_is_home else OUTBOUND) if src_is_home else INBOUND
    connection.is_listed = batch.is_listed[row] or batch.names[batch.name_of[row]].is_listed
    progress.cause, progress.now = row, connection.now
    is_spoofed = connection.is_failed and batch.features[SOURCES_A_MINUTE, row] > _SPOOFED_SOURCES
    return bool(src_is_home or not is_spoofed)


@inner
def _read_query(query: Query, event: Connection) -> None:
    ends = event.ends
    ends.src_high, ends.src_low = query.src_high, query.src_low
    ends.dst_high, ends.dst_low = query.dst_high, query.dst_low
    ends.port, ends.protocol, ends.direction = DNS_PORT, UDP, OUTBOUND
    event.start = event.now = query.ts
    event.is_failed, event.uses = False, ORDINARY


@inner
def _ask_outside(tables: Tables, query: Connection, name: DomainName, is_used: bool) -> None:
    """The query goes on the channel of its connections, which a tunnel may have only one of."""
    ends, tag = query.ends, service_tag(query.ends)
    high, low = ends.dst_high, ends.dst_low
    number = claim(tables.channels, ends.src_high, ends.src_low, high, low, tag, query.now)
    channel: Channel = tables.channels.rows[number]
    add_query(channel, query, name)
    channel.is_domain_used = is_used
    if is_channel_due(channel):
        put_up_for_review(tables.progress[0], number)


@inner
def _ask_about(tables: Tables, query: Query, name: DomainName, event: Connection) -> bool:
    """Whether any host has connected to the name's domain."""
    domain = _peer(tables, 0, name.domain, _BY_DOMAIN, event)
    is_rare = domain.host_bits < COMMON_BITS
    if is_rare and query.rcode == _NXDOMAIN and not domain.answered:
        spreads.add_failed_domain(tables, event, name)
    if name.is_listed or (is_rare and name.subdomain_length >= _SHORTEST_PAYLOAD):
        spreads.add_subdomain(tables, event, name, query.type, domain)
    return domain.answered > 0


@inner
def _take_query(tables: Tables, query: Query, name: DomainName, progress: Progress) -> None:
    event, ends = progress.connection, progress.connection.ends
    _read_query(query, event)
    progress.now = query.ts
    host = _host(tables, ends.src_high, ends.src_low, event)
    host.queries += 1
    host.domain_bits += mark(host.domains_asked, 0, name.domain)
    is_used = name.domain != 0 and _ask_about(tables, query, name, event)
    if query.dst_is_home:
        _host(tables, ends.dst_high, ends.dst_low, event).is_resolver = True
    else:
        _ask_outside(tables, event, name, is_used)


@kernel
def update(tables: Tables, batch: Batch) -> bool:
    """Go on from where `tables.progress` stands. False if the candidates filled up first."""
    progress: Progress = tables.progress[0]
    queries = batch.queries
    while progress.candidates + MOST_DUE <= len(tables.candidates):
        progress.row, progress.cause, progress.due_count = progress.record, NONE, 0
        if progress.query < len(queries) and queries[progress.query].row <= progress.record:
            query = queries[progress.query]
            if query.src_is_home:
                _take_query(tables, query, batch.names[query.name], progress)
                _note_answers(tables, query, batch.answers)
            progress.query += 1
        elif progress.record < len(batch.keys):
            if _read_record(batch, progress):
                name = batch.names[batch.name_of[progress.row]]
                if progress.connection.ends.direction == INBOUND:
                    _from_outside(tables, progress.connection, batch.names[0])
                else:
                    _from_home(tables, progress.connection, name)
            progress.record += 1
        elif progress.reviewed < len(batch.to_review):
            put_up_for_review(progress, batch.to_review[progress.reviewed])
            progress.reviewed += 1
        else:
            return True
        review_due(tables, progress)
    return False
