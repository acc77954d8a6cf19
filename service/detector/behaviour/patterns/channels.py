"""What one host does with one peer: beacons, long sessions, uploads and the like."""

from collections.abc import Callable, Iterator

import numpy as np

from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES, TCP, UDP
from flowgauge.service.detector.behaviour import wording
from flowgauge.service.detector.behaviour.finding import Calls
from flowgauge.service.detector.behaviour.names import registered_domain, text_of
from flowgauge.service.detector.behaviour.patterns.match import (
    DIRECTIONS,
    Match,
    Signal,
    Subject,
    addresses_of,
    between,
    rarity,
)
from flowgauge.service.detector.behaviour.patterns.peers import peer_signals
from flowgauge.service.detector.behaviour.tracking import review, rows
from flowgauge.service.detector.behaviour.tracking.rows import (
    CALLS_KEPT,
    DAY_S,
    TICKS_A_SECOND,
    Candidate,
    Channel,
)

_CERTAIN_TIMER = 10  # the log likelihood ratio past which more regularity says no more


def channel_subject(candidate: Candidate) -> Subject:
    """With a match for each pattern that the review found in the channel."""
    channel, ends = candidate.channel, candidate.channel.ends
    src, dst = addresses_of(ends)
    name = None if channel.name.is_address else text_of(channel.name) or None
    domain = registered_domain(name) if name and channel.name.domain else None
    peer = src if ends.direction == rows.INBOUND else domain or dst
    port = ends.port if ends.protocol in (TCP, UDP) else None
    subject = Subject(
        kind="channel",
        key=f"{src} {domain or dst} {ends.port}/{ends.protocol}",
        direction=DIRECTIONS[ends.direction],
        src=src,
        dst=dst,
        peer=peer,
        port=port,
        protocol=PROTOCOL_NAMES.get(ends.protocol),
        name=name,
        first_seen=channel.activity.first_seen,
        last_seen=channel.activity.last_seen,
        connections=max(channel.connections, channel.queries, 1),
        has_other_addresses=channel.addresses > 1,
        calls=_calls(channel),
        rarity=rarity(channel.peer_bits, candidate.hosts_watched),
    )
    subject.matches = [
        match(candidate, subject) for bit, match in _PATTERNS.items() if candidate.patterns & bit
    ]
    return subject


def _calls(channel: Channel) -> Calls:
    count = min(channel.calls, CALLS_KEPT)
    starts = channel.first_start + np.asarray(channel.starts[:count]) / TICKS_A_SECOND
    return Calls(starts.tolist(), np.asarray(channel.sizes[:count]).astype(np.int64).tolist())


def _target(subject: Subject) -> str:
    """Such as `cdn.example.net (192.0.2.4:443)`."""
    dst = subject.dst or ""
    if subject.port is None:
        place = f"{dst} by ICMP"
    else:
        place = f"[{dst}]:{subject.port}" if ":" in dst else f"{dst}:{subject.port}"
    place += " and other addresses" if subject.has_other_addresses else ""
    return f"{subject.name} ({place})" if subject.name else place


def _lasted(subject: Subject) -> str:
    return wording.span(subject.last_seen - subject.first_seen)


def _regular(candidate: Candidate) -> Iterator[Signal]:
    rhythm = candidate.rhythm
    if rhythm.evidence >= review.LEAST_EVIDENCE:
        every = wording.period(rhythm.period_s, rhythm.jitter_s)
        yield Signal("regular", min(rhythm.evidence / _CERTAIN_TIMER, 1), f"a call every {every}")
    yield _persistent(candidate)


def _persistent(candidate: Candidate) -> Signal:
    calls = candidate.channel.calls
    text = f"it has called {calls:,} times"
    return Signal("persistent", between(calls, review.FEWEST_CALLS, 300), text)


def _exchanges(candidate: Candidate) -> Iterator[Signal]:
    channel, rhythm = candidate.channel, candidate.rhythm
    size, duration = wording.size(rhythm.size), wording.span(channel.duration_s)
    if rhythm.size:
        yield Signal("like_sized", rhythm.size_likeness, f"most calls carry about {size}")
    yield Signal("bulky", between(rhythm.size, 2e4, 2e5), f"{size} a call is a transfer of content")
    yield Signal(
        "held_open", between(channel.duration_s, 10, 60), f"calls stay open for {duration}"
    )
    is_ping = channel.ends.protocol not in (TCP, UDP) and rhythm.size < 1000
    yield Signal("ping", is_ping, "they are ordinary pings")


def _beacon(candidate: Candidate, subject: Subject) -> Match:
    rhythm = candidate.rhythm
    every = wording.period(rhythm.period_s, rhythm.jitter_s)
    jitter = between(rhythm.jitter_s / rhythm.period_s, 0.05, 0.3) * (rhythm.jitter_s > 1)
    return Match(
        "beacon",
        f"{subject.src} called {_target(subject)} every {every} for {_lasted(subject)}",
        [
            *_regular(candidate),
            Signal("jittered", jitter, "its timer is randomised"),
            *_exchanges(candidate),
            *peer_signals(candidate),
        ],
    )


def _polling(candidate: Candidate, subject: Subject) -> Match:
    calls = f"{subject.connections:,} like-sized calls"
    return Match(
        "polling",
        f"{subject.src} made {calls} to {_target(subject)} in {_lasted(subject)}",
        [_persistent(candidate), *_exchanges(candidate), *peer_signals(candidate)],
    )


def _dead_server(candidate: Candidate, subject: Subject) -> Match:
    calls = f"{candidate.channel.failures:,} times in {_lasted(subject)}"
    outage = between(candidate.host.failure_rate, 0.4, 0.8)
    return Match(
        "dead_server",
        f"{subject.src} called {_target(subject)} {calls} and could not connect",
        [
            *_regular(candidate),
            Signal("outage", outage, "its calls to other peers fail too"),
            Signal("internal", subject.direction == "internal", "both ends are home hosts"),
            *peer_signals(candidate),
        ],
    )


def _long_session(candidate: Candidate, subject: Subject) -> Match:
    channel, lasted = candidate.channel, wording.span(candidate.channel.longest_s)
    rate = f"{wording.size(channel.longest_rate)} a second each way, as a call or VPN does"
    length = between(channel.longest_s, review.SHORTEST_SESSION_S, 12 * 3600)
    retries = between(channel.failures, 2, 10) * channel.failures / max(channel.connections, 1)
    return Match(
        "long_session",
        f"{subject.src} kept a session with {_target(subject)} open for {lasted}",
        [
            Signal("long", length, f"it stayed open for {lasted}"),
            Signal("streaming", between(channel.longest_rate, 500, 5000), f"it carries {rate}"),
            Signal("retried", retries, f"{channel.failures:,} other calls to it failed"),
            Signal("internal", subject.direction == "internal", "both ends are home hosts"),
            *peer_signals(candidate),
        ],
    )


def _upload(candidate: Candidate, subject: Subject) -> Match:
    channel, host = candidate.channel, candidate.host
    sent = channel.uploaded + channel.uploading
    days = max((subject.last_seen - host.first_seen) / DAY_S, 1)
    usual = max(host.sent - channel.uploaded, 0) / days
    return Match(
        "upload",
        f"{subject.src} uploaded {wording.size(sent)} to {_target(subject)}",
        [
            Signal(
                "volume",
                between(sent, review.SMALLEST_UPLOAD, 1e10),
                f"it sent {wording.size(sent)}",
            ),
            Signal(
                "above_usual",
                between(sent / (usual + 1e5), 0.5, 20),
                f"it otherwise sends {wording.size(usual)} a day",
            ),
            *peer_signals(candidate),
        ],
    )


def _flood(candidate: Candidate, subject: Subject) -> Match:
    packets = candidate.channel.peak_packets
    rate = f"{packets:,.0f} packets in a minute"
    is_media = candidate.channel.ends.protocol == UDP
    return Match(
        "flood",
        f"{subject.src} sent {_target(subject)} {rate}, and got no answer",
        [
            Signal("rate", between(packets, review.FLOOD_PACKETS, 60_000), f"it sent {rate}"),
            Signal("one_way_udp", is_media, "audio, video and logs are also sent one way over UDP"),
            Signal("internal", subject.direction == "internal", "both ends are home hosts"),
        ],
    )


def _guessed_login(candidate: Candidate, subject: Subject) -> Match:
    channel = candidate.channel
    guesses = f"{channel.guesses:,} failed attempts"
    got_in = "logged in to" if channel.is_login_logged else "seems, by its size, to have got in to"
    return Match(
        "guessed_login",
        f"{subject.src} {got_in} {_target(subject)} after {guesses}",
        [
            Signal("guesses", between(channel.guesses, 5, 30), f"{guesses} came first"),
            Signal("logged", channel.is_login_logged, "the traffic or its log shows the success"),
            Signal("from_outside", subject.direction == "inbound", "it came from outside"),
        ],
    )


def _dns_commands(candidate: Candidate, subject: Subject) -> Match:
    host, channel, count = candidate.host, candidate.channel, subject.connections
    about = f" about {subject.peer}" if channel.queries and channel.name.domain else ""
    other_domains = between(host.domain_bits - channel.domain_bits, 1, 6)
    shows_other_queries = host.queries > channel.queries
    asks_elsewhere = other_domains if shows_other_queries else host.dns_servers > 1
    return Match(
        "dns_commands",
        f"{subject.src} sent {count:,} DNS queries{about} straight to {subject.dst} "
        f"in {_lasted(subject)}",
        [
            *_regular(candidate),
            Signal("answers_used", channel.is_domain_used, "hosts connect to that domain"),
            Signal("one_domain", bool(about), "it asks that server about nothing else"),
            Signal("other_resolver", asks_elsewhere, "it has another resolver for the rest"),
            Signal("relay", host.is_resolver, "it resolves names for other hosts"),
            Signal("unanswered", channel.failure_rate, "the server seldom answers"),
        ],
    )


def _listed(candidate: Candidate, subject: Subject) -> Match:
    calls = wording.counted(subject.connections, "connection")
    is_inbound = subject.direction == "inbound"
    return Match(
        "indicator",
        f"{subject.src} made {calls} to {_target(subject)}",
        [
            Signal("unanswered", candidate.channel.failure_rate, "the peer seldom answers"),
            Signal("visitor", is_inbound, "listed addresses visit every server"),
        ],
    )


_PATTERNS: dict[int, Callable[[Candidate, Subject], Match]] = {
    rows.BEACON: _beacon,
    rows.POLLING: _polling,
    rows.DEAD_SERVER: _dead_server,
    rows.LONG_SESSION: _long_session,
    rows.UPLOAD: _upload,
    rows.FLOOD: _flood,
    rows.GUESSED_LOGIN: _guessed_login,
    rows.DNS_COMMANDS: _dns_commands,
    rows.LISTED: _listed,
}
