"""Kerberos tickets for many services, in a cipher that is cheap to crack."""

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour.marks import Events, Mark
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.subjects import Subject

_FEWEST = 3


def _is_weak_ticket(events: Events) -> Array:
    is_weak = events.are("operation", "TGS") & events.match("cipher", r"^(rc4|des)")
    return is_weak & ~events.match("service", r"^krbtgt")


def _is_strong_ticket(events: Events) -> Array:
    return events.are("operation", "TGS") & events.match("cipher", r"^aes")


def _match(subject: Subject) -> Match:
    services = subject.how_many("service")
    subject.key, subject.peer = f"{subject.key} ticket harvest", subject.dst or ""
    rate = subject.distinct / max(subject.last_seen - subject.first_seen, 1)
    return Match(
        f"{subject.src} got weakly encrypted tickets for {services} from {subject.dst} "
        f"in {subject.lasted}",
        [
            Signal("tickets", between(subject.distinct, _FEWEST, 20), f"they are for {services}"),
            Signal("at_once", between(rate, 0.01, 0.5), "it asked for them all at once"),
            Signal("downgrade", subject.fanout.success_bits > 0, "its other tickets are strong"),
        ],
        "ticket harvest",
    )


PATTERN = Pattern(
    name="ticket_harvest",
    match=_match,
    technique="T1558.003",
    marks=[
        Mark(
            "weak_ticket",
            ["kerberos"],
            _is_weak_ticket,
            {"account": "account"},
            counts="service",
            succeeds=_is_strong_ticket,
        )
    ],
    fanouts={"weak_ticket": _FEWEST},
    prior=-2.3,
    priors={"tickets": 3.5, "downgrade": 1.0},
    excused=["scanner"],
    is_routine=True,
)
