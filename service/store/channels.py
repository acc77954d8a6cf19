"""Looks back: who talked to an address, network, name or port, and since when."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgpack

from flowgauge.feature_extractor.base.compiled import NONE
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES
from flowgauge.service.state.documents.channels import FIGURES, HOUR_S
from flowgauge.service.store.channel_models import (
    MOST_EXAMINED,
    Channel,
    ChannelInFull,
    ChannelQuery,
    ChannelSearch,
    Figures,
    FoundChannels,
    Hour,
)
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.terms import address_text, backwards, forwards, read_terms

_EXPORTED_AT_A_TIME = 5000
_KEY = "src, dst, port, protocol, name, run"
_SUMS = ", ".join(f"total(hours.{name}) AS {name}" for name in FIGURES)
_ORDERS = {
    "latest": "last_seen DESC, id",
    "earliest": "first_seen, id",
    "largest": "src_bytes + dst_bytes DESC, id",
}
# What each order sorts by: for a whole channel, and for its hours within a period.
_KEYS = {
    "latest": ("-last_seen", "(SELECT -last_seen FROM hours WHERE {hours} ORDER BY hour DESC)"),
    "earliest": ("first_seen", "(SELECT first_seen FROM hours WHERE {hours} ORDER BY hour)"),
    "largest": (
        "-src_bytes - dst_bytes",
        "(SELECT -sum(0.0 + src_bytes + dst_bytes) FROM hours WHERE {hours})",
    ),
}


class Term(NamedTuple):
    """A condition on channels. Any one of its alternatives will do, and each has an index."""

    alternatives: tuple[str, ...]
    values: tuple[object, ...]  # for each alternative
    direct: str | None = None  # the same test, if there is a quicker way to ask it of one row

    @property
    def all_values(self) -> tuple[object, ...]:
        """The parameters of `sql` and of `ids`."""
        return self.values * len(self.alternatives)

    @property
    def sql(self) -> str:
        """The condition, to ask of one row."""
        return self.direct or f"({' OR '.join(self.alternatives)})"

    def ids(self, most: int = -1) -> str:
        """SQL for the channels that pass, from the indexes alone."""
        parts = (f"SELECT id FROM channels WHERE {term}" for term in self.alternatives)
        return f"{' UNION ALL '.join(parts)} LIMIT {most}"


def has_address(first: bytes | None, last: bytes | None) -> Term:
    """At either end."""
    return Term(("src BETWEEN ? AND ?", "dst BETWEEN ? AND ?"), (first, last))


def has_domain(domain: str) -> Term:
    """Or a subdomain of it."""
    stored = backwards(domain)
    return Term(("name > '' AND name >= ? AND name < ?",), (stored, f"{stored[:-1]}/"))


def search(store: Store, query: ChannelQuery) -> FoundChannels:
    """Starts from the rarest term, and tests the others on what that finds."""
    with store.frozen():
        terms = _terms(query)
        rarest, count = _rarest(store, terms)
        where, values = _where(query, terms, rarest.ids(MOST_EXAMINED))
        key = _KEYS[query.order][query.has_period].format(hours=_hours_within(query))
        ((listed,),) = store.rows(
            f"WITH found AS MATERIALIZED (SELECT id, {key} AS key FROM channels NOT INDEXED "
            f"{where}) SELECT group_concat(id) "
            "FROM (SELECT id FROM found WHERE key NOT NULL ORDER BY key, id)",
            *rarest.all_values,
            *values,
        )
        found = listed.split(",") if listed else []
        page = ",".join(found[query.offset : query.offset + query.limit])
        return FoundChannels(
            items=_read(store, query, page, _ORDERS[query.order]),
            total=len(found),
            complete=count <= MOST_EXAMINED,
            omitted=_omitted(store, query),
        )


def exported(store: Store, query: ChannelSearch) -> Iterator[list[Channel]]:
    """All that match, in pieces, in the order in which they were first stored."""
    rarest, count = _rarest(store, _terms(query))
    ids: Sequence[int]
    if count <= MOST_EXAMINED:
        ids = sorted({found for (found,) in store.rows(rarest.ids(), *rarest.all_values)})
    else:
        ends = "SELECT (SELECT min(id) FROM channels), (SELECT max(id) + 1 FROM channels)"
        ids = range(*store.rows(ends)[0])
    for start in range(0, len(ids), _EXPORTED_AT_A_TIME):
        some = ",".join(map(str, ids[start : start + _EXPORTED_AT_A_TIME]))
        yield _read(store, query, some, "id")


def channel_called(store: Store, channel_id: str) -> ChannelInFull:
    """Raises `NotFoundError` if it is not stored."""
    missing = NotFoundError("there is no such channel")
    try:
        src, dst, port, protocol, name, run = msgpack.unpackb(base64.urlsafe_b64decode(channel_id))
        key = bytes(src[:16]), bytes(dst[:16]), float(port), float(protocol), str(name), str(run)
    except (ValueError, TypeError, KeyError):
        raise missing from None
    query = f"SELECT id FROM channels WHERE ({_KEY}) = (?, ?, ?, ?, ?, ?)"
    with store.frozen():
        if not (found := store.rows(query, *key)):
            raise missing
        (channel,) = _read(store, ChannelSearch(), str(found[0][0]), "id")
        columns = ", ".join(Hour.model_fields)
        hours = store.rows(
            f"SELECT {columns} FROM hours WHERE channel = ? ORDER BY hour", *found[0]
        )
    return ChannelInFull(**vars(channel), hours=[Hour(**_named(Hour, row)) for row in hours])


def _terms(query: ChannelSearch) -> list[Term]:
    typed = read_terms(query.search)
    return [
        *(has_address(*span) for span in typed.ranges),
        *(Term(("port = ?",), (port,)) for port in typed.ports),
        *(has_domain(word) if "." in word else _has_word(word) for word in typed.words),
    ]


def _has_word(word: str) -> Term:
    among = "name IN (SELECT name FROM names WHERE instr(name, ?))"
    return Term((f"name > '' AND {among}",), (word[::-1],), "instr(name, ?)")


def _rarest(store: Store, terms: list[Term]) -> tuple[Term, int]:
    """And how many channels pass it, counted to just over `MOST_EXAMINED`."""
    counted = []
    for term in terms or [Term(("id > 0 ORDER BY id DESC",), ())]:
        query = f"SELECT count(*) FROM ({term.ids(MOST_EXAMINED + 1)})"
        counted.append((term, store.rows(query, *term.all_values)[0][0]))
    return min(counted, key=lambda pair: pair[1])


def _where(query: ChannelSearch, terms: list[Term], ids: str) -> tuple[str, list[object]]:
    """SQL for those among `ids` that match, whatever the period; and its parameters."""
    terms = [*terms, Term(("sensor = ?",), (query.sensor,))] if query.sensor else terms
    conditions = " AND ".join([f"id IN ({ids})", *(term.sql for term in terms)])
    return f"WHERE {conditions}", [value for term in terms for value in term.all_values]


def _hours_within(query: ChannelSearch) -> str:
    since, until = query.period
    return (
        f"channel = id AND hour >= {since} - reach_s AND hour < {until} "
        f"AND hours.last_seen >= {since} AND hours.first_seen < {until}"
    )


def _omitted(store: Store, query: ChannelSearch) -> int:
    since, until = query.period
    where = "hour > ? AND hour < ? AND sensor = ifnull(?, sensor)"
    sql = f"SELECT total(count) FROM omissions WHERE {where}"
    return int(store.rows(sql, since - HOUR_S, until, query.sensor)[0][0])


def _read(store: Store, query: ChannelSearch, ids: str, order: str) -> list[Channel]:
    where, values = _where(query, _terms(query), ids)
    source = f"channels NOT INDEXED {where}"
    if query.has_period:
        source = (
            f"(SELECT id, sensor, {_KEY}, min(hours.first_seen) AS first_seen, "
            f"max(hours.last_seen) AS last_seen, {_SUMS} FROM channels NOT INDEXED "
            f"CROSS JOIN hours ON {_hours_within(query)} {where} GROUP BY id)"
        )
    return channels_from(store, f"{source} ORDER BY {order}", *values)


def channels_from(store: Store, source: str, *values: object) -> list[Channel]:
    """`source` is SQL for rows like those of the table `channels`."""
    columns = f"sensor, {_KEY}, {', '.join(Figures.model_fields)}"
    return [_channel(*row) for row in store.rows(f"SELECT {columns} FROM {source}", *values)]


def _channel(
    sensor: str, src: bytes, dst: bytes, port: int, protocol: int, name: str, run: str, *rest: float
) -> Channel:
    # The id spells out the key, since each worker's store numbers its rows in its own way.
    key = msgpack.packb([src, dst, port, protocol, name, run])
    return Channel(
        id=base64.urlsafe_b64encode(key).decode(),
        sensor=sensor,
        run=run,
        src=address_text(src),
        dst=address_text(dst),
        port=None if port == NONE else port,
        protocol=PROTOCOL_NAMES.get(protocol),
        name=forwards(name),
        **_named(Figures, rest),
    )


def _named(model: type[Figures], row: Any) -> dict[str, Any]:
    figures = dict(zip(model.model_fields, row, strict=True))
    return figures | {name: round(figures[name]) for name in ("src_bytes", "dst_bytes")}
