"""Outbound connections that send far more than they receive."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between, exactly
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S, OUTBOUND
from flowgauge.service.state import wording

_SMALLEST = 1_000_000  # bytes a day
_COMMON = ("shared_peer", "well_known")


def _match(subject: Subject) -> Match:
    channel, host = subject.channel, subject.candidate.host
    sent = channel.uploaded + channel.uploading
    days = max((subject.last_seen - host.first_seen) / DAY_S, 1)
    usual = max(host.sent - channel.uploaded, 0) / days
    otherwise = f"it otherwise sends {wording.size(usual)} a day"
    # Data is stolen through services that everyone uses, so those excuse it less than a beacon.
    peer = peer_signals(subject)
    common = max((s for s in peer if s.name in _COMMON), key=lambda s: s.value, default=None)
    return Match(
        f"{subject.src} uploaded {wording.size(sent)} to {subject.target}",
        [
            Signal(
                "volume", 1.25 * between(sent, _SMALLEST, 1e11), f"it sent {wording.size(sent)}"
            ),
            Signal("above_usual", between(sent / (usual + 1e5), 0.5, 20), otherwise),
            *(signal for signal in peer if signal.name not in _COMMON),
            *([common._replace(name="common_service")] if common else []),
        ],
    )


PATTERN = Pattern(
    name="upload",
    match=_match,
    technique="T1048",
    gates=[{"uploaded": _SMALLEST, "direction": exactly(OUTBOUND), **calls.NOT_DNS}],
    prior=-2.6,
    priors={"volume": 3.6, "above_usual": 1.2, "common_service": -2.0},
    excused=["backup"],
    is_ordinary=True,
)
