"""Many like-sized calls to one peer, however irregular."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, exactly
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject


def _match(subject: Subject) -> Match | None:
    rhythm = subject.candidate.rhythm
    is_beacon = (
        rhythm.evidence >= calls.LEAST_TIMER and rhythm.period_s * subject.channel.calls >= 360
    )
    if (
        is_beacon
        or calls.is_dead(subject)
        or calls.is_guessing(subject)
        or calls.is_excused(subject)
    ):
        return None
    many = f"{subject.connections:,} like-sized calls"
    return Match(
        f"{subject.src} made {many} to {subject.target} in {subject.lasted}",
        [calls.persistence(subject), *calls.sizes(subject), *peer_signals(subject)],
    )


PATTERN = Pattern(
    name="polling",
    match=_match,
    technique="T1071",
    gates=[{"connections": 150, "calls": 50, "span_s": 120, "likeness": 0.5, "is_dns": exactly(0)}],
    prior=-1.5,
    is_ordinary=True,
)
