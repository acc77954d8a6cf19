"""One long connection, also while it is open."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.signals import calls
from flowgauge.service.detector.behaviour.signals.peer import (
    peer_signals,
)
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.state import wording

_SHORTEST_S = 600
_PUSH_PORTS = (993, 1883, 8883, 5222, 5223, 5228)  # IMAP, MQTT, XMPP, and phones' notifications


def _match(subject: Subject) -> Match:
    channel, lasted = subject.channel, wording.span(subject.channel.longest_s)
    rate = f"{wording.size(channel.longest_rate)} a second each way, as a call or VPN does"
    length = between(channel.longest_s, _SHORTEST_S, 12 * 3600)
    retries = between(channel.failures, 2, 10) * channel.failures / max(channel.connections, 1)
    return Match(
        f"{subject.src} kept a session with {subject.target} open for {lasted}",
        [
            Signal("long", length, f"it stayed open for {lasted}"),
            Signal("streaming", between(channel.longest_rate, 500, 5000), f"it carries {rate}"),
            Signal(
                "push_port", subject.port in _PUSH_PORTS, "its protocol is made for long sessions"
            ),
            Signal("retried", retries, f"{channel.failures:,} other calls to it failed"),
            *peer_signals(subject),
        ],
    )


PATTERN = Pattern(
    name="long_session",
    match=_match,
    technique="T1071",
    gates=[{"longest_s": _SHORTEST_S, **calls.NOT_DNS}],
    prior=-3.2,
    priors={"long": 3.3, "streaming": -2.0, "retried": 1.5, "push_port": -1.0},
    excused=["backup"],
    is_ordinary=True,
)
