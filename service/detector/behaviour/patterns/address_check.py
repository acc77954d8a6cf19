"""A host that asks a public service for its own address, as stealers do before they send."""

import functools

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.behaviour import reputation
from flowgauge.service.detector.behaviour.marks import Events, Mark
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, exactly
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import OUTBOUND


@functools.cache
def _services() -> list[str]:
    return [host + name for host in ("", "www.", "api.") for name in reputation.address_echoes()]


def _asks(events: Events) -> Array:
    return events.are("name", *_services())


def _match(subject: Subject) -> Match:
    return Match(
        f"{subject.src} asked {subject.target} for its public address", [], "address check"
    )


PATTERN = Pattern(
    name="address_check",
    match=_match,
    technique="T1016.001",
    marks=[Mark("address_check", ["http", "tls"], _asks, is_notable=True)],
    gates=[{"address_check": 1, "direction": exactly(OUTBOUND)}],
    prior=-3.0,
    is_ordinary=True,
    is_prelude=True,
)
