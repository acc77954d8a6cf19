"""What a DNS query adds to the tables."""

from flowgauge.feature_extractor.base.compiled import (
    F64,
    I32,
    I64,
    Array,
    Flag,
    Struct,
    inner,
)
from flowgauge.feature_extractor.base.services import UDP
from flowgauge.feature_extractor.base.structs import clear
from flowgauge.service.detector.behaviour.ports import DNS_PORT, ORDINARY
from flowgauge.service.detector.behaviour.tracking import fanouts
from flowgauge.service.detector.behaviour.tracking.calls import channel_at
from flowgauge.service.detector.behaviour.tracking.channels import add_query
from flowgauge.service.detector.behaviour.tracking.distinct import add_distinct
from flowgauge.service.detector.behaviour.tracking.ends import own_host, peer_at, target_host
from flowgauge.service.detector.behaviour.tracking.review import (
    is_channel_due,
    put_up_for_review,
    service_tag,
)
from flowgauge.service.detector.behaviour.tracking.rows import (
    ANSWERED,
    BY_DOMAIN,
    COMMON_BITS,
    OUTBOUND,
    Channel,
    Connection,
    DomainName,
    Progress,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish

_NXDOMAIN = 3
_SHORTEST_PAYLOAD = 8  # characters of subdomain


class Query(Struct):
    """A DNS query of the batch, which comes just before the record `row`."""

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


@inner
def note_answers(tables: Tables, query: Query, answers: Array) -> None:
    """Remember the addresses in its answer, for `was_looked_up`."""
    for at in range(query.answers_start, query.answers_end):
        number = claim(tables.peers, answers[at, 0], answers[at, 1], 0, 0, ANSWERED, query.ts)
        establish(tables.peers.lookup, number)


@inner
def _read_query(query: Query, event: Connection) -> None:
    clear(event)
    ends = event.ends
    ends.src_high, ends.src_low = query.src_high, query.src_low
    ends.dst_high, ends.dst_low = query.dst_high, query.dst_low
    ends.port, ends.protocol, ends.direction = DNS_PORT, UDP, OUTBOUND
    event.start = event.now = query.ts
    event.uses = ORDINARY


@inner
def _ask_outside(tables: Tables, query: Connection, name: DomainName, is_used: bool) -> None:
    """The query goes on the channel of its connections, which a tunnel may have only one of."""
    ends, tag = query.ends, service_tag(query.ends)
    number = channel_at(
        tables, 0, tag, peer_at(tables, ends.dst_high, ends.dst_low, tag, query), query
    )
    channel: Channel = tables.channels.rows[number]
    add_query(channel, query, name)
    channel.is_domain_used = is_used
    if is_channel_due(tables, channel):
        put_up_for_review(tables.progress[0], number)


@inner
def _ask_about(tables: Tables, query: Query, name: DomainName, event: Connection) -> bool:
    """Whether any host has connected to the name's domain."""
    domain = peer_at(tables, 0, name.domain, BY_DOMAIN, event)
    is_rare = domain.host_bits < COMMON_BITS
    if is_rare and query.rcode == _NXDOMAIN and not domain.answered:
        fanouts.add_failed_domain(tables, event, name, domain)
    if name.is_listed or (is_rare and name.subdomain_length >= _SHORTEST_PAYLOAD):
        fanouts.add_subdomain(tables, event, name, query.type, domain)
    return domain.answered > 0


@inner
def take_query(tables: Tables, query: Query, name: DomainName, progress: Progress) -> None:
    """Count it for its host and its domain, and for its server if that is outside."""
    event = progress.connection
    _read_query(query, event)
    progress.now = query.ts
    host = own_host(tables, event)
    host.queries += 1
    host.domain_bits += add_distinct(host.domains_asked, 0, name.domain)
    is_used = name.domain != 0 and _ask_about(tables, query, name, event)
    if query.dst_is_home:
        target_host(tables, event).is_resolver = True
    else:
        _ask_outside(tables, event, name, is_used)
