"""A host that calls out, and then sends a command shell's banner, prompt or output."""

from flowgauge.feature_extractor.base.records import APPLICATIONS
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, exactly
from flowgauge.service.detector.behaviour.signals.peer import internal
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import (
    INTERNAL,
    OUTBOUND,
)


def _match(subject: Subject) -> Match:
    sentence = f"{subject.src} gave {subject.target} a command shell"
    return Match(sentence, [internal(subject)], "reverse shell")


PATTERN = Pattern(
    name="reverse_shell",
    match=_match,
    technique="T1059",
    gates=[
        {"application": exactly(APPLICATIONS.index("shell")), "direction": exactly(way)}
        for way in (OUTBOUND, INTERNAL)
    ],
    prior=3.5,
)
