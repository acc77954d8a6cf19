"""Which channels and counts a connection goes on."""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.records import APPLICATIONS
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.service.detector.behaviour.ports import (
    DNS_PORT,
    FILE_SERVICES,
    KERBEROS_PORT,
    ORDINARY,
    SMTP_PORT,
    administrative_bit,
)
from flowgauge.service.detector.behaviour.tracking import fanouts, rows
from flowgauge.service.detector.behaviour.tracking.channels import add_connection, adopt_marks
from flowgauge.service.detector.behaviour.tracking.distinct import add_distinct
from flowgauge.service.detector.behaviour.tracking.ends import (
    is_common,
    own_host,
    peer_at,
    target_host,
    was_looked_up,
)
from flowgauge.service.detector.behaviour.tracking.review import (
    is_channel_due,
    put_up_for_review,
    service_tag,
)
from flowgauge.service.detector.behaviour.tracking.rows import (
    BY_DOMAIN,
    DAY_S,
    ESTABLISHED_S,
    INBOUND,
    INTERNAL,
    OUTBOUND,
    Channel,
    Connection,
    DomainName,
    Host,
    Peer,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish, search

_FEW_CLIENTS = 3

_OTHER, _HTTP, _TLS = map(APPLICATIONS.index, ("other", "http", "tls"))


@inner
def channel_at(tables: Tables, domain: int, tag: int, peer: Peer, call: Connection) -> int:
    """The number of the call's channel: to this domain or, if that is 0, to its address."""
    ends, is_inbound = call.ends, call.ends.direction == INBOUND
    src_high = ends.src_high if is_inbound else call.machine_high
    src_low = ends.src_low if is_inbound else call.machine_low
    high, low, tag = (0, domain, tag | BY_DOMAIN) if domain else (ends.dst_high, ends.dst_low, tag)
    number = claim(tables.channels, src_high, src_low, high, low, tag, call.now)
    channel: Channel = tables.channels.rows[number]
    channel.peer_bits, channel.peer_first_seen = peer.host_bits, peer.first_seen
    channel.is_peer_named = domain != 0 or peer.domain != 0
    return number


@inner
def _telling_facts(channel: Channel) -> tuple[int, bool, int, bool]:
    """A change in these is news. A proxy's port goes from HTTP to TLS and back all day."""
    application = _HTTP if channel.application in (_OTHER, _TLS) else channel.application
    return channel.login, channel.is_listed, application, channel.is_unrecognised


@inner
def _update_channel(tables: Tables, number: int, is_reviewed: bool, name: DomainName) -> bool:
    """Whether this is the channel's first connection."""
    connection: Connection = tables.progress[0].connection
    channel: Channel = tables.channels.rows[number]
    is_first = not channel.has_connected
    before = _telling_facts(channel)
    add_connection(channel, connection, name)
    channel.has_connected = True
    if channel.calls >= 3:
        establish(tables.channels.lookup, number)
    if is_reviewed or channel.has_mixed_names:
        is_news = _telling_facts(channel) != before or (is_first and not connection.is_failed)
        if is_news or is_channel_due(tables, channel):
            put_up_for_review(tables.progress[0], number)
    return is_first


@inner
def _adopt_marks(tables: Tables, number: int, call: Connection) -> None:
    """An event without a name went on the address's channel, and its connection on a domain's."""
    ends, channels = call.ends, tables.channels
    high, low, tag = ends.dst_high, ends.dst_low, service_tag(ends)
    other = search(channels.lookup, call.machine_high, call.machine_low, high, low, tag)
    if other and adopt_marks(channels.rows[number], channels.rows[other]):
        put_up_for_review(tables.progress[0], number)


@inner
def _is_stranger(host: Host, peer: Peer, call: Connection) -> bool:
    """A new address that nobody has a name for. That many hosts call it is no excuse."""
    has_no_name = not (peer.domain or call.was_looked_up) and call.ends.port != DNS_PORT
    is_new = call.now - peer.first_seen < ESTABLISHED_S
    shows_names = host.queries > 0 or host.named_peers > 0
    return call.ends.direction == OUTBOUND and has_no_name and is_new and shows_names


@inner
def _add_nameless(host: Host, call: Connection) -> None:
    """A peer-to-peer client calls addresses on any port, and a bot works through a list."""
    ends = call.ends
    if abs(call.now - host.day_start) > DAY_S:
        host.day_start, host.odd_port_bits, host.dead_addresses = call.now, 0, 0
        host.odd_ports[0] = 0
    if ends.dst_low != host.last_odd_peer:
        host.last_odd_peer = ends.dst_low
        host.dead_addresses += call.is_failed and ends.protocol == TCP
        if not call.uses & ORDINARY:
            host.odd_port_bits += add_distinct(host.odd_ports, 0, ends.port)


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
    if ends.direction == OUTBOUND and not name.domain:
        _add_nameless(host, connection)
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
def _note_service(host: Host, connection: Connection) -> None:
    """What a home host's answer says of its job."""
    port = connection.ends.port
    host.is_resolver |= port == DNS_PORT and connection.ends.direction == INTERNAL
    if connection.received:
        host.is_controller |= port == KERBEROS_PORT
        host.is_mail_server |= port == SMTP_PORT


@inner
def _update_target(tables: Tables, peer: Peer, connection: Connection) -> None:
    """Of an answered call from one home host to another."""
    ends, target = connection.ends, target_host(tables, connection)
    _note_service(target, connection)
    service = administrative_bit(ends.protocol, ends.port)
    if not connection.received:
        return
    if not service:
        target.is_server |= 0 < ends.port < 1024
    elif not target.is_server and peer.host_bits <= _FEW_CLIENTS:
        fanouts.add_administration(tables, rows.HOSTS_ADMINISTERED, connection)
    elif not service & FILE_SERVICES:  # only events tell their ordinary use from an attack
        fanouts.add_administration(tables, rows.SERVERS_ADMINISTERED, connection)


@inner
def from_home(tables: Tables, connection: Connection, name: DomainName) -> None:
    """A home host's call goes on the channel of its peer's domain, or else of its address."""
    ends, tag, host = connection.ends, service_tag(connection.ends), own_host(tables, connection)
    if ends.direction == OUTBOUND:
        _update_host(host, connection)
    connection.was_looked_up = host.queries > 0 and was_looked_up(tables, ends)
    is_named, is_first, by_domain = name.domain != 0 and ends.port != DNS_PORT, False, 0
    if is_named:
        domain = peer_at(tables, 0, name.domain, BY_DOMAIN, connection)
        domain.answered += not connection.is_failed
        if not is_common(tables, domain, connection):
            by_domain = channel_at(tables, name.domain, tag, domain, connection)
            is_first = _update_channel(tables, by_domain, True, name)
        elif ends.direction == OUTBOUND:
            if connection.was_looked_up or not host.queries:
                return
            is_named = False  # anyone can write a well-known name in a Host header
    peer = peer_at(tables, ends.dst_high, ends.dst_low, tag, connection)
    if is_named:
        peer.has_many_domains |= peer.domain != 0 and peer.domain != name.domain
        peer.domain = name.domain
    # While an address goes by one domain, it needs no channel beside the domain's.
    is_covered = is_named and not peer.has_many_domains and ends.direction == OUTBOUND
    if by_domain and peer.has_marks:
        _adopt_marks(tables, by_domain, connection)
    if is_common(tables, peer, connection) and not _is_stranger(host, peer, connection):
        host.dns_servers = max(host.dns_servers, int(ends.port == DNS_PORT))
    elif not is_covered:
        number = channel_at(tables, 0, tag, peer, connection)
        is_first = _update_channel(tables, number, not is_named, name)
    if is_first:
        _first_call(tables, host, peer, connection, name)
    peer.answered += not connection.is_failed
    if ends.direction == INTERNAL and not connection.is_failed:
        _update_target(tables, peer, connection)


@inner
def from_outside(tables: Tables, connection: Connection, blank: DomainName) -> None:
    """Only an answered call makes a channel, so spoofed sources cannot fill the table."""
    ends, tag = connection.ends, service_tag(connection.ends)
    if connection.is_failed:
        fanouts.add_probe(tables, connection)
    elif connection.received:
        _note_service(own_host(tables, connection), connection)
        peer = peer_at(tables, ends.src_high, ends.src_low, -tag, connection)
        _update_channel(tables, channel_at(tables, 0, tag, peer, connection), True, blank)
