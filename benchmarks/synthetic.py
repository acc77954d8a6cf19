"""Synthetic connection records and DNS queries, with attacks of each kind that we look for.

Nothing here is ever sent anywhere. Outside addresses are from 100.64.0.0/10, and names are
made up.
"""

import random
import string
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base import records as base
from flowgauge.feature_extractor.base.addresses import address_range, parse_address
from flowgauge.feature_extractor.base.records import DNS_QUERIES, NAME, OPEN, Records
from flowgauge.feature_extractor.base.schema import ROW
from flowgauge.feature_extractor.base.services import FLAGS, TCP, UDP

START = 1_767_225_600.0  # 2026-01-01 00:00 UTC
NXDOMAIN, TXT = 3, 16


class Call(NamedTuple):
    """One connection."""

    ts: float
    src: str
    dst: str
    port: int = 443
    sent: float = 900
    received: float = 4000
    duration: float = 0.3
    flag: str = "SF"
    name: str | None = None
    protocol: int = TCP
    login: int = base.NO_LOGIN
    stage: int = base.WHOLE


class Lookup(NamedTuple):
    """One DNS query."""

    ts: float
    src: str
    dst: str
    name: str
    type: int = 1
    rcode: int = 0
    answer: str | None = None


def records_of(calls: list[Call], lookups: list[Lookup] | None = None) -> Records:
    """In the order in which a sensor would log them."""
    calls = sorted(calls, key=lambda call: call.ts + call.duration)
    records = Records.blank(len(calls))
    column = {name: [getattr(call, name) for call in calls] for name in Call._fields}
    keys, features = records.keys, records.features
    keys["ts"], keys["completed"] = column["ts"], np.add(column["ts"], column["duration"])
    keys["id"], keys["src_port"], keys["dst_port"] = range(len(calls)), 50_000, column["port"]
    keys["ip_protocol"], keys["login"] = column["protocol"], column["login"]
    keys["stage"] = column["stage"]
    for end in ("src", "dst"):
        keys[f"{end}_high"], keys[f"{end}_low"] = _halves(column[end])
    sent, received = np.array(column["sent"], float), np.array(column["received"], float)
    flags = np.array(column["flag"], str)
    features[ROW["duration"]] = column["duration"]
    features[ROW["flag"]] = [FLAGS.index(flag) for flag in flags]
    features[ROW["src_bytes"]], features[ROW["dst_bytes"]] = sent.round(), received.round()
    features[ROW["src_packets"]] = 1 + sent // 1400
    features[ROW["dst_packets"]] = (flags != "S0") * (1 + received // 1400)
    names = pa.table({NAME: pa.array(column["name"], pa.string())})
    return with_lookups(replace(records, metadata=names), lookups or [])


def with_lookups(records: Records, lookups: list[Lookup]) -> Records:
    """Each goes before the first record that completed after it."""
    tables = [] if records.dns is None else [records.dns]
    if lookups:
        columns = {name: [getattr(one, name) for one in lookups] for name in Lookup._fields}
        for end in ("src", "dst"):
            columns[f"{end}_high"], columns[f"{end}_low"] = map(list, _halves(columns[end]))
        columns |= {"row": [0] * len(lookups), "dst_port": [53] * len(lookups)}
        columns["answers"] = [[address_range(one)[0]] if one else [] for one in columns["answer"]]
        tables.append(pa.table({name: columns[name] for name in DNS_QUERIES.names}, DNS_QUERIES))
    if not tables:
        return records
    dns = pa.concat_tables(tables).sort_by("ts")
    rows = np.searchsorted(np.maximum.accumulate(records.keys["completed"]), dns["ts"].to_numpy())
    return replace(records, dns=dns.set_column(0, "row", pa.array(rows, pa.int32())))


def merged(first: Records, second: Records) -> Records:
    both = Records.concat([first, second])
    ordered = both[np.argsort(both.keys["completed"], kind="stable")]
    return with_lookups(replace(ordered, dns=both.dns), [])


def _halves(addresses: list[str]) -> np.ndarray:
    parsed = {address: parse_address(address) for address in set(addresses)}
    return np.array([parsed[address] for address in addresses], np.int64).reshape(-1, 2).T


@dataclass
class Attacks:
    """Each method adds one attack by or on `host`, from `start` on."""

    host: str = "10.0.0.7"
    start: float = START
    seed: int = 0
    has_names: bool = False  # whether the attacker's server is called by name
    calls: list[Call] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.random = random.Random(self.seed)
        self.server, self.domain = self._outside(), f"{self._word(9)}.net"
        self.name = f"cdn.{self.domain}" if self.has_names else None
        self.resolver = self.neighbour(250)

    def records(self) -> Records:
        """Each named server is looked up before its first call."""
        firsts = {call.dst: call for call in reversed(self.calls) if call.name and self.has_names}
        lookups = [
            Lookup(call.ts - 0.1, self.host, self.resolver, call.name or "", answer=call.dst)
            for call in firsts.values()
        ]
        return records_of(self.calls, self.lookups + lookups)

    def neighbour(self, number: int) -> str:
        return f"{self.host.rpartition('.')[0]}.{number}"

    def beacon(
        self,
        period_s: float,
        jitter: float = 0,
        missed: float = 0,
        calls: int = 60,
        way: str = "outbound",
    ) -> None:
        """Ordinary TLS, whose sizes vary by a tenth. `way` may also be "moving": by name."""
        for ts in self._times(period_s, calls, jitter):
            call = self._exchange(ts)
            if way == "inbound":
                call = call._replace(src=self.server, dst=self.host, name=None)
            elif way == "internal":
                call = call._replace(dst=self.neighbour(251), name=None)
            elif way == "moving":
                call = call._replace(dst=self._outside(), name=f"cdn.{self.domain}")
            if self.random.random() >= missed:
                self.calls.append(call)

    def polling(self, mean_gap_s: float, calls: int = 300) -> None:
        gaps = [self.random.expovariate(1 / mean_gap_s) for _ in range(calls)]
        self.calls += map(self._exchange, self.start + np.cumsum(gaps))

    def long_session(self, duration_s: float) -> None:
        """It is still open at the end."""
        for age in np.linspace(0, duration_s, 9)[1:]:
            call = self._exchange(self.start)._replace(duration=age, flag="S1", stage=OPEN)
            self.calls.append(call._replace(sent=3 * age, received=2 * age))

    def dead_server(self, period_s: float, calls: int = 40) -> None:
        for ts in self._times(period_s, calls, 0.2):
            self.calls.append(self._exchange(ts)._replace(sent=0, received=0, flag="S0"))

    def upload(self, size: float, flows: int = 1) -> None:
        for ts in self._times(20, flows, 0.9):
            call = self._exchange(ts)._replace(duration=size / flows / 2e7)
            self.calls.append(call._replace(sent=size / flows, received=5000))

    def dga(self, gap_s: float, domains: int = 60) -> None:
        for ts in self._times(gap_s, domains, 0.5):
            name = f"{self._word(12)}.{self.random.choice(['com', 'net', 'org'])}"
            self.lookups.append(Lookup(ts, self.host, self.resolver, name, rcode=NXDOMAIN))

    def dns_tunnel(self, gap_s: float, length: int = 40, queries: int = 200) -> None:
        for ts in self._times(gap_s, queries, 0.9):
            name = f"{self._word(length)}.{self.domain}"
            self.lookups.append(Lookup(ts, self.host, self.resolver, name))

    def dns_commands(self, period_s: float, queries: int = 100) -> None:
        for ts in self._times(period_s, queries, 0.3):
            self.lookups.append(Lookup(ts, self.host, self.server, f"www.{self.domain}", TXT))
            self.calls.append(Call(ts, self.host, self.server, 53, 40, 110, 0.05, protocol=UDP))

    def scan(self, gap_s: float, probes: int = 50, of_ports: bool = False) -> None:
        for number, ts in enumerate(self._times(gap_s, probes, 0.5), start=1):
            target, port = (251, number) if of_ports else (number, 445)
            self.calls.append(Call(ts, self.host, self.neighbour(target), port, 0, 0, 0, "S0"))

    def flood(self, per_second: float) -> None:
        for ts in self._times(1 / per_second, int(min(60 * per_second, 20_000)), 0.5):
            self.calls.append(Call(ts, self.host, self.server, 80, 0, 0, 0, "S0"))

    def lateral_movement(self, gap_s: float, hosts: int = 8) -> None:
        for number, ts in enumerate(self._times(gap_s, hosts, 0.5), start=200):
            self.calls.append(Call(ts, self.host, self.neighbour(number), 445, 9000, 6000, 4))

    def guessed_login(self, guesses: int, is_logged: bool = False) -> None:
        *failures, last = self._times(20, guesses + 1, 0.5)
        for ts in failures:
            call = Call(ts, self.server, self.host, 22, self.random.gauss(1500, 50), 2400, 4)
            self.calls.append(call._replace(login=base.LOGIN_FAILED * is_logged))
        call = Call(last, self.server, self.host, 22, 9000, 60_000, 300)
        self.calls.append(call._replace(login=base.LOGIN_SUCCEEDED * is_logged))

    def _times(self, gap_s: float, count: int, jitter: float) -> Iterator[float]:
        ts = self.start
        for _ in range(count):
            yield ts
            ts += gap_s * self.random.uniform(1 - jitter, 1 + jitter)

    def _exchange(self, ts: float) -> Call:
        sent, received = (size * self.random.uniform(0.9, 1.1) for size in (900, 4000))
        return Call(ts, self.host, self.server, 443, sent, received, name=self.name)

    def _outside(self) -> str:
        return "100.{}.{}.{}".format(*(self.random.randrange(64, 128) for _ in range(3)))

    def _word(self, length: int) -> str:
        return "".join(self.random.choices(string.ascii_lowercase + string.digits, k=length))
