"""Pairs DNS queries with their responses. Each query gives one row, answered or not."""

from typing import Annotated

from flowgauge.feature_extractor.base.chains import END, link, unlink
from flowgauge.feature_extractor.base.compiled import (
    F64,
    I32,
    I64,
    NONE,
    Array,
    Bytes,
    Flag,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.hashing import KEY_WORDS, keyed, scramble
from flowgauge.feature_extractor.base.octets import u16
from flowgauge.feature_extractor.base.records import BATCH_ROWS
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.content.dns import (
    DNS_PORT,
    MAX_ADDRESSES,
    DnsMessage,
    read_message,
)
from flowgauge.feature_extractor.content.names import (
    LONGEST_ESCAPED_NAME,
    Name,
    digest,
    write_escaped,
)
from flowgauge.feature_extractor.decode.packet import Endpoint, Packet, same_endpoint
from flowgauge.feature_extractor.flows.chunk import CHUNK_PACKETS, Chunk
from flowgauge.feature_extractor.flows.flow import MAX_SKEW_NS
from flowgauge.feature_extractor.flows.tracker import BEFORE_TIMERS, Moment, comes_before

MAX_PENDING = 1 << 16
TIMEOUT_NS = 5 * SECOND
_BUCKETS = 1 << 16
_MESSAGES_A_SEGMENT = 8
_MAX_ROWS = BATCH_ROWS + MAX_PENDING + CHUNK_PACKETS * _MESSAGES_A_SEGMENT


class Query(Struct):
    """A query that awaits its response, or a response that may have overtaken its query."""

    bucket: I32  # NONE once it is paired
    next: I32
    previous: I32
    id: I32
    name_digest: I32
    client: Endpoint
    server: Endpoint
    captured_ns: I64
    seen_ns: I64
    type: I32
    is_response: Flag
    name: Name


class Pending(Struct):
    """A ring of queries, oldest first, with an index."""

    hash_key: Annotated[list[I64], KEY_WORDS]
    used: I64
    free: I64
    oldest: I64
    added: I64
    crowded_out: I64
    buckets: Annotated[list[I32], _BUCKETS]
    items: Annotated[list[Query], MAX_PENDING + 1]  # the first holds the message in hand


class Lookup(Struct):
    """A row of `DNS_QUERIES`. Its name and addresses end at the given offsets."""

    moment: Moment
    ts: F64
    client: Endpoint
    server: Endpoint
    type: I32
    rcode: I32
    name_end: I32
    addresses_end: I32


class Lookups(Struct):
    """Rows that are not handed on yet. They count from 1, so that the first has a row before it."""

    count: I64
    message: DnsMessage
    rows: Annotated[list[Lookup], _MAX_ROWS + 1]
    text: Annotated[Bytes, _MAX_ROWS * LONGEST_ESCAPED_NAME]
    addresses: Annotated[list[I64], _MAX_ROWS * 2 * MAX_ADDRESSES]


@inner
def _add_row(lookups: Lookups, query: Query, time_ns: int, number: int) -> Lookup:
    before, row = lookups.rows[lookups.count], lookups.rows[lookups.count + 1]
    lookups.count += 1
    row.moment.time_ns, row.moment.number = time_ns, number - BEFORE_TIMERS
    row.type, row.rcode = query.type, NONE
    row.ts = query.captured_ns // SECOND + query.captured_ns % SECOND / SECOND
    copy(query.client, row.client)
    copy(query.server, row.server)
    row.name_end = write_escaped(query.name, lookups.text[:], before.name_end)
    row.addresses_end = before.addresses_end
    return row


@inner
def _add_answered_row(lookups: Lookups, query: Query, packet: Packet) -> None:
    row, message = _add_row(lookups, query, packet.now_ns, packet.number), lookups.message
    for half in range(2 * message.address_count):
        lookups.addresses[2 * row.addresses_end + half] = message.addresses[half]
    row.rcode, row.addresses_end = message.rcode, row.addresses_end + message.address_count


@inner
def _expire(pending: Pending, lookups: Lookups, now_ns: int, room_for: int) -> None:
    """Give up on overdue queries, and in a full ring on one more for the packet of this number."""
    while pending.oldest < pending.added:
        number = 1 + pending.oldest % MAX_PENDING
        query = pending.items[number]
        if query.bucket != NONE:
            due_ns = query.seen_ns + TIMEOUT_NS
            is_early = due_ns >= now_ns
            if is_early and (room_for == NONE or pending.added - pending.oldest < MAX_PENDING):
                return
            if not query.is_response:
                pending.crowded_out += is_early
                moment = room_for if is_early else BEFORE_TIMERS - 1
                _add_row(lookups, query, min(due_ns, now_ns), moment)
            unlink(pending, number)
        pending.oldest += 1
    pending.oldest = pending.added = 0  # so that a quiet link never touches the rest of the ring


@inner
def _bucket_of(pending: Pending, query: Query, is_response: bool) -> int:
    key, client, server = pending.hash_key, query.client, query.server
    value = keyed(key, 0, client.high) + keyed(key, 1, client.low) + keyed(key, 2, server.high)
    numbers = is_response << 48 | client.port << 32 | query.id << 16 | query.type
    value += keyed(key, 3, server.low) + keyed(key, 4, numbers)
    return scramble(keyed(key, 0, query.name_digest << 32 | scramble(value))) % _BUCKETS


@inner
def _counterpart(pending: Pending, query: Query) -> int:
    number = pending.buckets[_bucket_of(pending, query, not query.is_response)]
    while number != END:
        other = pending.items[number]
        if (other.id, other.type, other.name_digest) == (query.id, query.type, query.name_digest):
            same_ends = same_endpoint(other.client, query.client)
            same_ends &= same_endpoint(other.server, query.server)
            if same_ends and other.is_response != query.is_response:
                break
        number = other.next
    return number


@inner
def add_pending(pending: Pending, query: Query) -> None:
    """Put a copy of the query at the end of the ring, which has room."""
    number = 1 + pending.added % MAX_PENDING
    pending.added += 1
    copy(query, pending.items[number])
    link(pending, number, _bucket_of(pending, query, query.is_response))


@inner
def _take_message(pending: Pending, lookups: Lookups, packet: Packet) -> None:
    message, query, now_ns = lookups.message, pending.items[END], packet.now_ns
    copy(packet.dst if message.is_response else packet.src, query.client)
    copy(packet.src if message.is_response else packet.dst, query.server)
    if query.server.port != DNS_PORT:
        return
    query.id, query.type, query.is_response = message.id, message.type, message.is_response
    query.captured_ns, query.seen_ns = packet.captured_ns, now_ns
    query.name_digest = digest(message.name)
    copy(message.name, query.name)
    _expire(pending, lookups, now_ns, packet.number)
    number = _counterpart(pending, query)
    if message.is_response:
        _add_answered_row(lookups, pending.items[number], packet)
    can_pair = message.is_response or now_ns - pending.items[number].seen_ns <= MAX_SKEW_NS
    if number != END and can_pair:
        unlink(pending, number)
    else:
        add_pending(pending, query)


@inner
def _take_packet(pending: Pending, lookups: Lookups, data: Bytes, packet: Packet) -> None:
    """Over TCP each message follows its length, which may have come in a segment of its own."""
    at, end = packet.at, packet.end
    for number in range(_MESSAGES_A_SEGMENT):
        after = at + 2 + u16(data, at) if packet.protocol == TCP and at + 2 <= end else at
        if not read_message(lookups.message, data, at + 2, min(after, end)):
            after = end
            if number or not read_message(lookups.message, data, at, end):
                return
        _take_message(pending, lookups, packet)
        at = after


@inner
def read_queries(pending: Pending, lookups: Lookups, chunk: Chunk, data: Bytes) -> None:
    """After the chunk has been tracked, which tells the retransmissions."""
    for number in range(chunk.dns_count):
        packet = chunk.packets[chunk.dns_rows[number]]
        for _ in range(0 if packet.is_retransmission else min(packet.times, _MESSAGES_A_SEGMENT)):
            payloads = chunk.reassembled[:] if packet.is_reassembled else data
            _take_packet(pending, lookups, payloads, packet)
    _expire(pending, lookups, chunk.until_ns, NONE)


@kernel
def place_lookups(lookups: Array, moments: Array, rows: Array) -> None:
    """For each lookup, the row of the record that it comes just before."""
    row = 0
    for number in range(len(lookups)):
        while row < len(moments) and not comes_before(lookups[number].moment, moments[row]):
            row += 1
        rows[number] = row
