"""A month of 2,000 hosts' hourly summaries: what it takes to store, and how fast it is searched.

The month is synthetic; see `benchmarks.month`. `python -m benchmarks.look_back 3 200` tries 3 days
of 200 hosts. With a folder as the third argument, the days are kept there and made only once.
"""

import contextlib
import functools
import resource
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.month import DAY_S, SENSOR, START, Office
from benchmarks.report import print_table, verdict
from flowgauge.service.context.files import Known
from flowgauge.service.store.channel_models import ChannelQuery
from flowgauge.service.store.channels import search
from flowgauge.service.store.listed_peers import listed_channels
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store
from flowgauge.service.store.stories import story_of
from flowgauge.service.store.summaries.files import address_texts
from flowgauge.service.store.summaries.listing import FILES, Part
from flowgauge.service.store.summaries.selection import Selection

MOST_BYTES, MOST_SECONDS, ROUNDS = 25, 1, 3
HOST = "10.0.0.9"


def _fill(store: Store, days: int, hosts: int) -> None:
    """Each day comes as one document, and so goes to its file without the merges on the way."""
    office = Office(hosts)
    for day in range(store.position("days"), days):
        store.write([office.day(day)], {"days": day + 1})
        store.archive.tidy(threading.Event(), print)


def _sizes(store: Store) -> list[str]:
    files = [Part(*row) for row in store.rows(FILES)]
    rows, size = sum(file.rows for file in files), sum(file.bytes for file in files)
    each = f"{size / rows:.1f}", verdict(size / rows <= MOST_BYTES)
    return [f"{rows:,}", str(len(files)), f"{size / 2**20:,.0f}", *each]


def _terms(store: Store) -> dict[str, str]:
    """By how many hosts called them on the first day."""
    with store.frozen():
        day = Selection(store, [("queries = 0 AND name_key > ''",)], period=(START, START + DAY_S))
        peers = day.ask(
            "SELECT dst_key, min(reverse(name_key)[2:]) AS name FROM summaries "
            "GROUP BY dst_key ORDER BY count(DISTINCT src_key) DESC, count(*) DESC, dst_key"
        )
    addresses, names = address_texts(peers["dst_key"]).to_pylist(), peers["name"].to_pylist()
    rare = len(peers) // 2
    return {
        "a rare peer": addresses[rare],
        "the commonest peer": addresses[0],
        "a rare domain": names[rare],
        "the commonest peer's name": names[0],
        "a home host": HOST,
        "a host and the commonest port": f"{HOST} 443",
        "nothing that is stored": "192.0.2.1",
        "a network of 256 peers": f"{addresses[rare]}/24",
        "part of a name": names[rare].split(".")[-2],
        "nearly everything": "10.0.0.0/8 443",
    }


def _worst(ask: Callable[[], object]) -> list[str]:
    costs = []
    for _ in range(ROUNDS):
        began = time.process_time(), time.perf_counter()
        ask()
        costs.append((time.process_time() - began[0], time.perf_counter() - began[1]))
    cpu_seconds, seconds = np.max(costs, axis=0)
    return [f"{1000 * cpu_seconds:.0f}", f"{1000 * seconds:.0f}", verdict(seconds < MOST_SECONDS)]


def _searches(store: Store) -> Iterator[list[str]]:
    for name, text in _terms(store).items():
        ask = functools.partial(search, store, ChannelQuery(search=text, order="earliest"))
        found = ask()
        yield [name, f"{found.total:,}{'' if found.complete else ' or more'}", *_worst(ask)]
    yield ["a host's story", "", *_worst(lambda: story_of(store, Known(), HOST, [SENSOR]))]
    listed = [f"203.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in range(10_000)]
    costs = _worst(lambda: list(listed_channels(store, SENSOR, "dst", listed)))
    yield ["10,000 new indicators", "", *costs]


def main(days: str = "30", hosts: str = "2000", folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(folder or temporary, "view")
        with contextlib.closing(Store(path, Retention(30, 100))) as store:
            _fill(store, int(days), int(hosts))
            header = ["Summaries", "Files", "MB", "Bytes each", str(MOST_BYTES)]
            print_table(header, [_sizes(store)])
            header = ["Search", "Channels", f"Worst CPU ms of {ROUNDS}", "Worst ms"]
            print_table([*header, f"{MOST_SECONDS} s"], _searches(store))
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10:,} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
