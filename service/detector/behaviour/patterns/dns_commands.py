"""Queries about one or two domains, sent straight to an outside server."""

from flowgauge.service.detector.behaviour import reputation
from flowgauge.service.detector.behaviour.pattern import (
    Gate,
    Match,
    Pattern,
    Signal,
    between,
    exactly,
)
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import rarity
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import OUTBOUND

_FEWEST = 50
_OUTBOUND_DNS: Gate = {"is_dns": 1, "direction": exactly(OUTBOUND)}


def _match(subject: Subject) -> Match | None:
    host, channel, count = subject.candidate.host, subject.channel, subject.connections
    # A resolver is asked about many domains. Without names, like sizes stand for one domain.
    is_narrow = (
        channel.domain_bits <= 2
        if channel.queries
        else subject.candidate.rhythm.size_likeness > 0.9
    )
    if not is_narrow:
        return None
    about = f" about {subject.peer}" if channel.queries and channel.name.domain else ""
    other_domains = between(host.domain_bits - channel.domain_bits, 1, 6)
    shows_other_queries = host.queries > channel.queries
    asks_elsewhere = other_domains if shows_other_queries else host.dns_servers > 1
    is_public = reputation.is_infrastructure(subject.dst or "")
    return Match(
        f"{subject.src} sent {count:,} DNS queries{about} straight to {subject.dst} "
        f"in {subject.lasted}",
        [
            *calls.regularity(subject),
            calls.persistence(subject),
            Signal("answers_used", channel.is_domain_used, "hosts connect to that domain"),
            Signal("one_domain", bool(about), "it asks that server about nothing else"),
            Signal("other_resolver", asks_elsewhere, "it has another resolver for the rest"),
            Signal("relay", host.is_resolver, "it resolves names for other hosts"),
            Signal("unanswered", channel.failure_rate, "the server seldom answers"),
            Signal("public_resolver", is_public, "the server is a public resolver"),
            rarity(channel.peer_bits, subject.candidate.hosts_watched, "that server for DNS"),
        ],
    )


PATTERN = Pattern(
    name="dns_commands",
    match=_match,
    technique="T1071.004",
    gates=[{"queries": _FEWEST, **_OUTBOUND_DNS}, {"calls": _FEWEST, **_OUTBOUND_DNS}],
    prior=-2.1,
    priors={"one_domain": 1.0, "other_resolver": 2.2, "public_resolver": -2.0},
    excused=["resolver"],
)
