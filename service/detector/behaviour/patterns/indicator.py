"""A connection or a lookup that is on one of the user's lists."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import SUBDOMAINS
from flowgauge.service.state import wording


def _match(subject: Subject) -> Match | None:
    if subject.candidate.patterns:
        return _connected(subject)
    if not subject.fanout.is_listed:
        return None
    subject.name_its_domain()
    lookup = Signal("unanswered", 1, "a lookup is not yet a connection")
    return Match(f"{subject.src} looked up {subject.name}", [lookup])


def _connected(subject: Subject) -> Match:
    connections = wording.counted(subject.connections, "connection")
    return Match(
        f"{subject.src} made {connections} to {subject.target}",
        [
            Signal("unanswered", subject.channel.failure_rate, "the peer seldom answers"),
            Signal(
                "visitor", subject.direction == "inbound", "listed addresses visit every server"
            ),
        ],
    )


PATTERN = Pattern(
    name="indicator",
    match=_match,
    technique=None,
    gates=[{"is_listed": 1}],
    fanouts={SUBDOMAINS: 25},
    prior=0.0,
    vagueness=1.0,  # a listed peer is evidence for any other pattern, which says more
)
