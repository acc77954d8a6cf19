"""What a channel's calls look like: their timing, their sizes and how they end."""

from collections.abc import Iterator

from flowgauge.service.detector.behaviour.pattern import Gate, Signal, between, exactly
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.channels import FEWEST_GUESSES
from flowgauge.service.detector.behaviour.tracking.rows import Rhythm
from flowgauge.service.state import wording

PRIORS = {
    "regular": 1.2,
    "persistent": 0.4,
    "like_sized": 1.8,
    "bulky": -1.5,
    "held_open": -1.5,
    "ping": -1.5,
    "guessing": -5.0,
}

FEWEST_CALLS = 12
LEAST_TIMER, _CERTAIN_TIMER = 4.5, 10  # log likelihood ratios of a timer against random calls
DEAD_FAILURE_RATE = 0.8
NOT_DNS: Gate = {"is_dns": exactly(0)}  # for gates: queries have patterns of their own


def is_dead(subject: Subject) -> bool:
    """Its server refuses, or never answers."""
    return subject.channel.failure_rate >= DEAD_FAILURE_RATE and subject.protocol == "TCP"


def period(rhythm: Rhythm) -> str:
    """Such as `5 s (±1)`."""
    unit_s, unit = (60, "minutes") if rhythm.period_s >= 590 else (1, "s")
    jitter = round(rhythm.jitter_s / unit_s)
    return f"{rhythm.period_s / unit_s:.0f} {unit}" + (f" (±{jitter})" if jitter else "")


def regularity(subject: Subject) -> Iterator[Signal]:
    """Whether the latest calls fit a timer."""
    rhythm = subject.candidate.rhythm
    if rhythm.evidence >= LEAST_TIMER:
        value = min(rhythm.evidence / _CERTAIN_TIMER, 1)
        yield Signal("regular", value, f"its latest calls came every {period(rhythm)}")


def persistence(subject: Subject) -> Signal:
    """How many calls there have been."""
    value = between(subject.channel.calls, FEWEST_CALLS, 300)
    return Signal("persistent", value, f"it has called {subject.connections:,} times")


def sizes(subject: Subject) -> Iterator[Signal]:
    """Whether the calls are small, alike and brief, as check-ins are."""
    channel, rhythm = subject.channel, subject.candidate.rhythm
    size, duration = wording.size(rhythm.size), wording.span(channel.duration_s)
    if rhythm.size:
        yield Signal("like_sized", rhythm.size_likeness, f"most calls carry about {size}")
    yield Signal("bulky", between(rhythm.size, 2e4, 2e5), f"{size} a call is a transfer of content")
    is_kept_alive = channel.calls > 2 * channel.connections
    held = between(channel.duration_s, 10, 60) * (not is_kept_alive)
    yield Signal("held_open", held, f"calls stay open for {duration}")
    is_ping = subject.protocol not in ("TCP", "UDP") and rhythm.size < 1000
    yield Signal("ping", is_ping, "they are ordinary pings")
    is_guessing = subject.direction == "inbound" and channel.guesses >= FEWEST_GUESSES
    yield Signal("guessing", is_guessing, "they are guesses at a password, which every server gets")
