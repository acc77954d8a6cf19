"""First calls that fail: to many hosts on one port, or to many ports of one host."""

from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.ports import ADMINISTRATIVE
from flowgauge.service.detector.behaviour.signals.peer import peer_to_peer
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import HOSTS_PROBED, PORTS_PROBED


def _match(subject: Subject) -> Match:
    subject.key += f" scan {subject.direction}"
    match = (_hosts if subject.fanout.kind == HOSTS_PROBED else _ports)(subject)
    udp = Signal("one_way_udp", subject.protocol == "UDP", "UDP often goes unanswered")
    return Match(f"{match.sentence} in {subject.lasted}", [*match.signals, udp], match.habit)


def _hosts(subject: Subject) -> Match:
    fanout, port, is_outbound = subject.fanout, subject.port, subject.direction == "outbound"
    subject.targets, hosts = subject.distinct, subject.how_many("host")
    subject.dst = None if subject.direction == "internal" else subject.dst  # an example
    answered = fanout.answered / (fanout.answered + fanout.events)
    return Match(
        f"{subject.src} probed {hosts} {f'on port {port}' if port else 'by ping'}",
        [
            Signal("targets", between(fanout.events, 10, 200), f"{hosts} did not answer"),
            Signal("adjacent", fanout.neighbours / fanout.events, "they are in the same networks"),
            Signal("admin_port", port in ADMINISTRATIVE, f"port {port} is for administration"),
            Signal(
                "web_port", port in (80, 443) and is_outbound, "browsers meet dead addresses too"
            ),
            Signal("usual_port", answered * is_outbound, "many others answer"),
            *peer_to_peer(subject),
        ],
        f"scan of {subject.direction} {subject.protocol} {port}",
    )


def _ports(subject: Subject) -> Match:
    subject.port, ports = None, subject.how_many("port")
    replies = subject.fanout.client_ports / subject.fanout.events * (subject.protocol == "UDP")
    return Match(
        f"{subject.src} probed {ports} of {subject.dst}",
        [
            Signal("targets", between(subject.fanout.events, 10, 200), f"{ports} did not answer"),
            Signal("adjacent", 1, "they are all on one host"),
            Signal("client_ports", replies, "traceroute and late replies go to such ports"),
        ],
    )


PATTERN = Pattern(
    name="scan",
    match=_match,
    technique="T1046",
    fanouts={HOSTS_PROBED: 12, PORTS_PROBED: 15},
    prior=-0.5,
    priors={"adjacent": 1.0, "web_port": -1.0, "usual_port": -5.0, "client_ports": -4.0},
    excused=["scanner"],
)
