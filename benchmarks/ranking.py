"""`/hosts` and `/metrics` with 5,000 ranked hosts, while a replay changes their incidents.

The hosts are synthetic: each has a hardware address and one incident. A sensor opens only so many
incidents at once, so most are copies that are written to its view beforehand.
"""

import contextlib
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.report import print_table, verdict
from benchmarks.servers import Service, wait_until
from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.addresses import IPV4_PREFIX
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.ingest.client import Client
from flowgauge.service.state.codec import pack, unpack_as
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.messages.traffic import Batch, Begin
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store

HOSTS, CHANGED, REQUESTS, MOST_MILLISECONDS = 5000, 50, 20, 100
PATHS = "/api/v1/hosts", "/metrics"


def _batches(run: str) -> Iterator[bytes]:
    """The first has every host, and each later one a few."""
    demo, first = Records.concat(list(Reading([CAPTURE]))).finished(), 0
    for sequence in count():
        ids = np.arange(first, first := first + (CHANGED if sequence else HOSTS))
        records, host = demo[ids % len(demo)], ids % HOSTS
        keys = records.keys
        keys["id"], keys["dst_port"], keys["src_mac"] = ids, 443, 2 << 40 | host
        keys["ts"] = keys["completed"] = 1.7e9 + ids / 100
        keys["src_low"], keys["dst_low"] = (IPV4_PREFIX + (n << 24) + host for n in (10, 11))
        yield pack(Batch(sensor="office", run=run, sequence=sequence, records=records))


def _costs(service: Service, client: Client, batches: Iterator[bytes], path: str) -> list[str]:
    cpu_seconds, seconds = [], []
    for _ in range(REQUESTS):  # alone, for its CPU time
        client.send(next(batches))
        time.sleep(0.5)
        used = service.cpu_seconds()
        service.http.get(path).raise_for_status()
        cpu_seconds.append(service.cpu_seconds() - used)
    done = threading.Event()

    def replay() -> None:
        while not done.is_set():
            client.send(next(batches))

    (sender := threading.Thread(target=replay)).start()
    for _ in range(REQUESTS):
        seconds.append(service.http.get(path).raise_for_status().elapsed.total_seconds())
    done.set()
    sender.join()
    cpu_ms, median_ms = 1000 * np.median(cpu_seconds), 1000 * float(np.median(seconds))
    return [
        f"`{path}`",
        f"{cpu_ms:.0f}",
        f"{median_ms:.0f}",
        verdict(median_ms < MOST_MILLISECONDS),
    ]


def _copy_incidents(view: Path) -> None:
    with contextlib.closing(Store(view, Retention(30, 100_000))) as store:
        ((body,),) = store.rows(
            "SELECT body FROM incidents WHERE json_array_length(brief, '$.hosts') LIMIT 1"
        )
        model, hosts = unpack_as(Incident, body), (f"10.0.{n >> 8}.{n & 255}" for n in range(HOSTS))
        facts = ({"id": f"copy-{host}", "src": host, "hosts": [host]} for host in hosts)
        store.write([model.model_copy(update=own) for own in facts], {})


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        contextlib.closing(Service(Path(name, "state"))) as service,
    ):
        client = Client(service.url)
        client.change("PUT", "/sensors/office")
        client.change("PUT", "/sensors/office/threshold", threshold=0)
        client.send(pack(begin := Begin(sensor="office")))
        client.send(next(batches := _batches(begin.id)))
        wait_until(lambda: service.get("/hosts")["total"])
        service.close()
        _copy_incidents(service.state / "view/local.sqlite")
        service.start()
        print(f"{service.get('/hosts')['total']:,} ranked hosts")
        header = ["Request", "Median CPU ms", "Median ms under load", f"{MOST_MILLISECONDS} ms"]
        print_table(header, (_costs(service, client, batches, path) for path in PATHS))


if __name__ == "__main__":
    main()
