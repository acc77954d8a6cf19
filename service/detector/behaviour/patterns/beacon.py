"""Calls to one peer on a timer, which may be randomised and may miss calls."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import (
    habit_of,
    peer_signals,
)
from flowgauge.service.detector.behaviour.subjects import Subject


def _match(subject: Subject) -> Match | None:
    if calls.is_dead(subject):
        return None
    rhythm, peer = subject.candidate.rhythm, peer_signals(subject)
    every = f"every {calls.period(rhythm)}"
    is_unbroken = rhythm.period_s * subject.channel.calls > 0.6 * (
        subject.last_seen - subject.first_seen
    )
    how = f"{every} for" if is_unbroken else f"{subject.connections:,} times, lately {every}, in"
    jitter = between(rhythm.jitter_s / rhythm.period_s, 0.05, 0.3) * (rhythm.jitter_s > 1)
    return Match(
        f"{subject.src} called {subject.target} {how} {subject.lasted}",
        [
            *calls.regularity(subject),
            Signal("jittered", jitter, "its timer is randomised"),
            calls.persistence(subject),
            *calls.sizes(subject),
            *peer,
        ],
        habit_of(subject, peer),
    )


PATTERN = Pattern(
    name="beacon",
    match=_match,
    technique="T1071",
    gates=[
        {"calls": calls.FEWEST_CALLS, "timer": calls.LEAST_TIMER, "timed_s": 360, **calls.NOT_DNS}
    ],
    prior=-2.3,
    priors={"jittered": 0.6},
    is_ordinary=True,
)
