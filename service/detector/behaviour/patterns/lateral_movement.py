"""SSH, SMB, RDP and the like, from one home host to others."""

from flowgauge.feature_extractor.base.addresses import enclosing_network
from flowgauge.service.detector.behaviour.pattern import Match, Pattern, Signal, between
from flowgauge.service.detector.behaviour.ports import SERVICE_NAMES
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import (
    DAY_S,
    HOSTS_ADMINISTERED,
    SERVERS_ADMINISTERED,
)

_MOST_NAMED = 3


def _match(subject: Subject) -> Match:
    fanout, host = subject.fanout, subject.candidate.host
    services = [name for bit, name in enumerate(SERVICE_NAMES) if fanout.services >> bit & 1]
    is_to_servers = fanout.kind == SERVERS_ADMINISTERED
    subject.key += " lateral movement"
    kept = zip(fanout.target_highs, fanout.target_lows, strict=True)
    subject.reached = [enclosing_network([int(high), int(low)]) for high, low in kept if low]
    subject.targets, over = subject.distinct, ", ".join(services)
    subject.dst = subject.dst if subject.targets == 1 else None
    subject.port = subject.port if len(services) == 1 else None
    is_few = len(subject.reached) == subject.targets <= _MOST_NAMED
    hosts = (
        " and ".join(subject.reached) if is_few else subject.dst or subject.how_many("home host")
    )
    watched_s = (fanout.began - host.first_seen) * (subject.last_seen - fanout.began < DAY_S)
    return Match(
        f"{subject.src} reached {hosts} over {over} in {subject.lasted}",
        [
            Signal("targets", between(subject.targets, 1, 12), f"it reached {hosts}"),
            Signal("services", between(len(services), 1, 3), f"it used {over}"),
            Signal("new_habit", between(watched_s, 3600, DAY_S), "it had not done so before"),
            Signal("from_server", host.is_server, "it is a server, which may manage them"),
            Signal("to_servers", is_to_servers, "they are servers, or many hosts reach them"),
        ],
        f"lateral movement over {over}" + " to servers" * is_to_servers,
    )


PATTERN = Pattern(
    name="lateral_movement",
    match=_match,
    technique="T1021",
    fanouts={HOSTS_ADMINISTERED: 1, SERVERS_ADMINISTERED: 1},
    prior=-1.8,
    priors={"services": 2.2, "new_habit": 1.5, "from_server": -1.5, "to_servers": -1.5},
    excused=["scanner", "backup"],
    is_routine=True,
)
