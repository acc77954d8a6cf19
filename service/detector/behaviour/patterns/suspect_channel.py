"""A channel that is suspect from its first connection, by several signs together."""

from flowgauge.service.detector.behaviour.pattern import (
    Gate,
    Match,
    Pattern,
    Signal,
    between,
    exactly,
)
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import habit_of, peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import OUTBOUND
from flowgauge.service.state import wording

_MARKS = (
    "bare_host", "post", "no_agent", "interpreter", "upgrade", "no_server_name", "self_signed",
    "stage", "server_commands",
)  # fmt: skip
_SIGNS = [mark for mark in _MARKS if mark != "no_agent"]
_OUTBOUND: Gate = {"direction": exactly(OUTBOUND), **calls.NOT_DNS}
# Countless devices do no more than this with a real certificate, which outweighs it.
_NOT_ISSUED: Gate = {"issued": exactly(0), **_OUTBOUND}
_FEWEST_CALLS, _BRIEF_S = 3, 30  # with less of both, nothing has come of it yet
_FEWER_THAN_A_SWARM = 0, 24  # odd ports called; with more, `peer_to_peer` outweighs all else


def _match(subject: Subject) -> Match:
    signals, count = peer_signals(subject), subject.connections
    times = f" {count:,} times in {subject.lasted}" if count > 1 else ""
    habit = habit_of(subject, signals)
    if habit or any(map(subject.marks.get, _SIGNS)):  # or else `beacon` judges its calls
        signals.append(Signal("repeated", between(count, 2, 40), f"it has called{times}"))
        signals += calls.regularity(subject)
    sent = subject.channel.uploaded + subject.channel.uploading
    if sending := between(sent, 5e4, 5e5):
        signals.append(Signal("sending", sending, f"it sent {wording.size(sent)}, and got little"))
    elif count < _FEWEST_CALLS and subject.last_seen - subject.first_seen < _BRIEF_S:
        signals.append(Signal("brief", 1, "it has hardly been used"))
    technique = "T1071.001" if subject.channel.requests else None
    return Match(f"{subject.src} called {subject.target}{times}", signals, habit, technique)


PATTERN = Pattern(
    name="suspect_channel",
    match=_match,
    technique="T1071",
    gates=[
        *({mark: 1, **_OUTBOUND} for mark in _MARKS if mark != "no_server_name"),
        {"no_server_name": 1, **_NOT_ISSUED},
        {"is_odd_service": 1, "odd_ports_called": _FEWER_THAN_A_SWARM, **_NOT_ISSUED},
        {"calls": 6, "timer": calls.LEAST_TIMER, "is_named": exactly(0), **_OUTBOUND},
    ],
    prior=-4.5,
    priors={"repeated": 1.5, "sending": 1.0, "brief": -0.2},
    is_ordinary=True,
    vagueness=1.5,
)
