"""Counts the different targets and names that a source tries."""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.structs import clear, copy
from flowgauge.service.detector.behaviour.ports import administrative_bit
from flowgauge.service.detector.behaviour.tracking import rows
from flowgauge.service.detector.behaviour.tracking.channels import note_activity
from flowgauge.service.detector.behaviour.tracking.distinct import mark
from flowgauge.service.detector.behaviour.tracking.review import (
    is_spread_due,
    put_up_for_review,
    spread_tag,
)
from flowgauge.service.detector.behaviour.tracking.rows import (
    DAY_S,
    Connection,
    DomainName,
    Peer,
    Spread,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import claim, establish

_DATA_TYPES = (5, 10, 15, 16)  # CNAME, NULL, MX and TXT
_ESTABLISHED_VALUES = 4


@inner
def _spread_for(tables: Tables, kind: int, high: int, low: int, event: Connection) -> int:
    """Each day's count starts from nothing, or any host would add up to a scan in the end."""
    ends, table = event.ends, tables.spreads
    number = claim(table, ends.src_high, ends.src_low, high, low, spread_tag(kind, ends), event.now)
    if event.now >= table.rows[number].day_end:
        answered, began = table.rows[number].answered, table.rows[number].began
        clear(table.rows[number])
        spread: Spread = table.rows[number]
        spread.kind, spread.day_end = kind, event.now + DAY_S
        spread.answered, spread.began = answered, began or event.start
    return number


@inner
def _count(tables: Tables, number: int, high: int, low: int, event: Connection) -> None:
    spread: Spread = tables.spreads.rows[number]
    copy(event.ends, spread.ends)
    spread.events += 1
    spread.bits += mark(spread.values, high, low)
    note_activity(spread.activity, event.start, event.now)
    if spread.bits >= _ESTABLISHED_VALUES:
        establish(tables.spreads.lookup, number)
    if is_spread_due(spread):
        put_up_for_review(tables.progress[0], -number)


@inner
def add_probe(tables: Tables, connection: Connection) -> None:
    """A first call to some address and port, which failed."""
    ends = connection.ends
    number = _spread_for(tables, rows.HOSTS_PROBED, 0, 0, connection)
    spread: Spread = tables.spreads.rows[number]
    spread.neighbours += spread.ends.dst_low >> 8 == ends.dst_low >> 8
    _count(tables, number, ends.dst_high, ends.dst_low, connection)
    number = _spread_for(tables, rows.PORTS_PROBED, ends.dst_high, ends.dst_low, connection)
    _count(tables, number, 0, ends.port, connection)


@inner
def add_answer(tables: Tables, connection: Connection) -> None:
    """A first call to some address and port, which was answered."""
    number = _spread_for(tables, rows.HOSTS_PROBED, 0, 0, connection)
    tables.spreads.rows[number].answered += 1
    establish(tables.spreads.lookup, number)


@inner
def add_administration(tables: Tables, connection: Connection) -> None:
    """An answered call to another home host's SSH, SMB, RDP or the like."""
    ends = connection.ends
    number = _spread_for(tables, rows.HOSTS_ADMINISTERED, 0, 0, connection)
    spread: Spread = tables.spreads.rows[number]
    service = administrative_bit(ends.protocol, ends.port)
    if not spread.services & service:
        spread.services, spread.next_bits = spread.services | service, 0
    _count(tables, number, ends.dst_high, ends.dst_low, connection)


@inner
def add_failed_domain(tables: Tables, query: Connection, name: DomainName) -> None:
    """A lookup of a registered domain that does not exist."""
    number = _spread_for(tables, rows.FAILED_DOMAINS, 0, 0, query)
    spread: Spread = tables.spreads.rows[number]
    if spread.name.domain != name.domain:  # A and AAAA are asked for together
        copy(name, spread.name)
        spread.randomness += name.randomness
        spread.bare_names += name.subdomain_length <= len("www")
        _count(tables, number, 0, name.domain, query)


@inner
def add_subdomain(
    tables: Tables, query: Connection, name: DomainName, query_type: int, domain: Peer
) -> None:
    """A lookup whose subdomain is long enough to carry data, or whose name is listed."""
    number = _spread_for(tables, rows.SUBDOMAINS, 0, name.domain, query)
    spread: Spread = tables.spreads.rows[number]
    copy(name, spread.name)
    spread.is_listed = name.is_listed
    spread.subdomain_bytes += name.subdomain_length
    spread.data_queries += query_type in _DATA_TYPES
    spread.peer_bits, spread.peer_answered = domain.host_bits, domain.answered
    _count(tables, number, 0, name.hash, query)
