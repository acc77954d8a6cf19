"""A service that has had a synthetic office's day, and an analyst's verdicts and rules."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.office import Office, steps_of
from benchmarks.servers import Service
from benchmarks.synthetic import START, Attacks, merged
from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.ingest.client import Client
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.traffic import Batch, Begin, End

SENSOR = "office"
# At the usual size.
HOSTS, COMPROMISED, DEMOS, VERDICTS, RULES, INDICATORS = 200, 10, 2, 20, 10, 5000


def serving(folder: Path, times: int) -> Service:
    """With an asset file and a list of indicators."""
    assets, listed = folder / "assets.csv", folder / "listed.txt"
    rows = (f"10.1.{n >> 8}.{n & 255},desk-{n},desktop\n" for n in range(HOSTS * times))
    assets.write_text("address,name,role\n" + "".join(rows))
    listed.write_text("".join(f"bad{n}.example\n" for n in range(INDICATORS * times)))
    files = {"FLOWGAUGE_ASSETS": str(assets), "FLOWGAUGE_INDICATORS": str(listed)}
    return Service(folder / "state", **files)


def fill(service: Service, times: int) -> None:
    client = Client(service.url)
    client.send(pack(begin := Begin(sensor=SENSOR, home=["10.0.0.0/8"])))
    steps, count = steps_of(Office(HOSTS * times), 1, _planted(times)), 0
    for sequence, records in enumerate(steps):
        records.keys["id"] = np.arange(count, count := count + len(records))
        client.send(pack(Batch(sensor=SENSOR, run=begin.id, sequence=sequence, records=records)))
    client.send(pack(End(sensor=SENSOR, run=begin.id, sequence=sequence + 1)))
    incidents = client.get("/incidents", limit=1000, order="urgent")["items"]
    for number, incident in enumerate(incidents[:: len(incidents) // (VERDICTS * times)]):
        label = "attack" if incident["priority"] == "high" and number % 2 else "normal"
        client.change("PUT", f"/verdicts/{incident['id']}", label=label)
    for number in range(RULES * times):
        client.change("POST", f"/sensors/{SENSOR}/suppressions", rule={"port": 30_000 + number})


def _planted(times: int) -> Records:
    """Hosts that beacon and spread, and the demo's scans and floods on networks of their own."""
    attacks = [
        Attacks(f"10.2.{n}.7", START + 300 * n, n, has_names=bool(n % 2))
        for n in range(COMPROMISED * times)
    ]
    for number, one in enumerate(attacks):
        one.beacon(60, jitter=0.1, calls=200)
        if number % 3 == 0:
            one.lateral_movement(600)
    demo = replace(Records.concat(list(Reading([CAPTURE]))).finished(), dns=None, events=None)
    copies = [demo[np.arange(len(demo))] for _ in range(DEMOS * times)]
    for number, copy in enumerate(copies):
        later = START + 3600 * number - demo.keys["ts"].min()
        for name, step in (("ts", later), ("completed", later)):
            copy.keys[name] += step
        for name in ("src_low", "dst_low"):
            copy.keys[name] += (3 + number) << 16
    return merged(Records.concat([one.records() for one in attacks]), Records.concat(copies))
