"""Far more sent to a resolver over HTTPS or TLS than any browsing would ask of it."""

from flowgauge.service.detector.behaviour.marks import Mark
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between, exactly
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import (
    OUTBOUND,
)
from flowgauge.service.state import wording

_SMALLEST = 2_000_000  # bytes: some ten thousand queries
_RESOLVERS = r"^(dns|doh|dot)\d*[.-]|[.-](dns|doh)\.[a-z]+$|^one\.one\.one\.one$"
_DNS_OVER_TLS = 853


def _match(subject: Subject) -> Match:
    channel, host = subject.channel, subject.candidate.host
    sent = max(channel.sent, channel.uploaded + channel.uploading)
    rate = sent / max(subject.last_seen - subject.first_seen, 600)
    a_peer = sent / (host.named_peers + host.nameless_peers + 1)
    return Match(
        f"{subject.src} sent {wording.size(sent)} of encrypted DNS queries "
        f"to {subject.target} in {subject.lasted}",
        [
            Signal(
                "query_rate", between(rate, 200, 5000), f"that is {wording.size(rate)} a second"
            ),
            Signal("unused_answers", between(a_peer, 2e4, 1e6), "few connections come of them"),
            Signal("relay", host.is_resolver, "it resolves names for other hosts"),
        ],
        "encrypted DNS",
    )


PATTERN = Pattern(
    name="doh_tunnel",
    match=_match,
    technique="T1572",
    marks=[
        Mark("resolver", ["tls"], lambda events: events.match("name", _RESOLVERS), is_notable=True)
    ],
    gates=[
        {volume: _SMALLEST, "direction": exactly(OUTBOUND), **server}
        for volume in ("sent", "uploaded")
        for server in ({"resolver": 1}, {"port": exactly(_DNS_OVER_TLS)})
    ],
    prior=-3.0,
    priors={"query_rate": 2.5, "unused_answers": 3.0},
    excused=["resolver", "proxy"],
)
