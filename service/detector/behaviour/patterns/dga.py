"""Lookups of registered domains that do not exist, as a domain generator makes them."""

from flowgauge.service.detector.behaviour.names import registered_domain, text_of
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import FAILED_DOMAINS

_FEWEST = 8


def _match(subject: Subject) -> Match:
    fanout, domains = subject.fanout, subject.how_many("domain")
    subject.key += " dga"
    subject.dst, subject.name = None, registered_domain(text_of(fanout.name))
    return Match(
        f"{subject.src} looked up {domains} that do not exist, such as {subject.name}, "
        f"in {subject.lasted}",
        [
            Signal(
                "failed_domains", between(subject.distinct, _FEWEST, 60), f"{domains} do not exist"
            ),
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
    prior=-4.3,
    priors={"failed_domains": 3.0, "random_letters": 2.0, "bare_names": 3.5},
    excused=["resolver", "proxy"],
)
