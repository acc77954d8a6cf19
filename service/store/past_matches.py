"""Checks indicators against the stored summaries, and words what it finds."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime

from flowgauge.service.state.messages.context import PastMatch
from flowgauge.service.store.channel_models import Channel
from flowgauge.service.store.listed_peers import Side, listed_channels
from flowgauge.service.store.store import Store

MOST_MATCHES = 500  # incidents from one change of the lists


def past_matches(
    store: Store, sensor: str, networks: Mapping[str, str], domains: Mapping[str, str]
) -> list[PastMatch]:
    """One for each host and indicator, hosts that called out first. Values name the lists."""
    matches = []
    sides: dict[Side, Mapping[str, str]] = {"dst": networks, "name": domains, "src": networks}
    for side, lists in sides.items():
        grouped = defaultdict(list)
        for indicator, channel in listed_channels(store, sensor, side, lists):
            grouped[indicator, channel.dst if side == "src" else channel.src].append(channel)
        for (indicator, host), channels in grouped.items():
            matches.append(_match(host, indicator, lists[indicator], side == "src", channels))
    return matches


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
