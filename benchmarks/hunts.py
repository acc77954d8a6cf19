"""`score` on the hunts' truth table and the benign captures: no labels, only the home network."""

import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from benchmarks.report import print_table
from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.reading import Reading
from scripts.build_starter import starter_without
from scripts.data_folder import data_folder

_TRAINED_ON = {"records/ctu-50": "CTU-50", "records/iot-23": "IoT-23"}
_BENIGN = ("benign-*/*.pcap*", "cic-ids2017/monday-*")
_ABOUT_NAMES = ("dga", "dns_tunnel")

Incident = dict[str, Any]


@dataclass
class Hunt:
    name: str
    pairs: list[tuple[str, str]]  # a host, and its peer if it has one
    incidents: list[Incident]
    malicious: set[str]  # responders, by the publisher's labels
    days: float

    def on(self, host: str, peer: str, *priorities: str) -> bool:
        return any(_is_on(i, host, peer) for i in self.incidents if i["priority"] in priorities)

    @property
    def false_high(self) -> list[Incident]:
        return [
            incident
            for incident in self.incidents
            if incident["priority"] == "high"
            and incident["dst"] not in self.malicious
            and not any(_is_on(incident, *pair) for pair in self.pairs)
        ]


def _is_on(incident: Incident, host: str, peer: str) -> bool:
    if not peer:  # the truth names a host by IPv4, and it may ask its resolver over IPv6
        is_host = incident["src"] == host or ":" in (incident["src"] or "")
        return is_host and incident["activity"] in _ABOUT_NAMES
    return {incident["src"], incident["dst"]} == {host, peer}


def _incidents(name: str, home: str) -> list[Incident]:
    options = ["--home", home] if home else []
    if source := _TRAINED_ON.get(str(Path(name).parent)):
        options += ["--model", str(starter_without(source))]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "incidents.jsonl")
        command = ["score", str(data_folder() / name), "--label-budget=0", f"--incidents={out}"]
        run = [sys.executable, "-m", "flowgauge", *command, *options]
        subprocess.run(run, check=True, capture_output=True)
        return [json.loads(line) for line in out.read_text().splitlines()]


def _hunt(name: str, home: str, pairs: list[tuple[str, str]]) -> Hunt:
    malicious, times = set(), []
    for records in Reading([data_folder() / name]):
        keys = records.keys[records.is_attack]
        malicious |= set(format_addresses(keys["dst_high"], keys["dst_low"]).to_pylist())
        times += records.keys["completed"].tolist()
    days = (max(times) - min(times)) / 86_400
    return Hunt(name, pairs, _incidents(name, home), malicious, days)


def _row(hunt: Hunt) -> list[object]:
    priorities = Counter(incident["priority"] for incident in hunt.incidents)
    caught = [
        sum(hunt.on(*pair, *p) for pair in hunt.pairs) for p in (["high"], ["high", "medium"])
    ]
    return [
        hunt.name.rpartition("/")[2].partition(".")[0],
        f"{hunt.days * 24:.1f}",
        *([len(hunt.pairs), *caught] if hunt.pairs else ["", "", ""]),
        len(hunt.false_high),
        " / ".join(str(priorities[priority]) for priority in ("high", "medium", "low")),
    ]


def main() -> None:
    with (data_folder() / "hunts/truth.tsv").open() as file:
        truth = list(csv.DictReader(file, delimiter="\t"))
    hunts = [
        _hunt(name, home, [(row["host"], row["peer"]) for row in rows if row["host"]])
        for (name, home), rows in groupby(truth, lambda row: (row["input"], row["home"]))
    ]
    captures = (path for glob in _BENIGN for path in data_folder().glob(f"captures/*/{glob}"))
    hunts += [_hunt(str(path.relative_to(data_folder())), "", []) for path in sorted(captures)]
    header = ["Input", "Hours", "True rows", "At high", "At medium or high", "Other high"]
    print_table([*header, "High / medium / low"], map(_row, hunts))
    compromised = [hunt for hunt in hunts if hunt.pairs]
    at_high = sum(any(hunt.on(*pair, "high") for pair in hunt.pairs) for hunt in compromised)
    rows = [hunt.on(*pair, "high", "medium") for hunt in compromised for pair in hunt.pairs]
    print(f"\nCompromised inputs with a true `high`: {at_high} of {len(compromised)}")
    print(f"True rows at `medium` or `high`: {sum(rows)} of {len(rows)}")
    for hunt in hunts:
        for incident in hunt.false_high:
            print(f"Other `high` in {hunt.name}: {incident['summary']}")


if __name__ == "__main__":
    main()
