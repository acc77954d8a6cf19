"""What a channel's calls look like: their timing, their sizes and how they end."""

from collections.abc import Iterator

from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.service.detector.behaviour import wording
from flowgauge.service.detector.behaviour.pattern import Signal, between
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.channels import FEWEST_GUESSES

PRIORS = {
    "regular": 1.2,
    "persistent": 0.4,
    "like_sized": 1.8,
    "bulky": -1.5,
    "held_open": -1.5,
    "ping": -1.5,
}

FEWEST_CALLS = 12
LEAST_TIMER, _CERTAIN_TIMER = 4.5, 10  # log likelihood ratios of a timer against random calls
DEAD_FAILURE_RATE = 0.8


def is_dead(subject: Subject) -> bool:
    """Its server refuses, or never answers."""
    return subject.channel.failure_rate > DEAD_FAILURE_RATE and subject.protocol == "TCP"


def is_guessing(subject: Subject) -> bool:
    """Password guessing from outside is periodic too."""
    return subject.direction == "inbound" and subject.channel.guesses >= FEWEST_GUESSES


def is_excused(subject: Subject) -> bool:
    """An outage, or monitoring."""
    channel = subject.channel
    if channel.peer_bits >= 20 and channel.failure_rate > 0.5:
        return True
    return subject.direction == "internal" and subject.candidate.port_peers >= 8


def timing(subject: Subject) -> Iterator[Signal]:
    """Whether the calls fit a timer, and how many there have been."""
    rhythm = subject.candidate.rhythm
    if rhythm.evidence >= LEAST_TIMER:
        every = wording.period(rhythm.period_s, rhythm.jitter_s)
        yield Signal("regular", min(rhythm.evidence / _CERTAIN_TIMER, 1), f"a call every {every}")
    yield persistence(subject)


def persistence(subject: Subject) -> Signal:
    """How many calls there have been."""
    calls = subject.channel.calls
    return Signal("persistent", between(calls, FEWEST_CALLS, 300), f"it has called {calls:,} times")


def sizes(subject: Subject) -> Iterator[Signal]:
    """Whether the calls are small, alike and brief, as check-ins are."""
    channel, rhythm = subject.channel, subject.candidate.rhythm
    size, duration = wording.size(rhythm.size), wording.span(channel.duration_s)
    if rhythm.size:
        yield Signal("like_sized", rhythm.size_likeness, f"most calls carry about {size}")
    yield Signal("bulky", between(rhythm.size, 2e4, 2e5), f"{size} a call is a transfer of content")
    yield Signal(
        "held_open", between(channel.duration_s, 10, 60), f"calls stay open for {duration}"
    )
    is_ping = channel.ends.protocol not in (TCP, UDP) and rhythm.size < 1000
    yield Signal("ping", is_ping, "they are ordinary pings")
