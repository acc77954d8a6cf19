"""A remote desktop session from outside, which carried more than a login screen."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between, exactly
from flowgauge.service.detector.behaviour.ports import (
    RDP_PORT,
)
from flowgauge.service.detector.behaviour.signals.peer import peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import INBOUND
from flowgauge.service.state import wording

_PORTS = {RDP_PORT: "RDP", 5900: "VNC"}
_SMALLEST = 500_000  # bytes


def _match(subject: Subject) -> Match:
    channel = subject.channel
    size = channel.received / max(channel.connections, 1)
    return Match(
        f"{subject.src} had a remote desktop session with {subject.target} from outside, "
        f"of {wording.size(channel.received)}",
        [
            Signal(
                "desktop_used", between(size, 1e5, 5e6), f"it saw {wording.size(size)} a session"
            ),
            *peer_signals(subject),
        ],
        f"{_PORTS[subject.channel.ends.port]} from outside",
    )


PATTERN = Pattern(
    name="remote_desktop",
    match=_match,
    technique="T1133",
    gates=[
        {"received": _SMALLEST, "port": exactly(port), "direction": exactly(INBOUND)}
        for port in _PORTS
    ],
    prior=-1.5,
    priors={"desktop_used": 2.5},
    is_ordinary=True,
    is_routine=True,
)
