"""A synthetic attack, written as the connections, lookups and events that it would leave."""

import random
import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flowgauge.eval.drill.addresses import Addresses
from flowgauge.feature_extractor.base.records import NO_LOGIN
from flowgauge.feature_extractor.base.services import TCP, UDP

HOST = "host"  # stands for the home host that the attack will be laid on
A, TXT, NXDOMAIN = 1, 16, 3
USER_AGENT = "Mozilla/5.0 (Drill)"  # malware mostly passes for a browser
_FIRST_PORT, _PORTS = 49152, 16384
_DAY_S = 86400


class Call(NamedTuple):
    """One connection. Times are seconds from the attack's start."""

    ts: float
    dst: str
    port: int = 443
    sent: float = 900
    received: float = 4000
    duration: float = 0.3
    src: str = HOST
    src_port: int = 0
    protocol: int = TCP
    flag: str = "SF"
    application: str = "tls"
    name: str | None = None
    login: int = NO_LOGIN


class Lookup(NamedTuple):
    """One DNS query of the host's."""

    ts: float
    server: str
    name: str
    type: int
    rcode: int
    answer: str | None


class Event(NamedTuple):
    """Something that was said in a connection."""

    call: Call
    kind: str
    after_s: float  # from the connection's start until it was known
    details: dict[str, Any]


class Server(NamedTuple):
    """A peer, and the name that it is called by, if any."""

    address: str
    name: str | None = None


@dataclass
class Script:
    """It notes each peer and domain that it makes up, since those are the truth."""

    addresses: Addresses
    random: random.Random
    calls: list[Call] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    peers: list[str] = field(default_factory=list)
    domains: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """How long it lasts."""
        return max(call.ts + call.duration for call in self.calls)

    def server(self, is_named: bool = False, under: str | None = None) -> Server:
        """An attacker's. One with a name is looked up at the start."""
        self.peers.append(address := self.addresses.outside())
        if not is_named:
            return Server(address)
        name = self.domain(under) if under else f"www.{self.domain()}"
        self.look_up(0, name, answer=address)
        return Server(address, name)

    def neighbour(self) -> str:
        """A victim or a server at home."""
        self.peers.append(address := self.addresses.neighbour())
        return address

    def domain(self, under: str | None = None) -> str:
        """One that can be pronounced, so that its spelling is no sign."""
        choice = self.random.choice
        word = "".join(choice("bdfglmnprstv") + choice("aeiou") for _ in range(5))
        self.domains.append(name := f"{word}.{under or 'net'}")
        return name

    def letters(self, count: int, alphabet: str = string.ascii_lowercase + string.digits) -> str:
        """Random ones."""
        return "".join(self.random.choices(alphabet, k=count))

    def about(self, amount: float, spread: float = 0.1) -> float:
        """Within this share of it."""
        return amount * self.random.uniform(1 - spread, 1 + spread)

    def times(
        self, gap_s: float, count: int, jitter: float = 0, start: float = 1
    ) -> Iterator[float]:
        """So many, about `gap_s` apart."""
        for _ in range(count):
            yield start
            start += self.about(gap_s, jitter)

    def call(self, ts: float, dst: str, port: int, **facts: Any) -> Call:
        """Add a connection."""
        facts.setdefault("src_port", _FIRST_PORT + self.random.randrange(_PORTS))
        self.calls.append(call := Call(ts, dst, port, **facts))
        return call

    def say(self, call: Call, kind: str, after_s: float = 0, /, **details: Any) -> None:
        """Add an event."""
        self.events.append(Event(call, kind, after_s, details))

    def look_up(
        self,
        ts: float,
        name: str,
        answer: str | None = None,
        type: int = A,
        rcode: int = 0,
        server: str | None = None,
    ) -> None:
        """Add a query, and the connection that carries it."""
        server = server or self.addresses.resolver
        self.lookups.append(Lookup(ts, server, name, type, rcode, answer))
        sizes = {"sent": 18 + len(name), "received": 60 + len(name), "duration": 0.03}
        self.call(ts, server, 53, protocol=UDP, application="dns", **sizes)

    def tls(self, ts: float, server: Server, port: int = 443, /, **facts: Any) -> Call:
        """Add a TLS connection. One that is `self_signed` is version 1.2, which shows that."""
        self_signed = facts.pop("self_signed", False)
        facts = {"sent": self.about(900), "received": self.about(4000)} | facts
        call = self.call(ts, server.address, port, name=server.name, **facts)
        details: dict[str, Any] = {"name": server.name or "", "version": "1.3"}
        if self_signed:
            owner = f"CN={server.address.replace('.', '')},O=Drill"
            details |= {"version": "1.2", "subject": owner, "issuer": owner, "is_self_signed": True}
            details |= {"not_before": -_DAY_S, "not_after": 3650 * _DAY_S}
        self.say(call, "tls", **details)
        return call

    def http(
        self, ts: float, server: Server, method: str, path: str, port: int = 80, **facts: Any
    ) -> Call:
        """Add a connection with one request and no referrer."""
        facts = {"sent": self.about(500), "received": self.about(700)} | facts
        call = self.call(ts, server.address, port, application="http", name=server.name, **facts)
        self.say(
            call,
            "http",
            name=server.name or server.address,
            method=method,
            path=path,
            user_agent=USER_AGENT,
            has_referrer=False,
            status=200,
            request_bytes=int(call.sent * 0.7) if method == "POST" else 0,
            response_bytes=int(call.received * 0.7),
        )
        return call

    def turns(self, call: Call, turns: list[tuple[float, int]]) -> None:
        """Add who spoke when inside a connection, and how much. The server's bytes are negative."""
        for count in sorted({*range(32, len(turns), 32), len(turns)}):
            times, sizes = zip(*turns[:count][-32:], strict=True)
            said = {"turns": count, "turn_times": times, "turn_bytes": sizes}
            self.say(call, "exchange", times[-1], server_spoke_first=turns[0][1] < 0, **said)
