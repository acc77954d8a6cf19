"""One visitor who only posts to one script on a home server, which nobody else calls."""

from flowgauge.service.detector.behaviour.marks import MOST_COUNTED
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.signals.peer import internal
from flowgauge.service.detector.behaviour.signals.protocols import signature_signals
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.distinct import estimate
from flowgauge.service.detector.behaviour.tracking.rows import INBOUND, INTERNAL, PEER_WORDS

_FEWEST_POSTS = 4


def _match(subject: Subject) -> Match:
    posts, requests = subject.marks["script_post"], min(subject.channel.requests, MOST_COUNTED)
    visitors = estimate(subject.candidate.client_bits, PEER_WORDS)
    rhythm = subject.candidate.rhythm
    return Match(
        f"{subject.src} sent {subject.connections:,} requests to {subject.target} "
        f"in {subject.lasted}, and posted to a script",
        [
            Signal(
                "only_posts",
                between(posts / max(requests, 1), 0.3, 0.8),
                "it hardly does anything else",
            ),
            Signal("repeated", between(posts, 2, 40), "it posts again and again"),
            Signal("other_visitors", between(visitors, 1, 4), "other visitors post to it too"),
            Signal(
                "same_answer",
                max(rhythm.size_likeness - 0.9, 0) * 10,
                "the answers are alike, as for a login form",
            ),
            internal(subject),
            *signature_signals(subject),
        ],
        "posts to a script",
    )


PATTERN = Pattern(
    name="web_shell",
    match=_match,
    technique="T1505.003",
    gates=[{"script_post": _FEWEST_POSTS, "direction": (INBOUND, INTERNAL)}],
    prior=-1.5,
    priors={"only_posts": 2.5, "other_visitors": -4.0, "same_answer": -3.0},
)
