"""Another detector's alert, weighed by its kind and by what else is known of the channel."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, exactly
from flowgauge.service.detector.behaviour.signals.peer import peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import OUTBOUND

_TECHNIQUES = {"command_signature": "T1071", "exploit_signature": "T1190"}


def _match(subject: Subject) -> Match | None:
    technique = next((id_ for mark, id_ in _TECHNIQUES.items() if subject.marks[mark]), None)
    if subject.marks["program"] and not technique:
        return None  # a policy's word on a download is evidence for `download`
    is_visit = subject.direction == "inbound" and not subject.marks["command_signature"]
    titles = subject.artifacts.get("signature", [])
    return Match(
        f"{subject.src} called {subject.target}",
        [
            *peer_signals(subject),
            Signal("tried", is_visit, "every server on the Internet is tried"),
        ],
        f"signature {titles[0]}" if titles else "",
        technique=technique,
    )


PATTERN = Pattern(
    name="signature",
    match=_match,
    technique=None,
    gates=[
        {"command_signature": 1},
        {"exploit_signature": 1},
        {"other_signature": 1, "direction": exactly(OUTBOUND)},
    ],
    prior=-2.5,
    priors={"tried": -0.5},
    excused=["scanner"],
    is_ordinary=True,
    vagueness=1.0,
)
