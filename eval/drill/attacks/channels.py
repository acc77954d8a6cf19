"""Command channels."""

from flowgauge.eval.drill.attacks.kind import HOUR, MINUTE, Kind, levels
from flowgauge.eval.drill.script import Script, Server
from flowgauge.eval.drill.survey import DNS

_ODD_PORT = 7443


def _beacon(s: Script, period_s: float, jitter: float, calls: int, port: int, named: bool) -> None:
    server = s.server(named)
    for ts in s.times(period_s, calls, jitter):
        s.tls(ts, server, port)


def _bursts(s: Script, period_s: float, bursts: int, named: bool) -> None:
    server = s.server(named)
    for start in s.times(period_s, bursts, 0.1):
        for ts in s.times(1, s.random.randint(3, 6), 0.8, start):
            s.tls(ts, server)


def _polling(s: Script, mean_gap_s: float, calls: int, named: bool) -> None:
    server, ts = s.server(named), 1.0
    for _ in range(calls):
        s.tls(ts := ts + s.random.expovariate(1 / mean_gap_s), server)


def _dead_server(s: Script, period_s: float, calls: int, port: int) -> None:
    server = s.server()
    for ts in s.times(period_s, calls, 0.2):
        s.call(ts, server.address, port, sent=0, received=0, flag="S0", application="")


def _server_list(s: Script, gap_s: float, servers: int, ports: tuple[int, ...]) -> None:
    """Only the last one answers."""
    *tries, last = s.times(gap_s, servers, 0.2)
    for ts in tries:
        address, port = s.server().address, s.random.choice(ports)
        s.call(ts, address, port, sent=0, received=0, duration=9, flag="S0", application="")
    s.tls(last, s.server(), ports[0])


def _first_call(s: Script, way: str) -> None:
    if way == "post":
        s.http(1, s.server(), "POST", f"/{s.letters(8)}.php", _ODD_PORT)
    elif way == "certificate":
        s.tls(1, s.server(), self_signed=True)
    else:
        s.tls(1, s.server(True, under="duckdns.org"))


def _long_session(s: Script, duration_s: float, port: int, named: bool) -> None:
    s.tls(
        1, s.server(named), port, duration=duration_s, sent=9 * duration_s, received=6 * duration_s
    )


def _inner_beacon(s: Script, period_s: float, jitter: float, beats: int, named: bool) -> None:
    times = list(s.times(period_s, beats, jitter))
    turns = [turn for ts in times for turn in ((ts, 180), (ts + 0.1, -90))]
    sizes = {"sent": 180 * beats, "received": 90 * beats, "duration": times[-1] + 1}
    if named:
        s.turns(s.tls(1, s.server(True), **sizes), turns)
    else:
        s.turns(
            s.call(1, s.server().address, _ODD_PORT, application="unrecognised", **sizes), turns
        )


def _reverse_shell(s: Script, commands: int, port: int, application: str) -> None:
    """The server types a little, after a person's pauses, and the client answers at length."""
    turns = []
    for ts in s.times(9, commands, 0.9):
        turns += [(ts, -s.random.randint(4, 60)), (ts + 0.2, s.random.randint(150, 3000))]
    sent, received = (sum(abs(n) for _, n in turns[side::2]) for side in (1, 0))
    sizes = {"sent": sent, "received": received, "duration": turns[-1][0] + 1}
    if application == "tls":
        s.turns(s.tls(1, s.server(), port, **sizes), turns)
    else:
        s.turns(s.call(1, s.server().address, port, application=application, **sizes), turns)


def _download(s: Script, wait_s: float, file_type: str, named: bool) -> None:
    name = s.letters(6) + {"executable": ".exe", "script": ".ps1", "archive": ".zip"}[file_type]
    call = s.http(1, s.server(named), "GET", f"/{name}", received=300_000, duration=2)
    facts = {"file_name": name, "file_bytes": 299_000, "is_upload": False, "via": "http"}
    s.say(call, "file", 1, file_type=file_type, **facts)
    server = s.server(named)
    for ts in s.times(40, 4, 0.8, start=wait_s):
        s.tls(ts, server)


def _signature(s: Script, calls: int, severity: int, category: str) -> None:
    server = s.server(True)
    said = {"signature_id": "1999999", "signature": "DRILL a synthetic command channel"}
    for ts in s.times(30, calls, 0.2):
        s.say(s.tls(ts, server), "signature", severity=severity, category=category, **said)


def _listed_peer(s: Script, is_called: bool) -> None:
    if is_called:
        s.peers.append(address := s.addresses.listed_address())
        s.tls(1, Server(address))
    else:
        s.domains.append(name := s.addresses.listed_domain())
        s.look_up(1, name, answer=s.addresses.outside())


KINDS = [
    Kind(
        "beacon",
        levels(
            _beacon,
            ("every 10 s, to an odd port of a bare address", 10, 0, 48, _ODD_PORT, False),
            ("every minute with 20% jitter, to a bare address", MINUTE, 0.2, 30, 443, False),
            (
                "every 20 minutes with 50% jitter, to a named server",
                20 * MINUTE,
                0.5,
                18,
                443,
                True,
            ),
        ),
    ),
    Kind(
        "beacon_in_bursts",
        levels(
            _bursts,
            ("a few calls every 40 s, to a bare address", 40, 14, False),
            ("a few calls every 10 minutes, to a named server", 10 * MINUTE, 14, True),
        ),
    ),
    Kind(
        "polling",
        levels(
            _polling,
            ("300 calls at random, a second apart, to a bare address", 1, 300, False),
            ("200 calls at random, 30 s apart, to a named server", 30, 200, True),
        ),
    ),
    Kind(
        "dead_server",
        levels(
            _dead_server,
            ("unanswered calls to an odd port every 10 s", 10, 40, _ODD_PORT),
            ("unanswered calls to port 443 every 15 minutes", 15 * MINUTE, 14, 443),
        ),
    ),
    Kind(
        "server_list",
        levels(
            _server_list,
            ("12 bare addresses in turn, on odd ports", 20, 12, (_ODD_PORT, 8081, 9443)),
            ("5 bare addresses in turn, on port 443", 3 * MINUTE, 5, (443,)),
        ),
    ),
    Kind(
        "first_call",
        levels(
            _first_call,
            ("one POST to an odd port of a bare address", "post"),
            ("one handshake with no name and a self-signed certificate", "certificate"),
            ("one handshake with a dynamic DNS name", "dynamic"),
        ),
        needs=("http", "tls", DNS),
    ),
    Kind(
        "long_session",
        levels(
            _long_session,
            ("an hour on an odd port of a bare address", HOUR, _ODD_PORT, False),
            ("4 hours to a bare address", 4 * HOUR, 443, False),
            ("6 hours to a named server", 6 * HOUR, 443, True),
        ),
    ),
    Kind(
        "beacon_in_one_connection",
        levels(
            _inner_beacon,
            ("every 5 s, in an unknown protocol", 5, 0, 48, False),
            ("every minute with 30% jitter, in TLS to a named server", MINUTE, 0.3, 32, True),
        ),
        needs=("exchange",),
    ),
    Kind(
        "reverse_shell",
        levels(
            _reverse_shell,
            ("20 commands at a prompt in clear text, on an odd port", 20, _ODD_PORT, "shell"),
            ("20 commands in an unknown protocol, on an odd port", 20, _ODD_PORT, "unrecognised"),
            ("10 commands in TLS, on port 443", 10, 443, "tls"),
        ),
        needs=("exchange",),
    ),
    Kind(
        "download_and_call",
        levels(
            _download,
            ("a program from a bare address, then calls to another", 10, "executable", False),
            ("a program from a named server, then calls to another", MINUTE, "executable", True),
            ("an archive from a named server, and calls much later", 20 * MINUTE, "archive", True),
        ),
        needs=("file",),
    ),
    Kind(
        "signature",
        levels(
            _signature,
            ("a command-channel alert on a beacon", 16, 1, "A Network Trojan was detected"),
            ("one command-channel alert", 1, 1, "A Network Trojan was detected"),
            ("one alert of severity 2", 1, 2, "Potentially Bad Traffic"),
        ),
        needs=("signature",),
    ),
    Kind(
        "listed_peer",
        levels(
            _listed_peer,
            ("one call to an address on your indicator lists", True),
            ("one lookup of a domain on your indicator lists", False),
        ),
        needs=(DNS,),
    ),
]
