"""Looks back: who talked to an address, network, name or port, and since when."""

import base64
from collections.abc import Iterable, Iterator
from typing import Any

import msgpack
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import NONE
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES
from flowgauge.service.state.documents.channels import HOUR_S
from flowgauge.service.store.channel_models import (
    MOST_EXAMINED,
    Channel,
    ChannelInFull,
    ChannelQuery,
    ChannelSearch,
    FoundChannels,
    Hour,
    Order,
)
from flowgauge.service.store.coverage import coverage_of
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.store.summaries.engine import literal
from flowgauge.service.store.summaries.files import MICROSECONDS, spelt_out
from flowgauge.service.store.summaries.selection import (
    CHANNEL,
    SPAN,
    Condition,
    Selection,
    has_address,
    has_domain,
    has_word,
)
from flowgauge.service.store.summaries.sorting import SUMMED
from flowgauge.service.store.terms import (
    PROTOCOLS,
    SERVICE_PORTS,
    Terms,
    check_period,
    read_terms,
    refusal,
)

CHANNELS = f"SELECT {CHANNEL}, {SPAN}, {SUMMED} FROM summaries GROUP BY ALL"
_EXPORTED_AT_A_TIME = 5000
_ORDERS = {
    "latest": f"last_us DESC, first_us, {CHANNEL}",
    "earliest": f"first_us, {CHANNEL}",
    "largest": f"src_bytes::DOUBLE + dst_bytes DESC, first_us, {CHANNEL}",
}


def search(store: Store, query: ChannelQuery) -> FoundChannels:
    """One page. If too many summaries match, it keeps to the latest days, or the earliest."""
    order = f"ORDER BY {_ORDERS[query.order]}"
    with store.frozen():
        selection = _selection(store, query)
        left_out = selection.narrow(MOST_EXAMINED, keeps_oldest=query.order == "earliest")
        page = selection.ask(
            f"""WITH found AS MATERIALIZED ({CHANNELS})
            FROM (SELECT count(*) AS total FROM found)
            LEFT JOIN (FROM found {order} LIMIT {query.limit} OFFSET {query.offset}) ON true
            {order}"""
        )
        coverage = coverage_of(store, query, selection, left_out)
        return FoundChannels(
            items=channels_in(page.filter(page["sensor"].is_valid())),
            total=page["total"][0].as_py(),
            complete=not coverage.too_wide and coverage.evicted_until is None,
            omitted=_omitted(store, query),
            coverage=coverage,
        )


def exported(
    store: Store, query: ChannelSearch, order: Order = "earliest"
) -> Iterator[list[Channel]]:
    """All that match, in pieces."""
    with store.frozen():  # which belongs to one thread, so no `yield` may lie within it
        in_order = f"{CHANNELS} ORDER BY {_ORDERS[order]}"
        pieces = _selection(store, query).pieces(in_order, _EXPORTED_AT_A_TIME)
        first = next(pieces, None)
    if first:
        yield channels_in(first)
        yield from map(channels_in, pieces)


def channel_called(store: Store, channel_id: str) -> ChannelInFull:
    """Raises `NotFoundError` if it is not stored."""
    missing = NotFoundError("there is no such channel")
    try:
        src, dst, port, protocol, name, run = msgpack.unpackb(base64.urlsafe_b64decode(channel_id))
        texts = {"src_key": src, "dst_key": dst, "name_key": name, "run": run}
        tests = [f"{column} = {literal(value)}" for column, value in texts.items()]
        tests.append(f"(ifnull(port, {NONE}), ifnull(protocol, {NONE})) = ({port:d}, {protocol:d})")
        if list(map(type, texts.values())) != [bytes, bytes, str, str]:
            raise missing
    except (ValueError, TypeError, AttributeError):
        raise missing from None
    with store.frozen():
        selection = Selection(store, [(test,) for test in tests])
        if not (found := channels_in(selection.ask(CHANNELS))):
            raise missing
        hours = selection.ask(f"SELECT hour, {SPAN}, {SUMMED} FROM summaries GROUP BY 1 ORDER BY 1")
    return ChannelInFull(
        **vars(found[0]), hours=[Hour(**_in_seconds(h)) for h in hours.to_pylist()]
    )


def channels_in(table: pa.Table) -> list[Channel]:
    """From rows like those of `CHANNELS`."""
    return [_channel(row) for row in spelt_out(table).to_pylist()]


def conditions_of(query: ChannelSearch) -> list[Condition]:
    """The narrowest range of addresses first. Raises `InputError` if no channel could match."""
    terms = read_terms(query.search)
    check_period(query.since, query.until)
    _refuse_lists(query.search, terms)
    spans = sorted(terms.ranges, key=lambda span: int.from_bytes(span[1]) - int.from_bytes(span[0]))
    return [
        *(has_address(*span) for span in spans),
        *(_is_among("port", [port]) for port in terms.ports),
        *(_is_among("protocol", PROTOCOLS[name]) for name in terms.protocols),
        *map(_has_name, terms.words),
    ]


def _selection(store: Store, query: ChannelSearch) -> Selection:
    return Selection(store, conditions_of(query), query.sensor or None, query.period)


def _refuse_lists(search: str, terms: Terms) -> None:
    """A channel has two ends, and one port, protocol and name."""
    domains = [f".{word}" for word in terms.words if "." in word]
    if (
        len({first for first, last in terms.ranges if first == last}) > 2
        or max(len(set(terms.ports)), len(set(terms.protocols))) > 1
        or not all(max(domains, key=len).endswith(domain) for domain in domains)
    ):
        raise refusal(search, "cannot all match one channel; search for one at a time")


def _has_name(word: str) -> Condition:
    if word in SERVICE_PORTS:
        return _is_among("port", SERVICE_PORTS[word]) + has_word(word)
    return has_domain(word) if "." in word else has_word(word)


def _is_among(column: str, numbers: Iterable[int]) -> Condition:
    return (f"{column} IN ({', '.join(map(str, numbers))})",)


def _omitted(store: Store, query: ChannelSearch) -> int:
    since, until = query.period
    where = "hour > ? AND hour < ? AND sensor = ifnull(?, sensor)"
    sql = f"SELECT total(count) FROM omissions WHERE {where}"
    return int(store.rows(sql, since - HOUR_S, until, query.sensor or None)[0][0])


def _channel(row: dict[str, Any]) -> Channel:
    # The id spells out the key, so that it is the same at every worker.
    numbers = (NONE if row[name] is None else row[name] for name in ("port", "protocol"))
    key = msgpack.packb([row["src_key"], row["dst_key"], *numbers, row["name_key"], row["run"]])
    named: dict[str, Any] = {
        "id": base64.urlsafe_b64encode(key).decode(),
        "protocol": PROTOCOL_NAMES.get(row["protocol"]),
        "dst": row["dst"] or "",
    }
    return Channel(**_in_seconds(row) | named)


def _in_seconds(row: dict[str, Any]) -> dict[str, Any]:
    names = {"first_seen": "first_us", "last_seen": "last_us", "duration_s": "duration_us"}
    return row | {name: row[stored] / MICROSECONDS for name, stored in names.items()}
