"""Many like-sized calls to one peer, however irregular."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import (
    habit_of,
    peer_signals,
)
from flowgauge.service.detector.behaviour.subjects import Subject


def _match(subject: Subject) -> Match | None:
    if calls.is_dead(subject):
        return None
    peer = peer_signals(subject)
    many = f"{subject.connections:,} like-sized calls"
    return Match(
        f"{subject.src} made {many} to {subject.target} in {subject.lasted}",
        [calls.persistence(subject), *calls.sizes(subject), *peer],
        habit_of(subject, peer),
    )


PATTERN = Pattern(
    name="polling",
    match=_match,
    technique="T1071",
    gates=[{"connections": 150, "calls": 50, "span_s": 120, "likeness": 0.5, **calls.NOT_DNS}],
    prior=-1.5,
    is_ordinary=True,
    vagueness=0.5,
)
