"""Calls that go on although the server refuses, or never answers."""

from flowgauge.feature_extractor.base.services import TCP
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between, exactly
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import (
    internal,
    peer_signals,
)
from flowgauge.service.detector.behaviour.subjects import Subject


def _match(subject: Subject) -> Match | None:
    channel = subject.channel
    if channel.is_part_of_scan:  # which is a finding of its own
        return None
    times = f"{channel.failures:,} times in {subject.lasted}"
    outage = between(subject.candidate.host.failure_rate, 0.4, 0.8)
    return Match(
        f"{subject.src} called {subject.target} {times} and could not connect",
        [
            *calls.regularity(subject),
            calls.persistence(subject),
            Signal("outage", outage, "its calls to other peers fail too"),
            internal(subject),
            Signal("broken_server", channel.peer_bits > 3, "other hosts cannot reach it either"),
            *peer_signals(subject),
        ],
    )


PATTERN = Pattern(
    name="dead_server",
    match=_match,
    technique="T1071",
    gates=[
        {
            "calls": calls.FEWEST_CALLS,
            "span_s": 120,
            "failure_rate": calls.DEAD_FAILURE_RATE,
            "protocol": exactly(TCP),
        }
    ],
    prior=0.0,
    priors={"outage": -3.0, "broken_server": -1.0},
    excused=["scanner"],
    is_ordinary=True,
)
