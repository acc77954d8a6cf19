"""How much a channel's peer looks like one that ordinary software would call."""

from collections.abc import Iterator

from flowgauge.service.detector.behaviour import reputation
from flowgauge.service.detector.behaviour.marks import MOST_COUNTED
from flowgauge.service.detector.behaviour.pattern import Signal, between
from flowgauge.service.detector.behaviour.ports import ADMINISTRATIVE
from flowgauge.service.detector.behaviour.signals.exchanges import exchange_signals
from flowgauge.service.detector.behaviour.signals.protocols import SIGNS as PROTOCOL_SIGNS
from flowgauge.service.detector.behaviour.signals.protocols import (
    protocol_signals,
    signature_signals,
)
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.distinct import estimate
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S, ESTABLISHED_S, PEER_WORDS
from flowgauge.service.state import wording

PRIORS = {
    "rare_peer": 0.4,
    "shared_peer": -4.0,
    "new_peer": 0.4,
    "new_client": 1.0,
    "roaming_client": 4.5,
    "nameless": 1.8,
    "not_looked_up": 1.8,
    "well_known": -3.0,
    "infrastructure": -6.0,
    "little_known": 0.3,
    "dynamic_dns": 2.0,
    "cheap_domain": 1.2,
    "random_name": 0.8,
    "odd_port": 1.5,
    "admin_port": 1.0,
    "unrecognised": 0.7,
    "peer_to_peer": -5.0,
    "dead_addresses": 1.0,
    "internal": -1.5,
    "monitoring": -4.0,
    "home_peer": -0.7,
    # These are each shared by a few patterns, in their own words.
    "unanswered": -1.5,
    "one_way_udp": -1.5,
    "answers_used": -4.0,
    "relay": -3.0,
    "targets": 3.2,
    "visitor": -3.5,
    "at_once": 1.5,
    "from_outside": 0.8,
}
SIGNS = (
    "nameless", "not_looked_up", "dynamic_dns", "cheap_domain", "odd_port", "unrecognised",
    "roaming_client",
)  # fmt: skip

_OF_A_HABIT = {*SIGNS, *PROTOCOL_SIGNS, "post"}
_LARGE_NETWORK = 300  # hosts
_USUALLY_NAMED, _PRIOR_PEERS = 0.75, 4  # what is assumed of a host until its own peers tell
# Top-level domains that are free or nearly so, or whose registries are slow to act on abuse.
_CHEAP = frozenset(
    """bid buzz cf cfd click club cyou ga gq icu loan ml monster online pw quest rest sbs shop site
    space su tk top website win work xyz""".split()  # noqa: SIM905
)


def peer_signals(subject: Subject) -> list[Signal]:
    """All that is known of the far end: who else calls it, its name, and what was said to it.

    Most judgements pass through here, so a signal is worded only once it is known to hold.
    """
    standing = list(standing_of(subject))
    signals = [
        *standing,
        *_company(subject, standing),
        *signature_signals(subject),
        *exchange_signals(subject),
        *peer_to_peer(subject),
    ]
    if subject.direction == "internal":
        signals += _home_peer(subject)
    elif subject.direction == "outbound":
        signals += [*_service(subject), *protocol_signals(subject), *_client(subject)]
    return signals


def rarity(peer_bits: int, hosts_watched: int, peer: str) -> Signal:
    """Being alone with a peer says more, and sharing one says less, the larger the network."""
    hosts = max(estimate(peer_bits, PEER_WORDS), 1)
    if hosts == 1:
        alone = between(hosts_watched, 1, _LARGE_NETWORK)
        return Signal("rare_peer", alone, f"no other host uses {peer}")
    others = "1 other host uses" if hosts == 2 else f"{hosts - 1} other hosts use"
    return Signal("shared_peer", between(hosts, 1, hosts_watched + 8), f"{others} {peer}")


def internal(subject: Subject) -> Signal:
    """Most of what home hosts do with each other is ordinary."""
    return Signal("internal", subject.direction == "internal", "both ends are home hosts")


def peer_to_peer(subject: Subject) -> Iterator[Signal]:
    """Its host calls bare addresses on all kinds of ports, as file sharing and games do."""
    is_like = not subject.name and subject.has_odd_port and subject.port not in ADMINISTRATIVE
    if is_like and subject.direction != "internal":
        ports = estimate(subject.candidate.host.odd_port_bits, 1)
        yield Signal("peer_to_peer", between(ports, 8, 25), "the host runs a peer-to-peer client")


def _home_peer(subject: Subject) -> Iterator[Signal]:
    others = subject.candidate.port_peers
    yield Signal("home_peer", 1, "the peer is a home host")
    yield Signal("monitoring", between(others, 3, 8), f"it polls {others:,} other home hosts so")


def standing_of(subject: Subject) -> Iterator[Signal]:
    """What the peer's name, or its lack of one, says."""
    channel, address = subject.channel, subject.dst or ""
    if reputation.is_infrastructure(address) and subject.direction != "inbound":
        yield Signal("infrastructure", 1, "the address is a public resolver's or a cloud's own")
    elif subject.name and channel.name.domain:
        yield from _name(subject, subject.name)
    elif subject.direction == "outbound" and reputation.is_vendors(address):
        yield Signal("well_known", 1, "the address is a large vendor's")
    elif subject.direction == "outbound" and subject.name:
        yield Signal("cheap_domain", "." in subject.name, "the name is in no public registry")
    elif subject.direction == "outbound":
        yield Signal("nameless", _namelessness(subject), "it was called by address, not by name")


def _name(subject: Subject, name: str) -> Iterator[Signal]:
    standing, false_name = reputation.standing(name, subject.peer), _false_name(subject)
    if standing == "well_known":
        yield Signal("well_known", 1 - false_name, f"{subject.peer} is a well-known domain")
    if subject.direction != "outbound":
        return
    if false_name:
        yield Signal("not_looked_up", false_name, "no DNS answer gave its address")
    if standing == "dynamic_dns":
        yield Signal("dynamic_dns", 1, "the name is from a dynamic DNS service")
    elif standing == "unlisted":
        if len(subject.peer) > 10:
            randomness = between(subject.channel.name.randomness, 0.7, 1)
            yield Signal("random_name", randomness, "the domain's letters look random")
        yield Signal("little_known", 1, "the domain is not among the popular ones")
        if (ending := name.rpartition(".")[2]) in _CHEAP:
            yield Signal("cheap_domain", 1, f"domains in .{ending} are often thrown away")


def _company(subject: Subject, standing: list[Signal]) -> Iterator[Signal]:
    """That other hosts call it excuses only a peer that is named, or long established."""
    candidate, channel = subject.candidate, subject.channel
    first_seen = min(channel.peer_first_seen or subject.first_seen, subject.first_seen)
    is_new = subject.last_seen - first_seen < ESTABLISHED_S
    is_named = channel.name.domain and subject.name
    watched_s = first_seen - candidate.host.first_seen
    if is_new and (newness := between(watched_s, 4 * 3600, 2 * DAY_S)):
        what = "the domain was new" if is_named else "the peer was new on this port"
        yield Signal("new_peer", newness, f"{what}: unseen in the {wording.span(watched_s)} before")
    peer = "that domain" if is_named else "that address and port"
    signal = rarity(channel.peer_bits, candidate.hosts_watched, peer)
    is_stranger = is_new and any(name in SIGNS and value > 0.3 for name, value, _ in standing)
    if signal.name == "rare_peer" or not is_stranger or subject.marks["own_agent"]:
        yield signal


def _namelessness(subject: Subject) -> float:
    """It counts as far as the feed shows names for this host's other peers."""
    channel, host = subject.channel, subject.candidate.host
    if channel.name.is_address:
        return 1
    if channel.name.hash or channel.is_peer_named or channel.was_looked_up:
        return 0
    if subject.marks["no_server_name"]:
        return _USUALLY_NAMED
    if not (channel.has_handshake and (host.queries or host.named_peers)):
        return 0
    others = host.named_peers + max(host.nameless_peers - 1, 0)
    named = (host.named_peers + _USUALLY_NAMED * _PRIOR_PEERS) / (others + _PRIOR_PEERS)
    # Calls and games learn their UDP peers' addresses from a server.
    return named if subject.protocol == "TCP" else named / 2


def _false_name(subject: Subject) -> float:
    """A name that only the caller claims. It counts as far as this host's other peers were looked
    up, and once an answer cached before we began would have run out."""
    channel, host = subject.channel, subject.candidate.host
    if channel.was_looked_up or not channel.has_handshake or subject.direction != "outbound":
        return 0
    looked_up = host.looked_up_peers / (host.named_peers + host.nameless_peers + 1)
    return looked_up * between(subject.last_seen - host.first_seen, 900, 2 * 3600)


def _service(subject: Subject) -> Iterator[Signal]:
    candidate, port = subject.candidate, subject.port
    if candidate.has_ftp and port != 21:
        return  # passive FTP sends its files on any port
    if subject.has_odd_port:
        # A name, or many peers on the same port, suggest an application that we do not know.
        oddness = (1 - between(candidate.port_peers, 1, 8)) / (2 if subject.name else 1)
        oddness /= 1 if subject.protocol == "TCP" else 2
        yield Signal("odd_port", oddness, f"port {port} is unusual across the Internet")
        if port in ADMINISTRATIVE:
            yield Signal("admin_port", 1, f"{ADMINISTRATIVE[port]} seldom leaves a network")
    if subject.is_unrecognised:
        yield Signal("unrecognised", 1, "it speaks no protocol that we know")
    host, dead = candidate.host, candidate.host.dead_addresses
    if dead and not subject.name and (host.queries or host.named_peers):
        text = f"the host has tried {dead:,} other bare addresses in vain"
        yield Signal("dead_addresses", between(dead, 1, 6) * (1 - between(dead, 50, 500)), text)


def _client(subject: Subject) -> Iterator[Signal]:
    """The client program, known by its user agent or its TLS fingerprint."""
    candidate = subject.candidate
    if subject.last_seen - candidate.client_first_seen < DAY_S:
        watched_s = candidate.client_first_seen - candidate.host.first_seen
        if newness := between(watched_s, 3600, 3 * DAY_S):
            value = newness * (1 - between(candidate.client_bits, 2, 12))
            yield Signal("new_client", value, "the host had never used this client program")
    if _is_roaming(subject):
        servers = estimate(candidate.client_bits, PEER_WORDS)
        text = f"a client that gives no name has tried {servers} servers in turn"
        yield Signal("roaming_client", between(servers, 5, 10), text)


def _is_roaming(subject: Subject) -> bool:
    """A product that gives no user agent calls its vendor's few servers, and no others."""
    if not (unnamed := subject.marks["no_agent"]):
        return False
    is_nameless = unnamed >= min(subject.channel.requests, MOST_COUNTED)
    is_sudden = subject.first_seen - subject.candidate.client_first_seen < 3600
    is_own_domain = subject.name is not None and subject.channel.peer_bits <= 1
    return is_nameless and is_sudden and is_own_domain


def habit_of(subject: Subject, signals: list[Signal]) -> str:
    """The signs of a channel, which are the same whichever server its client calls."""
    signs = [name for name, value, _ in signals if name in _OF_A_HABIT and value > 0.3]
    return f"{subject.protocol} {' '.join(sorted(signs))}" if signs else ""
