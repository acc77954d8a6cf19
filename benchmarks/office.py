"""A synthetic office of 5,000 hosts for a week, five of them compromised: memory, noise and rank.

Each host browses in working hours, checks in with software that everyone has, and runs a few
programs that almost nobody else does. Those are as periodic, long-lived and lopsided as an attack.
Only the behaviour detector runs: made-up window features would say nothing about the classifier.
"""

import functools
import resource
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.report import print_table
from benchmarks.synthetic import START, Attacks, merged
from flowgauge.feature_extractor.base.addresses import IPV4_PREFIX
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import NAME, Records
from flowgauge.feature_extractor.base.schema import ROW
from flowgauge.feature_extractor.base.services import S0, SF, TCP
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.behaviour.learner import FindingLearner
from flowgauge.service.detector.hosts import rank_hosts

HOSTS, STEP, HOUR, DAY = 5000, 600, 3600, 86_400
SITES, VISITS_AN_HOUR, ZIPF = 200_000, 40, 1.15
COMMON_PERIODS = (900, 1800, 3600)  # of antivirus, telemetry and updates
RARE_PROGRAMS = 1500  # each on one host, and each with a server of its own
_FIRST_HOST, _FIRST_SERVER = IPV4_PREFIX | 10 << 24 | 1 << 16, IPV4_PREFIX | 198 << 24
_FILE_SERVER = IPV4_PREFIX | 10 << 24 | 5


class Office:
    def __init__(self, hosts: int = HOSTS) -> None:
        self.random = random = np.random.default_rng(0)
        self._hosts, rare_programs = hosts, RARE_PROGRAMS * hosts // HOSTS
        servers = SITES + len(COMMON_PERIODS) + rare_programs
        self._names = pa.array([f"www.site{number}.com" for number in range(servers)])
        common = np.repeat(np.arange(len(COMMON_PERIODS)), hosts)
        rare = len(COMMON_PERIODS) + np.arange(rare_programs)
        owners = random.integers(hosts, size=rare_programs)
        self._host = np.concatenate([np.tile(np.arange(hosts), len(COMMON_PERIODS)), owners])
        self._server = SITES + np.concatenate([common, rare])
        own_periods = random.choice([60, 300, 900, HOUR], rare_programs, p=[0.1, 0.3, 0.3, 0.3])
        self._period = np.concatenate([np.take(COMMON_PERIODS, common), own_periods])
        programs = len(self._period)
        self._phase, self._size = random.random(programs), random.lognormal(8, 1, programs)
        self._jitter = random.choice([0, 0.1], programs, p=[0.8, 0.2])
        self._size_spread = random.choice([0.02, 0.2, 0.8], programs)
        is_late = (self._server >= rare[0] + SITES) & (random.random(programs) < 0.2)
        self._installed = START + is_late * random.uniform(0, 7 * DAY, programs)

    def hour(self, begin: float) -> Iterator[tuple[float, Records]]:
        """A step at a time, so that making the traffic takes little memory."""
        check_ins, is_working = self._check_ins(begin), 8 <= begin % DAY // HOUR < 18
        steps = ((check_ins.keys["ts"] - begin) // STEP).clip(0, HOUR // STEP - 1)
        for step in range(HOUR // STEP):
            browsing = [self._browsing(begin + step * STEP)] if is_working else []
            yield begin + step * STEP, Records.concat([check_ins[steps == step], *browsing])

    def _check_ins(self, begin: float) -> Records:
        calls = HOUR // self._period
        program = np.repeat(np.arange(len(calls)), calls)
        turn = np.arange(len(program)) - np.repeat(calls.cumsum() - calls, calls)
        turn = turn + self._jitter[program] * self.random.uniform(-1, 1, len(program))
        starts = begin + (turn + self._phase[program]) * self._period[program]
        runs = starts >= self._installed[program]
        program, starts = program[runs], starts[runs]
        sizes = self._size[program] * self.random.lognormal(0, self._size_spread[program])
        return self._records(
            starts, self._host[program], self._server[program], sizes / 4, sizes, 1
        )

    def _browsing(self, begin: float) -> Records:
        """With some uploads, long sessions, dead links, and visits to the file server."""
        random, count = self.random, self._hosts * VISITS_AN_HOUR * STEP // HOUR
        sent = random.lognormal(7, 1, count) * np.where(random.random(count) < 1e-3, 1e4, 1)
        records = self._records(
            begin + random.uniform(0, STEP, count),
            random.integers(self._hosts, size=count),
            random.zipf(ZIPF, count) % SITES,
            sent,
            random.lognormal(10, 2, count),
            random.lognormal(1, 2, count).clip(0, 9 * HOUR),
        )
        is_dead, is_internal = random.random(count) < 0.005, random.random(count) < 0.05
        records.features[ROW["flag"], is_dead] = S0
        for name in ("src_bytes", "dst_bytes", "dst_packets"):
            records.features[ROW[name], is_dead] = 0
        records.features[ROW["src_packets"], is_dead] = 3
        records.keys["dst_low"][is_internal] = _FILE_SERVER
        records.keys["dst_port"][is_internal] = 445
        names = pc.if_else(is_internal, None, records.text(NAME))
        return replace(records, metadata=pa.table({NAME: names}))

    def _records(
        self, starts: Array, hosts: Array, servers: Array, sent: Array, got: Array, lasted: Any
    ) -> Records:
        records = Records.blank(len(starts))
        keys, features = records.keys, records.features
        features[ROW["duration"]], features[ROW["flag"]] = lasted, SF
        features[ROW["src_bytes"]], features[ROW["dst_bytes"]] = sent, got
        features[ROW["src_packets"]], features[ROW["dst_packets"]] = 5 + sent // 1400, 5
        keys["ts"], keys["completed"] = starts, starts + features[ROW["duration"]]
        keys["src_high"] = keys["dst_high"] = 0
        keys["src_low"], keys["dst_low"] = _FIRST_HOST + hosts, _FIRST_SERVER + servers
        keys["src_port"], keys["dst_port"], keys["ip_protocol"] = 50_000, 443, TCP
        return replace(records, metadata=pa.table({NAME: self._names.take(servers)}))


def _planted() -> list[Attacks]:
    attacks = [
        Attacks(f"10.1.{number}.77", START + (1.4 + number) * DAY, number, has_names=number != 1)
        for number in range(5)
    ]
    attacks[0].beacon(60, jitter=0.3, calls=7000)
    attacks[1].beacon(1800, jitter=0.2, calls=200)
    attacks[2].dns_tunnel(5, queries=3000)
    attacks[3].lateral_movement(1200, hosts=12)
    attacks[4].upload(5e9, flows=3)
    return attacks


def steps_of(office: Office, days: int, planted: Records) -> Iterator[Records]:
    """Its traffic, with the planted records among it."""
    hours = map(office.hour, START + HOUR * np.arange(24 * days))
    for begin, ordinary in chain.from_iterable(hours):
        first, end = np.searchsorted(planted.keys["completed"], [begin, begin + STEP])
        own = planted[first:end]
        if planted.dns is not None:
            times = planted.dns["ts"].to_numpy()
            own = replace(own, dns=planted.dns.filter((begin <= times) & (times < begin + STEP)))
        yield merged(ordinary, own)


def main(days: int = 7) -> None:
    attacks, behaviour, learner = _planted(), Behaviour(["10.0.0.0/8"]), FindingLearner()
    compromised = {one.host for one in attacks}
    latest: dict[str, Finding] = {}
    table, woken, connections, seconds = [], set(), 0, 0.0
    planted = functools.reduce(merged, (one.records() for one in attacks), Records.blank(0))
    for step, records in enumerate(steps_of(Office(), days, planted), start=1):
        began = time.process_time()
        findings = behaviour.observe(records, learner).findings
        seconds, connections = seconds + time.process_time() - began, connections + len(records)
        latest |= {f.key: f for f in findings if f.priority != "low" and f.probability >= 0.5}
        woken |= {f.key for f in findings if f.priority == "high" and f.src not in compromised}
        if step * STEP % DAY == 0:
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            table.append((step * STEP // DAY, f"{connections:,}", peak_mb, len(woken), len(latest)))
    header = ("Day", "Connections", "Peak MB", "False high so far", "Medium or high so far")
    print_table(header, table)
    as_incident = {"background": False, "basis": "finding", "names": []}
    incidents = [vars(finding) | as_incident | {"id": key} for key, finding in latest.items()]
    ranked = rank_hosts(incidents, {"": START + days * DAY})
    ranking = [host.address for host in ranked]
    places = [ranking.index(host) + 1 if host in ranking else None for host in sorted(compromised)]
    print(f"\nPlaces of the compromised hosts, by risk: {places}")
    print(f"{connections / seconds:,.0f} connections a CPU second")
    print(dict(Counter(finding.activity for finding in latest.values())))
    for host in ranked[:10]:
        print(host.risk, host.summary)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
