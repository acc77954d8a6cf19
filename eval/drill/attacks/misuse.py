"""Tunnels, theft of data, and other uses of a host that has been taken."""

from flowgauge.eval.drill.attacks.kind import MINUTE, Kind, levels
from flowgauge.eval.drill.script import NXDOMAIN, TXT, Script, Server
from flowgauge.eval.drill.survey import DNS, PAYLOAD
from flowgauge.feature_extractor.base.services import ICMP

_MB = 1e6
_ECHO_REQUEST = 8


def _dga(s: Script, gap_s: float, domains: int) -> None:
    for ts in s.times(gap_s, domains, 0.5):
        s.domains.append(name := f"{s.letters(12)}.{s.random.choice(['com', 'net', 'org'])}")
        s.look_up(ts, name, rcode=NXDOMAIN)


def _dns_tunnel(s: Script, gap_s: float, queries: int, letters: int) -> None:
    domain = s.domain()
    for ts in s.times(gap_s, queries, 0.9):
        s.look_up(ts, f"{s.letters(letters)}.{domain}", type=TXT if letters > 20 else 1)


def _dns_commands(s: Script, period_s: float, queries: int) -> None:
    server, name = s.server().address, f"www.{s.domain()}"
    for ts in s.times(period_s, queries, 0.3):
        s.look_up(ts, name, type=TXT, server=server)


def _doh_tunnel(s: Script, gap_s: float, queries: int) -> None:
    """Through a public resolver, with a new connection for each thousand queries."""
    server, duration_s = Server(s.server().address, "dns.quad9.net"), 1000 * gap_s
    s.domains.append(str(server.name))
    s.look_up(0, str(server.name), answer=server.address)
    for ts in s.times(duration_s, queries // 1000):
        s.tls(ts, server, sent=s.about(300_000), received=s.about(400_000), duration=duration_s)


def _icmp_tunnel(s: Script, gap_s: float, pings: int, size: int) -> None:
    server, ping = s.server().address, {"protocol": ICMP, "src_port": _ECHO_REQUEST}
    for ts in s.times(gap_s, pings, 0.5):
        sent = s.about(size, 0.6)
        call = s.call(
            ts, server, 0, sent=sent + 8, received=0, duration=0.05, application="", **ping
        )
        s.say(call, "icmp", request_bytes=int(sent))


def _upload(s: Script, size: float, flows: int, gap_s: float, named: bool) -> None:
    server = s.server(named)
    for ts in s.times(gap_s, flows, 0.9):
        s.tls(ts, server, sent=size / flows, received=5000, duration=1 + size / flows / (5 * _MB))


def _stealer(s: Script, way: str, asks_its_address: bool) -> None:
    if asks_its_address:
        echo = Server(s.addresses.outside(), "ifconfig.co")
        s.look_up(0, str(echo.name), answer=echo.address)
        s.http(1, echo, "GET", "/", sent=120, received=200)
    server, sizes = s.server(True), {"sent": 400_000, "received": 900, "duration": 4}
    call = s.call(
        5,
        server.address,
        587 if way == "mail" else 21,
        application="other",
        name=server.name,
        **sizes,
    )
    s.say(call, way, **{"method": "STOR", "file_name": "taken.zip"} if way == "ftp" else {})


def _mining(s: Script, minutes: int, is_encrypted: bool) -> None:
    turns = [t for ts in s.times(25, 2 * minutes, 0.9) for t in ((ts, -350), (ts + 5, 190))]
    sizes = {"sent": 380 * minutes, "received": 700 * minutes, "duration": turns[-1][0] + 1}
    server = s.server(True)
    if is_encrypted:
        call = s.tls(1, server, **sizes)
    else:
        call = s.call(1, server.address, 3333, application="stratum", name=server.name, **sizes)
    s.turns(call, sorted([(0, 300), *turns]))


def _flood(s: Script, per_second: int) -> None:
    target = s.server().address
    for ts in s.times(1 / per_second, 60 * per_second, 0.5):
        s.call(ts, target, 80, sent=0, received=0, duration=0, flag="S0", application="")


KINDS = [
    Kind(
        "dga",
        levels(
            _dga,
            ("60 generated domains, a second apart", 1, 60),
            ("30 generated domains, a minute apart", MINUTE, 30),
            ("10 generated domains, 20 minutes apart", 20 * MINUTE, 10),
        ),
        needs=(DNS,),
        activities=("dga",),
    ),
    Kind(
        "dns_tunnel",
        levels(
            _dns_tunnel,
            ("400 long names, two a second", 0.5, 400, 50),
            ("100 long names, 15 s apart", 15, 100, 30),
            ("40 short names, 5 minutes apart", 5 * MINUTE, 40, 12),
        ),
        needs=(DNS,),
    ),
    Kind(
        "dns_commands",
        levels(
            _dns_commands,
            ("a query straight to its server every 5 s", 5, 100),
            ("a query straight to its server every 3 minutes", 3 * MINUTE, 60),
        ),
        needs=(DNS,),
    ),
    Kind(
        "doh_tunnel",
        levels(
            _doh_tunnel,
            ("20,000 queries to a public resolver in 7 minutes", 0.02, 20_000),
            ("4,000 queries to a public resolver, two a second", 0.5, 4000),
        ),
        needs=("tls",),
    ),
    Kind(
        "icmp_tunnel",
        levels(
            _icmp_tunnel,
            ("300 large pings, a second apart", 1, 300, 800),
            ("40 small pings of changing size, a minute apart", MINUTE, 40, 100),
        ),
        needs=("icmp",),
    ),
    Kind(
        "upload",
        levels(
            _upload,
            ("1 GB to a bare address", 1000 * _MB, 1, 1, False),
            ("200 MB to a named server", 200 * _MB, 1, 1, True),
            ("20 MB to a named server, in 40 pieces", 20 * _MB, 40, 3 * MINUTE, True),
        ),
    ),
    Kind(
        "theft_by_mail",
        levels(
            _stealer,
            ("it asks for its public address, and mails 400 kB", "mail", True),
            ("it mails 400 kB to a server of its own", "mail", False),
        ),
        needs=("mail",),
    ),
    Kind(
        "theft_by_ftp",
        levels(
            _stealer,
            ("it asks for its public address, and stores 400 kB", "ftp", True),
            ("it stores 400 kB on a server of its own", "ftp", False),
        ),
        needs=("ftp",),
    ),
    Kind(
        "mining",
        levels(_mining, ("8 minutes in clear text", 8, False), ("an hour in TLS", 60, True)),
        needs=(PAYLOAD,),
    ),
    Kind("flood", levels(_flood, ("100 SYNs a second", 100), ("10 SYNs a second", 10))),
]
