"""Calls to one peer on a timer, which may be randomised and may miss calls."""

from flowgauge.service.detector.behaviour import wording
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between, exactly
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject

GATE = {
    "calls": calls.FEWEST_CALLS,
    "timer": calls.LEAST_TIMER,
    "timed_s": 360,
    "is_dns": exactly(0),
}


def _match(subject: Subject) -> Match | None:
    if calls.is_dead(subject) or calls.is_guessing(subject) or calls.is_excused(subject):
        return None
    rhythm = subject.candidate.rhythm
    every = wording.period(rhythm.period_s, rhythm.jitter_s)
    jitter = between(rhythm.jitter_s / rhythm.period_s, 0.05, 0.3) * (rhythm.jitter_s > 1)
    return Match(
        f"{subject.src} called {subject.target} every {every} for {subject.lasted}",
        [
            *calls.timing(subject),
            Signal("jittered", jitter, "its timer is randomised"),
            *calls.sizes(subject),
            *peer_signals(subject),
        ],
    )


PATTERN = Pattern(
    name="beacon",
    match=_match,
    technique="T1071",
    gates=[GATE],
    prior=-2.0,
    priors={"jittered": 0.6},
    is_ordinary=True,
)
