"""Many different names under one registered domain, long enough to carry data."""

from flowgauge.service.detector.behaviour import reputation
from flowgauge.service.detector.behaviour.names import text_of
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.signals.peer import rarity
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import SUBDOMAINS


def _match(subject: Subject) -> Match | None:
    fanout, candidate = subject.fanout, subject.candidate
    if fanout.bits < 20:
        return None
    subject.name_its_domain()
    names, length = subject.how_many("different name"), fanout.subdomain_bytes / fanout.events
    used = between(fanout.peer_answered / fanout.bits, 0.02, 0.3)
    is_relayed = candidate.host.is_resolver and fanout.peer_bits > 1
    is_well_known = reputation.standing(text_of(fanout.name), subject.peer) == "well_known"
    return Match(
        f"{subject.src} sent {fanout.events:,} DNS queries for {names} under {subject.peer} "
        f"in {subject.lasted}",
        [
            Signal("subdomains", between(subject.distinct, 20, 500), f"it asked for {names}"),
            Signal("long_names", between(length, 15, 80), f"subdomains of {length:.0f} characters"),
            Signal(
                "data_types", fanout.data_queries / fanout.events, "it asks for text or raw data"
            ),
            Signal("answers_used", used, "it connects to what the names resolve to"),
            Signal("relay", is_relayed, "it resolves names for other hosts"),
            Signal("blocklist", fanout.address_names / fanout.events, "it asks about addresses"),
            Signal("well_known", is_well_known, f"{subject.peer} is a well-known domain"),
            rarity(fanout.peer_bits, candidate.hosts_watched, "that domain"),
        ],
    )


PATTERN = Pattern(
    name="dns_tunnel",
    match=_match,
    technique="T1071.004",
    fanouts={SUBDOMAINS: 25},
    prior=-0.5,
    priors={"subdomains": 2.2, "long_names": 1.5, "data_types": 1.5, "blocklist": -5.0},
    excused=["resolver"],
)
