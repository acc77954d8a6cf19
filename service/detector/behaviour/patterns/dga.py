"""Lookups of registered domains that do not exist, as a domain generator makes them."""

from flowgauge.service.detector.behaviour import reputation
from flowgauge.service.detector.behaviour.names import registered_domain, text_of
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import FAILED_DOMAINS

_FEWEST = 8


def _match(subject: Subject) -> Match:
    fanout, domains = subject.fanout, subject.how_many("domain")
    subject.key += " dga"
    subject.dst, subject.name = None, registered_domain(text_of(fanout.name))
    rate = subject.distinct / max(subject.last_seen - subject.first_seen, 1)
    name = subject.name or ""
    shared = max(
        fanout.shared_names / fanout.events, reputation.standing(name, name) == "well_known"
    )
    filtered = shared * (1 - between(fanout.randomness / fanout.events, 0.3, 0.7))
    return Match(
        f"{subject.src} looked up {domains} that do not exist, such as {subject.name}, "
        f"in {subject.lasted}",
        [
            Signal(
                "failed_domains", between(subject.distinct, _FEWEST, 60), f"{domains} do not exist"
            ),
            Signal("filtered", filtered, "they look like names that a resolver blocks"),
            Signal("at_once", between(rate, 0.01, 0.5), "it asked for them all at once"),
            Signal(
                "random_letters", fanout.randomness / fanout.events, "their letters look random"
            ),
            Signal("bare_names", fanout.bare_names / fanout.events, "they have no subdomains"),
            Signal(
                "relay", subject.candidate.host.is_resolver, "it resolves names for other hosts"
            ),
        ],
        "dga",
    )


PATTERN = Pattern(
    name="dga",
    match=_match,
    technique="T1568.002",
    fanouts={FAILED_DOMAINS: _FEWEST},
    prior=-5.3,
    priors={"failed_domains": 3.0, "random_letters": 2.8, "bare_names": 3.5, "filtered": -3.0},
    excused=["resolver", "proxy"],
)
