"""Looks back: who talked to an address, network, name or port, and since when."""

import base64
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

import msgpack
from pydantic import BaseModel, Field

from flowgauge.feature_extractor.base.compiled import NONE
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES
from flowgauge.service.state.documents.channels import FIGURES, HOUR_S
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.terms import Moment, address_text, backwards, forwards, read_terms

MOST_EXAMINED = 100_000  # channels, which bounds the time that a search takes
_EXPORTED_AT_A_TIME = 5000
_KEY = "src, dst, port, protocol, name, run"
_SUMS = ", ".join(f"total(hours.{name}) AS {name}" for name in FIGURES)
_ORDERS = {
    "latest": "last_seen DESC, id DESC",
    "earliest": "first_seen, id",
    "largest": "src_bytes + dst_bytes DESC, id",
}


class ChannelSearch(BaseModel):
    """Every condition must hold. With a period, figures are for the hours that overlap it."""

    search: Annotated[str, Field(max_length=300)] = Field(
        default="",
        description="Addresses, networks, ports, domains (with their subdomains) and words",
    )
    sensor: str | None = None
    since: Moment | None = None
    until: Moment | None = None


class ChannelQuery(ChannelSearch):
    """One page of a search."""

    order: Literal["latest", "earliest", "largest"] = "latest"
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    offset: Annotated[int, Field(ge=0, le=MOST_EXAMINED)] = 0


class Figures(BaseModel):
    """What a channel carried."""

    first_seen: float
    last_seen: float
    connections: int = Field(description="One that is still open is not counted yet")
    unanswered: int = Field(description="Connections in which the responder sent no payload")
    queries: int = Field(description="To the DNS server `dst`, about `name`")
    src_bytes: int
    dst_bytes: int
    duration_s: float


class _Ends(BaseModel):
    id: str
    sensor: str
    run: str
    src: str
    dst: str
    port: int | None
    protocol: str | None
    name: str | None = Field(description="Text from the network")


class Channel(Figures, _Ends):
    """What one host did with one peer, port and name, in one run."""


class Hour(Figures):
    """A channel's connections that began in one hour."""

    hour: int


class ChannelInFull(Channel):
    """With its hours, the oldest first."""

    hours: list[Hour]


class FoundChannels(BaseModel):
    """A page of the channels that match."""

    items: list[Channel]
    total: int
    complete: bool = Field(
        description=f"False if no term narrows the search to {MOST_EXAMINED:,} channels; "
        "only so many were then looked at. An export looks at all"
    )
    omitted: int = Field(description="Connections and queries past the caps, and so in no channel")


class Test(NamedTuple):
    """A condition on channels. Any one of its alternatives will do, and each has an index."""

    alternatives: tuple[str, ...]
    values: tuple[object, ...]  # for each alternative

    @property
    def all_values(self) -> tuple[object, ...]:
        return self.values * len(self.alternatives)

    @property
    def sql(self) -> str:
        return f"({' OR '.join(self.alternatives)})"

    def ids(self, most: int = -1) -> str:
        """SQL for the channels that pass, from the indexes alone."""
        parts = (f"SELECT id FROM channels WHERE {test}" for test in self.alternatives)
        return f"{' UNION ALL '.join(parts)} LIMIT {most}"


def has_address(first: bytes | None, last: bytes | None) -> Test:
    """At either end."""
    return Test(("src BETWEEN ? AND ?", "dst BETWEEN ? AND ?"), (first, last))


def has_domain(domain: str) -> Test:
    """Or a subdomain of it."""
    stored = backwards(domain)
    return Test(("name > '' AND name >= ? AND name < ?",), (stored, f"{stored[:-1]}/"))


def search(store: Store, query: ChannelQuery) -> FoundChannels:
    """Starts from the rarest term, and tests the others on what that finds."""
    with store.frozen():
        tests, order = _tests(query), _ORDERS[query.order]
        counts = [_count(store, test) for test in tests]
        if tests:
            rarest = tests[counts.index(min(counts))]
            ids, values = rarest.ids(MOST_EXAMINED), rarest.all_values
        else:
            ids, values = f"SELECT id FROM channels ORDER BY id DESC LIMIT {MOST_EXAMINED}", ()
            counts = [_count(store, Test(("1",), ()))]
        source, more = _matching(query, tests, ids)
        ((listed,),) = store.rows(
            f"SELECT group_concat(id) FROM (SELECT id FROM {source} ORDER BY {order})",
            *values,
            *more,
        )
        found = listed.split(",") if listed else []
        page = ",".join(found[query.offset : query.offset + query.limit])
        return FoundChannels(
            items=_read(store, query, page, order),
            total=len(found),
            complete=min(counts) <= MOST_EXAMINED,
            omitted=_omitted(store, query),
        )


def exported(store: Store, query: ChannelSearch) -> Iterator[list[Channel]]:
    """All that match, in pieces, in the order in which they were first stored."""
    tests = _tests(query)
    rarest = min(tests, key=lambda test: _count(store, test), default=Test(("1",), ()))
    if _count(store, rarest) <= MOST_EXAMINED:
        ids = sorted({found for (found,) in store.rows(rarest.ids(), *rarest.all_values)})
    else:
        ((first, last),) = store.rows(
            "SELECT min(id), (SELECT max(id) FROM channels) FROM channels"
        )
        ids = range(first, last + 1)  # type: ignore[assignment]
    for start in range(0, len(ids), _EXPORTED_AT_A_TIME):
        yield _read(
            store, query, ",".join(map(str, ids[start : start + _EXPORTED_AT_A_TIME])), "id"
        )


def channel_called(store: Store, channel_id: str) -> ChannelInFull:
    """Raises `NotFoundError` if it is not stored."""
    missing = NotFoundError("there is no such channel")
    try:
        src, dst, port, protocol, name, run = msgpack.unpackb(base64.urlsafe_b64decode(channel_id))
        key = bytes(src[:16]), bytes(dst[:16]), float(port), float(protocol), str(name), str(run)
    except (ValueError, TypeError):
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


def _tests(query: ChannelSearch) -> list[Test]:
    terms = read_terms(query.search)
    return [
        *(has_address(*span) for span in terms.ranges),
        *(Test(("port = ?",), (port,)) for port in terms.ports),
        *(has_domain(word) if "." in word else _has_word(word) for word in terms.words),
    ]


def _has_word(word: str) -> Test:
    return Test(("name > '' AND instr(name, ?)",), (word[::-1],))


def _count(store: Store, test: Test) -> int:
    query = f"SELECT count(*) FROM ({test.ids(MOST_EXAMINED + 1)})"
    return int(store.rows(query, *test.all_values)[0][0])


def _matching(query: ChannelSearch, tests: list[Test], ids: str) -> tuple[str, list[object]]:
    """SQL for a table of those among `ids` that match, with their figures; and its parameters."""
    conditions = [f"channels.id IN ({ids})", *(test.sql for test in tests)]
    values = [value for test in tests for value in test.all_values]
    if query.sensor:
        conditions, values = [*conditions, "sensor = ?"], [*values, query.sensor]
    where = " AND ".join(conditions)
    if query.since is None and query.until is None:
        return f"(SELECT * FROM channels NOT INDEXED WHERE {where})", values
    return (
        f"(SELECT id, sensor, {_KEY}, min(hours.first_seen) AS first_seen, "
        f"max(hours.last_seen) AS last_seen, {_SUMS} "
        "FROM channels NOT INDEXED CROSS JOIN hours ON channel = id "
        f"WHERE {where} AND hours.last_seen >= ? AND hours.first_seen < ? GROUP BY id)",
        [*values, *_period(query)],
    )


def _period(query: ChannelSearch) -> tuple[float, float]:
    return (
        -1e18 if query.since is None else query.since,
        1e18 if query.until is None else query.until,
    )


def _omitted(store: Store, query: ChannelSearch) -> int:
    since, until = _period(query)
    where = "hour > ? AND hour < ? AND sensor = ifnull(?, sensor)"
    sql = f"SELECT total(count) FROM omissions WHERE {where}"
    return int(store.rows(sql, since - HOUR_S, until, query.sensor)[0][0])


def _read(store: Store, query: ChannelSearch, ids: str, order: str) -> list[Channel]:
    source, values = _matching(query, _tests(query), ids)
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
