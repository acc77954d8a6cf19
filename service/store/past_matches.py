"""Checks indicators against the stored summaries, and words what it finds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from flowgauge.feature_extractor.base.addresses import address_range
from flowgauge.service.state.messages.context import PastMatch
from flowgauge.service.store.channel_models import Channel
from flowgauge.service.store.channels import channels_from, has_domain
from flowgauge.service.store.store import Store

MOST_MATCHES = 500  # incidents from one change of the lists
_AT_A_TIME = 500  # indicators
_MOST_CHANNELS = 20_000  # read for each such group of indicators
_TESTS = {
    "dst": "dst BETWEEN first AND last",
    "name": "name > '' AND name >= first AND name < last",
    # A listed address whose calls went unanswered is the Internet's usual noise.
    "src": "src BETWEEN first AND last AND unanswered < connections",
}


def past_matches(
    store: Store, sensor: str, networks: Mapping[str, str], domains: Mapping[str, str]
) -> list[PastMatch]:
    """One for each host and indicator, hosts that called out first. Values name the lists."""
    ranges = [(network, *address_range(network)) for network in networks]
    spans = [(domain, *has_domain(domain).values) for domain in domains]
    matches = []
    for side, wanted, lists in (
        ("dst", ranges, networks),
        ("name", spans, domains),
        ("src", ranges, networks),
    ):
        grouped = defaultdict(list)
        for indicator, channel in _channels(store, sensor, side, wanted):
            grouped[indicator, channel.dst if side == "src" else channel.src].append(channel)
        for (indicator, host), channels in grouped.items():
            matches.append(_match(host, indicator, lists[indicator], side == "src", channels))
    return matches


def _channels(
    store: Store, sensor: str, side: str, wanted: Sequence[tuple[object, ...]]
) -> Iterator[tuple[str, Channel]]:
    for start in range(0, len(wanted), _AT_A_TIME):
        some = wanted[start : start + _AT_A_TIME]
        places = ", ".join(["(?, ?, ?)"] * len(some))
        found = dict(
            store.rows(
                f"WITH wanted (indicator, first, last) AS (VALUES {places}) "
                f"SELECT id, indicator FROM wanted CROSS JOIN channels "
                f"INDEXED BY channels_by_{side} ON {_TESTS[side]} "
                f"WHERE sensor = ? LIMIT {_MOST_CHANNELS}",
                *(value for row in some for value in row),
                sensor,
            )
        )
        source = f"channels WHERE id IN ({','.join(map(str, found))}) ORDER BY id"
        yield from zip(
            map(found.__getitem__, sorted(found)), channels_from(store, source), strict=True
        )


def _match(
    host: str, indicator: str, listed_in: str, is_inbound: bool, channels: list[Channel]
) -> PastMatch:
    # A look-up goes to the resolver, which is not the peer that is meant.
    called = [channel for channel in channels if not channel.queries] or channels
    latest = max(called, key=lambda channel: channel.last_seen)
    first_seen = min(channel.first_seen for channel in channels)
    count = sum(channel.connections + channel.queries for channel in called)
    verb = "was reached by" if is_inbound else "looked up" if latest.queries else "called"
    times = "once" if count <= 1 else f"{count:,} times"
    since = f"{datetime.fromtimestamp(first_seen, UTC):%Y-%m-%d %H:%M} UTC"
    return PastMatch(
        indicator=indicator,
        is_inbound=is_inbound,
        summary=f"{host} {verb} {indicator} {times} from {since}, before {listed_in} listed it",
        evidence=f"{indicator} is listed in {listed_in}",
        src=latest.src,
        dst=latest.dst,
        port=latest.port,
        protocol=latest.protocol,
        name=latest.name or None,
        first_seen=first_seen,
        last_seen=max(channel.last_seen for channel in channels),
        connections=count,
    )
