"""What one host does with many targets or names: scans, lateral movement and abuse of DNS."""

from collections.abc import Callable

from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES, TCP, UDP
from flowgauge.service.detector.behaviour import wording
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
from flowgauge.service.detector.behaviour.ports import ADMINISTRATIVE, SERVICE_NAMES
from flowgauge.service.detector.behaviour.tracking import rows
from flowgauge.service.detector.behaviour.tracking.distinct import WORD_BITS, estimate
from flowgauge.service.detector.behaviour.tracking.rows import SPREAD_WORDS, Candidate, Spread

_EXACT_ENOUGH = 30  # values; above it, collisions in the bitmap begin to matter


def spread_subject(candidate: Candidate) -> Subject:
    """Each kind fills in its own key and matches."""
    spread, ends = candidate.spread, candidate.spread.ends
    src, dst = addresses_of(ends)
    subject = Subject(
        kind="host",
        key=src,
        direction=DIRECTIONS[ends.direction],
        src=src,
        dst=dst,
        peer="",
        port=ends.port if ends.protocol in (TCP, UDP) else None,
        protocol=PROTOCOL_NAMES.get(ends.protocol),
        name=None,
        first_seen=spread.activity.first_seen,
        last_seen=spread.activity.last_seen,
        connections=spread.events,
    )
    _KINDS[spread.kind](candidate, subject)
    return subject


def _distinct(spread: Spread) -> int:
    return min(estimate(spread.bits, SPREAD_WORDS), spread.events)


def _how_many(spread: Spread, noun: str) -> str:
    count = _distinct(spread)
    if count <= _EXACT_ENOUGH:
        return wording.counted(count, noun)
    is_full = spread.bits >= WORD_BITS * SPREAD_WORDS - 2
    return f"{'over' if is_full else 'about'} {float(f'{count:.2g}'):,.0f} {noun}s"


def _lasted(subject: Subject) -> str:
    return wording.span(max(subject.last_seen - subject.first_seen, 1))


def _scan(subject: Subject, sentence: str, *signals: Signal) -> None:
    subject.key += f" scan {subject.direction}"
    udp = Signal("one_way_udp", subject.protocol == "UDP", "UDP often goes unanswered")
    subject.matches = [Match("scan", f"{sentence} in {_lasted(subject)}", [*signals, udp])]


def _hosts_probed(candidate: Candidate, subject: Subject) -> None:
    spread, port = candidate.spread, subject.port
    subject.targets, hosts = _distinct(spread), _how_many(spread, "host")
    subject.dst = None if subject.direction != "inbound" else subject.dst
    answered = spread.answered / (spread.answered + spread.events)
    is_web = port in (80, 443) and subject.direction == "outbound"
    _scan(
        subject,
        f"{subject.src} probed {hosts} {f'on port {port}' if port else 'by ping'}",
        Signal("targets", between(spread.events, 10, 200), f"{hosts} did not answer"),
        Signal("adjacent", spread.neighbours / spread.events, "they are in the same networks"),
        Signal("admin_port", port in ADMINISTRATIVE, f"port {port} is for administration"),
        Signal("web_port", is_web, "browsers also meet dead addresses"),
        Signal("usual_port", answered * (subject.direction == "outbound"), "many others answer"),
    )


def _ports_probed(candidate: Candidate, subject: Subject) -> None:
    spread, subject.port = candidate.spread, None
    ports = _how_many(spread, "port")
    _scan(
        subject,
        f"{subject.src} probed {ports} of {subject.dst}",
        Signal("targets", between(spread.events, 10, 200), f"{ports} did not answer"),
        Signal("adjacent", 1, "they are all on one host"),
    )


def _hosts_administered(candidate: Candidate, subject: Subject) -> None:
    spread = candidate.spread
    services = [name for bit, name in enumerate(SERVICE_NAMES) if spread.services >> bit & 1]
    subject.key += " lateral movement"
    subject.targets, over = _distinct(spread), ", ".join(services)
    subject.dst = subject.dst if subject.targets == 1 else None
    subject.port = subject.port if len(services) == 1 else None
    hosts = subject.dst or _how_many(spread, "home host")
    is_new = subject.last_seen - spread.began < rows.DAY_S
    watched_s = (spread.began - candidate.host.first_seen) * is_new
    signals = [
        Signal("targets", between(subject.targets, 1, 12), f"{hosts}, which few others reach"),
        Signal("services", between(len(services), 1, 3), f"it used {over}"),
        Signal("new_habit", between(watched_s, 3600, rows.DAY_S), "it had not done so before"),
        Signal("from_server", candidate.host.is_server, "it is a server, which may manage them"),
    ]
    sentence = f"{subject.src} reached {hosts} over {over} in {_lasted(subject)}"
    subject.matches = [Match("lateral_movement", sentence, signals)]


def _failed_domains(candidate: Candidate, subject: Subject) -> None:
    spread, domains = candidate.spread, _how_many(candidate.spread, "domain")
    subject.key += " dga"
    subject.dst, subject.name = None, registered_domain(text_of(spread.name))
    signals = [
        Signal("failed_domains", between(_distinct(spread), 8, 60), f"{domains} do not exist"),
        Signal("random_letters", spread.randomness / spread.events, "their letters look random"),
        Signal("bare_names", spread.bare_names / spread.events, "they have no subdomains"),
        Signal("relay", candidate.host.is_resolver, "it resolves names for other hosts"),
    ]
    sentence = (
        f"{subject.src} looked up {domains} that do not exist, such as {subject.name}, "
        f"in {_lasted(subject)}"
    )
    subject.matches = [Match("dga", sentence, signals)]


def _subdomains(candidate: Candidate, subject: Subject) -> None:
    spread, name = candidate.spread, text_of(candidate.spread.name)
    domain = subject.peer = registered_domain(name) or name
    # The key of a channel by that domain, so that a tunnel straight to its server is one finding.
    subject.kind, subject.key = "channel", f"{subject.src} {domain} {subject.port}/{UDP}"
    subject.name = name if spread.is_listed else domain
    subject.rarity = rarity(spread.peer_bits, candidate.hosts_watched)
    names, length = _how_many(spread, "different name"), spread.subdomain_bytes / spread.events
    used = between(spread.peer_answered / spread.bits, 0.02, 0.3)
    is_relayed = candidate.host.is_resolver and spread.peer_bits > 1
    signals = [
        Signal("subdomains", between(_distinct(spread), 20, 500), f"it asked for {names}"),
        Signal("long_names", between(length, 15, 80), f"subdomains of {length:.0f} characters"),
        Signal("data_types", spread.data_queries / spread.events, "it asks for text or raw data"),
        Signal("answers_used", used, "it connects to what the names resolve to"),
        Signal("relay", is_relayed, "it resolves names for other hosts"),
    ]
    sentence = (
        f"{subject.src} sent {spread.events:,} DNS queries for {names} under {domain} "
        f"in {_lasted(subject)}"
    )
    subject.matches = [Match("dns_tunnel", sentence, signals)] if spread.bits >= 20 else []
    if spread.is_listed:
        lookup = Signal("unanswered", 1, "a lookup is not yet a connection")
        subject.matches.append(Match("indicator", f"{subject.src} looked up {name}", [lookup]))


_KINDS: dict[int, Callable[[Candidate, Subject], None]] = {
    rows.HOSTS_PROBED: _hosts_probed,
    rows.PORTS_PROBED: _ports_probed,
    rows.HOSTS_ADMINISTERED: _hosts_administered,
    rows.FAILED_DOMAINS: _failed_domains,
    rows.SUBDOMAINS: _subdomains,
}
