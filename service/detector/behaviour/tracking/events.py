"""What an event adds to the tables: its marks, a call, a client program, or a distinct value."""

from flowgauge.feature_extractor.base.compiled import F32, F64, I8, I32, I64, Flag, Struct, inner
from flowgauge.feature_extractor.base.services import TCP, is_icmp
from flowgauge.feature_extractor.base.structs import clear, copy
from flowgauge.service.detector.behaviour.ports import uses_of
from flowgauge.service.detector.behaviour.tracking import fanouts
from flowgauge.service.detector.behaviour.tracking.calls import channel_at
from flowgauge.service.detector.behaviour.tracking.channels import add_event, add_marks
from flowgauge.service.detector.behaviour.tracking.ends import (
    count_user,
    is_common,
    own_host,
    peer_at,
    was_looked_up,
)
from flowgauge.service.detector.behaviour.tracking.review import (
    is_channel_due,
    put_up_for_review,
    service_tag,
)
from flowgauge.service.detector.behaviour.tracking.rows import (
    BY_DOMAIN,
    CLIENT,
    INBOUND,
    MOST_MARKS,
    OUTBOUND,
    PAIR,
    Channel,
    Connection,
    DomainName,
    Ends,
    Peer,
    Tables,
    Tunnel,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish, search


class MarkedEvent(Struct):
    """An event of the batch, which comes just before the record `row`."""

    row: I32
    position: I32  # among the batch's events
    ts: F64
    ends: Ends
    src_port: I32
    name: I32  # a position in `Batch.names`
    marks: I64  # as bits
    traits: I64  # those of them that are news only once
    client: I64  # a hash of the client program or, for a visitor, of the path; 0 if unknown
    value: I64  # a hash of what `counted_by` counts; 0 if nothing does
    counted_by: I8  # a mark's position
    size: F32  # of a request and its response; 0 if it is no request
    is_notable: Flag  # it counts even with a peer that many hosts use
    is_on_pair: Flag
    is_success: Flag  # its value is counted apart
    is_proxied: Flag  # its connection is to a proxy, and `ends` has where that leads
    is_listed: Flag


@inner
def _read_event(event: MarkedEvent, call: Connection) -> None:
    clear(call)
    copy(event.ends, call.ends)
    call.ends.port = 0 if is_icmp(event.ends.protocol) else event.ends.port
    call.start = call.now = event.ts
    call.uses, call.is_notable = uses_of(call.ends.protocol, call.ends.port), event.is_notable


@inner
def _note_client(tables: Tables, event: MarkedEvent, name: DomainName, call: Connection) -> None:
    """Count the peers that this machine's client program calls, or a path's visitors."""
    ends = call.ends
    number = claim(
        tables.peers, call.machine_high, call.machine_low, 0, event.client, CLIENT, call.now
    )
    client: Peer = tables.peers.rows[number]
    client.first_seen = client.first_seen or call.start
    if ends.direction == INBOUND:
        count_user(client, ends.src_high, ends.src_low, call.now)
    else:
        count_user(client, 0, name.domain or ends.dst_low, call.now)
        establish(tables.peers.lookup, number)


@inner
def _note_tunnel(tables: Tables, event: MarkedEvent) -> None:
    ends, table = event.ends, tables.tunnels
    tunnel: Tunnel = table.rows[
        claim(table, ends.src_high, ends.src_low, 0, 0, event.src_port, event.ts)
    ]
    copy(ends, tunnel.ends)
    tunnel.start, tunnel.is_listed = event.ts, event.is_listed


@inner
def follow_tunnel(tables: Tables, src_port: int, call: Connection) -> None:
    """If the call is to a proxy that was asked for an outside address, make it a call to that."""
    ends, table = call.ends, tables.tunnels
    tunnel: Tunnel = table.rows[search(table.lookup, ends.src_high, ends.src_low, 0, 0, src_port)]
    if tunnel.start and call.start - 1 <= tunnel.start <= call.now + 1:
        copy(tunnel.ends, ends)
        call.uses, call.is_listed = uses_of(ends.protocol, ends.port), tunnel.is_listed


@inner
def _channel_for(tables: Tables, event: MarkedEvent, name: DomainName, call: Connection) -> int:
    """The one that its connection will go on; 0 if that will have none."""
    ends, tag = call.ends, PAIR | TCP if event.is_on_pair else service_tag(call.ends)
    by_domain = name.domain != 0 and ends.direction != INBOUND and not event.is_on_pair
    if ends.direction == INBOUND:
        peer = peer_at(tables, ends.src_high, ends.src_low, -tag, call)
    elif by_domain:
        peer = peer_at(tables, 0, name.domain, BY_DOMAIN, call)
    else:
        peer = peer_at(tables, ends.dst_high, ends.dst_low, tag, call)
        peer.has_marks |= event.marks != 0
    if (by_domain or ends.direction != OUTBOUND) and is_common(tables, peer, call):
        return 0
    return channel_at(tables, name.domain * by_domain, tag, peer, call)


@inner
def _is_news(channel: Channel, event: MarkedEvent) -> bool:
    """It adds the event's marks. Judging costs a thousand times as much as counting."""
    has_new_trait = False
    for position in range(MOST_MARKS):
        has_new_trait |= event.traits >> position & 1 == 1 and channel.marks[position] == 0
    add_marks(channel, event.traits)
    return add_marks(channel, event.marks & ~event.traits) or has_new_trait


@inner
def take_event(tables: Tables, event: MarkedEvent, name: DomainName) -> None:
    """It counts when it comes, without waiting for its connection to end."""
    progress = tables.progress[0]
    call: Connection = progress.connection
    _read_event(event, call)
    progress.now, progress.event_at_hand = event.ts, event.position
    host = own_host(tables, call)
    if event.is_proxied:
        _note_tunnel(tables, event)
    if event.client:
        _note_client(tables, event, name, call)
    if event.value:
        fanouts.add_value(tables, event.counted_by, event.value, event.is_success, call)
    if not (event.marks or event.size):
        return
    number = _channel_for(tables, event, name, call)
    if number:
        channel: Channel = tables.channels.rows[number]
        call.was_looked_up = host.queries > 0 and was_looked_up(tables, call.ends)
        add_event(channel, call, name, event.size)
        channel.client, channel.is_pair = event.client or channel.client, event.is_on_pair
        if _is_news(channel, event) or is_channel_due(tables, channel):
            put_up_for_review(progress, number)
