"""Data that leaves a workstation by mail or FTP, to a server that is not the usual one."""

from flowgauge.service.detector.behaviour.marks import Events, Mark
from flowgauge.service.detector.behaviour.pattern import (
    Gate,
    Match,
    Pattern,
    Signal,
    between,
    exactly,
)
from flowgauge.service.detector.behaviour.ports import MAIL_SENDING
from flowgauge.service.detector.behaviour.signals.peer import peer_signals
from flowgauge.service.detector.behaviour.subjects import Subject
from flowgauge.service.detector.behaviour.tracking.rows import OUTBOUND

_OUTBOUND: Gate = {"direction": exactly(OUTBOUND)}


def _match(subject: Subject) -> Match:
    host, servers = subject.candidate.host, subject.candidate.port_peers + 1
    is_mail = subject.port in MAIL_SENDING
    signals = [
        s for s in peer_signals(subject) if s.name not in ("no_server_name", "server_commands")
    ]
    if is_mail:
        signals += [
            Signal("mail_server", host.is_mail_server, "it is a mail server"),
            Signal(
                "many_mail_servers", between(servers, 3, 30), f"it mails {servers:,} servers so"
            ),
        ]
    act = "sent mail through" if is_mail else "stored a file by FTP on"
    return Match(
        f"{subject.src} {act} {subject.target}",
        signals,
        "mail" if is_mail else "ftp",
    )


PATTERN = Pattern(
    name="exfiltration",
    match=_match,
    technique="T1048.003",
    marks=[
        Mark("ftp_store", ["ftp"], Events.every, {"file": "file_name"}),
        Mark("mail", ["mail"], Events.every),
    ],
    gates=[
        {"ftp_store": 1, **_OUTBOUND},
        *({"mail": 1, "port": exactly(port), **_OUTBOUND} for port in MAIL_SENDING),
        *({"sent": 1000, "port": exactly(port), **_OUTBOUND} for port in MAIL_SENDING),
    ],
    prior=-1.5,
    priors={"mail_server": -6.0, "many_mail_servers": 3.0},
    is_routine=True,
)
