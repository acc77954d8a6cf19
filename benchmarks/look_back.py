"""Looking back over 10 million hourly summaries: how fast they are stored, and how fast searched.

The summaries are synthetic: 5,000 hosts at four sensors call 300,000 named peers, a few of which
take most of the calls. `python -m benchmarks.look_back 1000000` tries fewer.
"""

import contextlib
import functools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import print_table, verdict
from flowgauge.feature_extractor.base.addresses import IPV4_PREFIX
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.service.context.files import Known
from flowgauge.service.state.documents.channels import HOUR_S, Channels, HourlySummary
from flowgauge.service.store.channel_models import ChannelQuery
from flowgauge.service.store.channels import search
from flowgauge.service.store.past_matches import past_matches
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store
from flowgauge.service.store.stories import story_of

SUMMARIES, MOST_SECONDS, ROUNDS = 10_000_000, 1, 3
HOSTS, PEERS, SENSORS, AN_HOUR, START = 5000, 300_000, 4, 50_000, 1_700_006_400
SEARCHES = {
    "a rare peer": "100.64.7.7",
    "the commonest peer": "100.64.0.1",
    "a home host": "10.0.3.9",
    "a network of 256 peers": "100.64.20.0/24",
    "a domain": "site7000.example",
    "part of a name": "site7000",
    "a rare port": "8443",
    "a host and the commonest port": "10.0.3.9 443",
    "nothing that is stored": "192.0.2.1",
    "nearly everything": "10.0.0.0/8 443",
}


def _hour(number: int, random: np.random.Generator) -> Iterator[Channels]:
    drawn = (
        random.integers(HOSTS, size=2 * AN_HOUR) * PEERS + random.zipf(1.25, 2 * AN_HOUR) % PEERS
    )
    hosts, peers = np.divmod(random.permutation(np.unique(drawn))[:AN_HOUR], PEERS)
    for sensor in range(SENSORS):
        own = hosts % SENSORS == sensor
        rows = HourlySummary.zeros(int(own.sum()))
        rows["hour"] = START + number * HOUR_S
        rows["src_low"] = IPV4_PREFIX + (10 << 24) + hosts[own]
        rows["dst_low"] = IPV4_PREFIX + (100 << 24) + (64 << 16) + peers[own]
        rows["port"], rows["protocol"] = np.where(peers[own] % 500 == 499, 8443, 443), TCP
        rows["first_seen"] = rows["last_seen"] = rows["hour"] + HOUR_S * random.random(len(rows))
        rows["connections"], rows["src_bytes"], rows["dst_bytes"] = 3, 2000, 50_000
        named, rows["name"] = np.unique(peers[own], return_inverse=True)
        yield Channels(
            sensor=f"site{sensor}",
            id="",
            time=time.time(),
            run=f"run{sensor}",
            summaries=rows,
            names=[f"www{peer % 4}.site{peer // 4}.example" for peer in named.tolist()],
        )


def _fill(store: Store, path: Path, count: int) -> list[str]:
    random, cpu_seconds = np.random.default_rng(0), 0.0
    for number in range(count // AN_HOUR):
        documents, began = list(_hour(number, random)), time.process_time()
        store.write(documents, {})
        cpu_seconds += time.process_time() - began
    ((summaries, channels, reckoned),) = store.rows(
        "SELECT (SELECT count(*) FROM hours), (SELECT count(*) FROM channels), bytes "
        "FROM look_back_size"
    )
    sizes = (f"{size / 2**20:,.0f}" for size in (path.stat().st_size, reckoned))
    return [f"{summaries:,}", f"{channels:,}", f"{summaries / cpu_seconds:,.0f}", *sizes]


def _worst(ask: Callable[[], object]) -> list[str]:
    costs = []
    for _ in range(ROUNDS):
        began = time.process_time(), time.perf_counter()
        ask()
        costs.append((time.process_time() - began[0], time.perf_counter() - began[1]))
    cpu_seconds, seconds = np.max(costs, axis=0)
    return [f"{1000 * cpu_seconds:.0f}", f"{1000 * seconds:.0f}", verdict(seconds < MOST_SECONDS)]


def _searches(store: Store) -> Iterator[list[str]]:
    queries = {name: ChannelQuery(search=text, order="earliest") for name, text in SEARCHES.items()}
    queries["the commonest peer, for one day"] = ChannelQuery(
        search=SEARCHES["the commonest peer"], since=START, until=START + 24 * HOUR_S
    )
    for name, query in queries.items():
        costs, found = _worst(functools.partial(search, store, query)), search(store, query)
        yield [name, f"{found.total:,}{'' if found.complete else ' or more'}", *costs]
    yield ["a host's story", "", *_worst(lambda: story_of(store, Known(), "10.0.3.9", ["site1"]))]
    listed = {f"203.{n >> 16}.{n >> 8 & 255}.{n & 255}": "list" for n in range(10_000)}
    yield ["10,000 new indicators", "0", *_worst(lambda: past_matches(store, "site0", listed, {}))]


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else SUMMARIES
    with (
        tempfile.TemporaryDirectory() as name,
        contextlib.closing(Store(path := Path(name, "view"), Retention(30, 100))) as store,
    ):
        header = ["Summaries", "Channels", "Stored a CPU second", "MB", "MB as reckoned"]
        print_table(header, [_fill(store, path, count)])
        header = [
            "Search",
            "Channels found",
            f"Worst CPU ms of {ROUNDS}",
            "Worst ms",
            f"{MOST_SECONDS} s",
        ]
        print_table(header, _searches(store))


if __name__ == "__main__":
    main()
