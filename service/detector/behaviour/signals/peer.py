"""How much a channel's peer looks like one that ordinary software would call."""

from collections.abc import Iterator

from flowgauge.feature_extractor.base.services import TCP
from flowgauge.service.detector.behaviour import wording
from flowgauge.service.detector.behaviour.pattern import Signal, between
from flowgauge.service.detector.behaviour.ports import ADMINISTRATIVE, ORDINARY
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.distinct import estimate
from flowgauge.service.detector.behaviour.tracking.rows import (
    DAY_S,
    OUTBOUND,
    PEER_WORDS,
    Candidate,
)

PRIORS = {
    "rare_peer": 0.4,
    "shared_peer": -4.0,
    "new_peer": 0.4,
    "nameless": 1.8,
    "not_looked_up": 1.8,
    "odd_port": 1.5,
    "admin_port": 1.0,
    "unrecognised": 0.7,
    "internal": -1.5,
    "unanswered": -1.5,
    "one_way_udp": -1.5,
    "answers_used": -4.0,
    "relay": -3.0,
    "targets": 3.2,
}

_LARGE_NETWORK = 300  # hosts
_NEW_FOR_S = 7 * DAY_S
_USUALLY_NAMED, _PRIOR_PEERS = 0.75, 4  # what is assumed of a host until its own peers tell


def peer_signals(subject: Subject) -> Iterator[Signal]:
    """Newness and, for an outbound channel, its name, port and protocol."""
    candidate, channel = subject.candidate, subject.channel
    yield rarity(channel.peer_bits, candidate.hosts_watched)
    watched_s = channel.peer_first_seen - candidate.host.first_seen
    if channel.activity.last_seen - channel.peer_first_seen < _NEW_FOR_S:
        text = f"the peer is new: unseen in the {wording.span(watched_s)} before"
        yield Signal("new_peer", between(watched_s, 4 * 3600, 2 * DAY_S), text)
    if channel.ends.direction == OUTBOUND:
        yield Signal("nameless", _namelessness(candidate), "it was called by address, not by name")
        yield Signal("not_looked_up", _false_name(candidate), "no DNS answer gave its address")
        yield from _service(candidate)


def _namelessness(candidate: Candidate) -> float:
    """It counts as far as the feed shows names for this host's other peers."""
    channel, host = candidate.channel, candidate.host
    if channel.name.is_address:
        return 1
    shows_names = host.queries or host.named_peers
    if channel.name.hash or channel.is_peer_named or not channel.has_handshake or not shows_names:
        return 0
    others = host.named_peers + max(host.nameless_peers - 1, 0)
    named = (host.named_peers + _USUALLY_NAMED * _PRIOR_PEERS) / (others + _PRIOR_PEERS)
    # Calls and games learn their UDP peers' addresses from a server.
    return named if channel.ends.protocol == TCP else named / 2


def _false_name(candidate: Candidate) -> float:
    """A name that only the caller claims. It counts as far as this host's other peers were looked
    up, and once an answer cached before we began would have run out."""
    channel, host = candidate.channel, candidate.host
    if not channel.name.domain or channel.was_looked_up or not channel.has_handshake:
        return 0
    looked_up = host.looked_up_peers / (host.named_peers + host.nameless_peers + 1)
    return looked_up * between(channel.activity.last_seen - host.first_seen, 900, 2 * 3600)


def _service(candidate: Candidate) -> Iterator[Signal]:
    channel, port = candidate.channel, candidate.channel.ends.port
    if not channel.uses & ORDINARY:
        # A name, or many peers on the same port, suggest an application that we do not know.
        oddness = (1 - between(candidate.port_peers, 1, 8)) / (2 if channel.name.domain else 1)
        oddness /= 1 if channel.ends.protocol == TCP else 2
        yield Signal("odd_port", oddness, f"port {port} is unusual across the Internet")
        if port in ADMINISTRATIVE:
            yield Signal("admin_port", 1, f"{ADMINISTRATIVE[port]} seldom leaves a network")
    is_unrecognised = channel.is_unrecognised and not channel.is_recognised
    yield Signal("unrecognised", is_unrecognised, "it speaks no protocol that the sensor knows")


def rarity(peer_bits: int, hosts_watched: int) -> Signal:
    """Being alone with a peer says more, and sharing one says less, the larger the network."""
    hosts = max(estimate(peer_bits, PEER_WORDS), 1)
    if hosts == 1:
        return Signal("rare_peer", between(hosts_watched, 1, _LARGE_NETWORK), "no other host does")
    others = "1 other host does" if hosts == 2 else f"{hosts - 1} other hosts do"
    return Signal("shared_peer", between(hosts, 1, hosts_watched + 8), f"{others} too")


def internal(subject: Subject) -> Signal:
    """Most of what home hosts do with each other is ordinary."""
    return Signal("internal", subject.direction == "internal", "both ends are home hosts")
