"""A program that is fetched from outside. It says little, until a new channel follows it."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, exactly
from flowgauge.service.detector.behaviour.signals.peer import peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import OUTBOUND


def _match(subject: Subject) -> Match:
    signals = [signal for signal in peer_signals(subject) if signal.name != "program"]
    return Match(f"{subject.src} downloaded a program from {subject.target}", signals)


PATTERN = Pattern(
    name="download",
    match=_match,
    technique="T1105",
    gates=[{"program": 1, "direction": exactly(OUTBOUND)}],
    prior=-3.0,
    is_ordinary=True,
    is_prelude=True,
)
