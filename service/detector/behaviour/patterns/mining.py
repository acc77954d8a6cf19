"""A session with a mining pool, told by its protocol, Stratum."""

from flowgauge.feature_extractor.base.records import APPLICATIONS
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, exactly
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import (
    OUTBOUND,
)


def _match(subject: Subject) -> Match:
    return Match(f"{subject.src} mines a cryptocurrency for {subject.target}", [], "mining")


PATTERN = Pattern(
    name="mining",
    match=_match,
    technique="T1496",
    gates=[{"application": exactly(APPLICATIONS.index("stratum")), "direction": exactly(OUTBOUND)}],
    prior=2.5,
)
