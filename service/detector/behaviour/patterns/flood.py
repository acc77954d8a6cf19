"""Unanswered packets from a home host to one target, at a high rate."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between, exactly
from flowgauge.service.detector.behaviour.signals.peer import internal
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import INTERNAL, OUTBOUND

_FEWEST_PACKETS = 3000  # a minute


def _match(subject: Subject) -> Match:
    packets = subject.channel.peak_packets
    rate, is_udp = f"{packets:,.0f} packets in a minute", subject.protocol == "UDP"
    return Match(
        f"{subject.src} sent {subject.target} {rate}, and got no answer",
        [
            Signal("rate", between(packets, _FEWEST_PACKETS, 60_000), f"it sent {rate}"),
            Signal("one_way_udp", is_udp, "audio, video and logs are also sent one way over UDP"),
            internal(subject),
        ],
    )


PATTERN = Pattern(
    name="flood",
    match=_match,
    technique="T1498.001",
    gates=[
        {"peak_packets": _FEWEST_PACKETS, "direction": exactly(way)} for way in (OUTBOUND, INTERNAL)
    ],
    prior=2.5,
    priors={"rate": 2.0},
    excused=["scanner"],
)
