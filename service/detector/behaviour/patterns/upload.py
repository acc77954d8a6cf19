"""Outbound connections that send far more than they receive."""

from flowgauge.service.detector.behaviour import wording
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between, exactly
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S, OUTBOUND

_SMALLEST = 1_000_000  # bytes a day


def _match(subject: Subject) -> Match | None:
    if calls.is_excused(subject):
        return None
    channel, host = subject.channel, subject.candidate.host
    sent = channel.uploaded + channel.uploading
    days = max((subject.last_seen - host.first_seen) / DAY_S, 1)
    usual = max(host.sent - channel.uploaded, 0) / days
    otherwise = f"it otherwise sends {wording.size(usual)} a day"
    return Match(
        f"{subject.src} uploaded {wording.size(sent)} to {subject.target}",
        [
            Signal("volume", between(sent, _SMALLEST, 1e10), f"it sent {wording.size(sent)}"),
            Signal("above_usual", between(sent / (usual + 1e5), 0.5, 20), otherwise),
            *peer_signals(subject),
        ],
    )


PATTERN = Pattern(
    name="upload",
    match=_match,
    technique="T1048",
    gates=[{"uploaded": _SMALLEST, "direction": exactly(OUTBOUND), "is_dns": exactly(0)}],
    prior=-2.2,
    priors={"volume": 3.6, "above_usual": 1.2},
    excused=["backup"],
    is_ordinary=True,
)
