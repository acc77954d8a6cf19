"""Many pings whose size or payload is no operating system's."""

from flowgauge.service.detector.behaviour.marks import Events, Mark
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.signals.peer import peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject

_FEWEST = 8


def _match(subject: Subject) -> Match:
    count = subject.marks["odd_ping"]
    pings = f"{'over ' * (count > 100)}{min(count, 100)} pings"
    return Match(
        f"{subject.src} sent {subject.dst} {pings} that carry data, in {subject.lasted}",
        [
            Signal("odd_pings", between(count, _FEWEST, 60), f"there are {pings}"),
            *peer_signals(subject),
        ],
        "odd pings",
    )


PATTERN = Pattern(
    name="icmp_tunnel",
    match=_match,
    technique="T1095",
    marks=[Mark("odd_ping", ["icmp"], Events.every)],
    gates=[{"odd_ping": _FEWEST}],
    prior=-0.5,
    priors={"odd_pings": 3.0},
)
