"""Counts the different targets and names that a source tries."""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.structs import clear, copy
from flowgauge.service.detector.behaviour.ports import FIRST_EPHEMERAL_PORT, administrative_bit
from flowgauge.service.detector.behaviour.tracking import rows
from flowgauge.service.detector.behaviour.tracking.channels import note_activity
from flowgauge.service.detector.behaviour.tracking.distinct import add_distinct
from flowgauge.service.detector.behaviour.tracking.review import (
    fanout_tag,
    is_fanout_due,
    put_up_for_review,
)
from flowgauge.service.detector.behaviour.tracking.rows import (
    DAY_S,
    INBOUND,
    TARGETS_KEPT,
    Connection,
    DomainName,
    Fanout,
    Peer,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish

_DATA_TYPES = (5, 10, 15, 16)  # CNAME, NULL, MX and TXT
_ESTABLISHED_VALUES = 4


@inner
def _fanout_for(tables: Tables, kind: int, high: int, low: int, event: Connection) -> int:
    """Each day's count starts from nothing, or any host would add up to a scan in the end."""
    ends, table = event.ends, tables.fanouts
    src_high = ends.src_high if ends.direction == INBOUND else event.machine_high
    src_low = ends.src_low if ends.direction == INBOUND else event.machine_low
    number = claim(table, src_high, src_low, high, low, fanout_tag(kind, ends), event.now)
    if not 0 < table.rows[number].day_end - event.now < 2 * DAY_S:
        answered, began = table.rows[number].answered, table.rows[number].began
        clear(table.rows[number])
        fanout: Fanout = table.rows[number]
        fanout.kind, fanout.day_end = kind, event.now + DAY_S
        fanout.answered, fanout.began = answered, began or event.start
    return number


@inner
def _count(tables: Tables, number: int, high: int, low: int, event: Connection) -> None:
    fanout: Fanout = tables.fanouts.rows[number]
    copy(event.ends, fanout.ends)
    fanout.events += 1
    fanout.bits += add_distinct(fanout.values, high, low)
    note_activity(fanout.activity, event.start, event.now)
    if fanout.bits >= _ESTABLISHED_VALUES:
        establish(tables.fanouts.lookup, number)
    if is_fanout_due(tables, fanout):
        put_up_for_review(tables.progress[0], -number)


@inner
def add_probe(tables: Tables, connection: Connection) -> None:
    """A first call to some address and port, which failed."""
    ends = connection.ends
    number = _fanout_for(tables, rows.HOSTS_PROBED, 0, 0, connection)
    fanout: Fanout = tables.fanouts.rows[number]
    fanout.neighbours += fanout.ends.dst_low >> 8 == ends.dst_low >> 8
    _count(tables, number, ends.dst_high, ends.dst_low, connection)
    number = _fanout_for(tables, rows.PORTS_PROBED, ends.dst_high, ends.dst_low, connection)
    tables.fanouts.rows[number].client_ports += ends.port >= FIRST_EPHEMERAL_PORT
    _count(tables, number, 0, ends.port, connection)


@inner
def add_answer(tables: Tables, connection: Connection) -> None:
    """A first call to some address and port, which was answered."""
    number = _fanout_for(tables, rows.HOSTS_PROBED, 0, 0, connection)
    tables.fanouts.rows[number].answered += 1
    establish(tables.fanouts.lookup, number)


@inner
def add_administration(tables: Tables, kind: int, connection: Connection) -> None:
    """An answered call to another home host's SSH, SMB, RDP or the like."""
    ends = connection.ends
    number = _fanout_for(tables, kind, 0, 0, connection)
    fanout: Fanout = tables.fanouts.rows[number]
    service = administrative_bit(ends.protocol, ends.port)
    if not fanout.services & service:
        fanout.services, fanout.next_bits = fanout.services | service, 0
    known = fanout.bits
    _count(tables, number, ends.dst_high, ends.dst_low, connection)
    if known < fanout.bits <= TARGETS_KEPT:
        fanout.target_highs[known], fanout.target_lows[known] = ends.dst_high, ends.dst_low


@inner
def add_value(tables: Tables, mark: int, value: int, is_success: bool, event: Connection) -> None:
    """Of an event whose mark counts different values, such as the accounts that failed."""
    number = _fanout_for(tables, rows.MARKED_VALUES, 0, tables.mark_keys[mark], event)
    fanout: Fanout = tables.fanouts.rows[number]
    fanout.mark = mark
    if not is_success:
        _count(tables, number, 0, value, event)
    elif add_distinct(fanout.successes, 0, value):
        fanout.success_bits += 1
        if fanout.activity.was_candidate and not fanout.has_late_success:
            fanout.has_late_success = True
            note_activity(fanout.activity, event.start, event.now)
            put_up_for_review(tables.progress[0], -number)


@inner
def add_failed_domain(tables: Tables, query: Connection, name: DomainName, domain: Peer) -> None:
    """A lookup of a registered domain that does not exist."""
    number = _fanout_for(tables, rows.FAILED_DOMAINS, 0, 0, query)
    fanout: Fanout = tables.fanouts.rows[number]
    if fanout.name.domain != name.domain:  # A and AAAA are asked for together
        copy(name, fanout.name)
        fanout.randomness += name.randomness
        fanout.shared_names += domain.host_bits > 1
        fanout.bare_names += name.subdomain_length <= len("www")
        _count(tables, number, 0, name.domain, query)


@inner
def add_subdomain(
    tables: Tables, query: Connection, name: DomainName, query_type: int, domain: Peer
) -> None:
    """A lookup whose subdomain is long enough to carry data, or whose name is listed."""
    number = _fanout_for(tables, rows.SUBDOMAINS, 0, name.domain, query)
    fanout: Fanout = tables.fanouts.rows[number]
    copy(name, fanout.name)
    fanout.is_listed = name.is_listed
    fanout.subdomain_bytes += name.subdomain_length
    fanout.address_names += name.asks_about_address
    fanout.data_queries += query_type in _DATA_TYPES
    fanout.peer_bits, fanout.peer_answered = domain.host_bits, domain.answered
    _count(tables, number, 0, name.hash, query)
