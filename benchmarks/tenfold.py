"""Each route and command once at a usual size, and once at ten times that.

`python -m benchmarks.tenfold service` or `files` does one half. What reads traffic to score it has
benchmarks of its own.
"""

import contextlib
import gzip
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from benchmarks import big_logs, busy_site
from benchmarks.detections import rules
from benchmarks.learning import NSL_TRAIN
from benchmarks.processes import FLOWGAUGE, compile_bytecode, run
from benchmarks.report import print_table
from benchmarks.servers import Service
from scripts.data_folder import data_folder

RECORDS, CONNECTIONS = 5000, 50_000  # at the usual size: labelled, and in a Zeek log

Costs = Iterator[tuple[str, float]]  # CPU seconds

# Besides every GET of the API as it stands. S is /sensors/{sensor}.
_QUERIES = """/hosts?search=beacon /incidents?search=beacon /incidents?search=10.1.0.0/24
    /incidents?order=urgent&limit=1000 /intrusions/export?format=stix /hosts/10.1.0.9
    /channels?search=site1.com /channels/export?search=site1.com S/preview?scope=findings"""
_PARAMETERS = {"S/suppressions/preview": "?port=443", "/channels/export": "?search={host}"}
_CHANGES: list[tuple[str, dict[str, Any]]] = [
    ("POST /triage", {"incidents": [], "action": "acknowledge"}),
    ("POST /intrusions/{intrusion}/triage", {"action": "acknowledge"}),
    ("POST S/tuning/losses", {"threshold": 0.9}),
    ("PUT /verdicts/{incident}", {"label": "normal"}),
    ("DELETE /verdicts/{incident}", {}),
    ("POST S/suppressions", {"rule": {"network": "10.0.0.0/8"}, "confirmed": True}),
    ("DELETE S/suppressions/{rule}", {}),
    ("PUT S/threshold", {"policy": {"goal": "incidents_an_hour", "target": 5}}),
    ("POST S/threshold/end-policy", {}),
    ("POST S/threshold/undo", {}),
]
# These call the other routes.
_REMOTE = """hosts; hosts {host}; intrusions; intrusions {intrusion}; search site1.com;
    search 10.1.0.0/24 -o {folder}/found.csv; sensor list; detections list; review incidents;
    review show {incident}; review queue; review verdicts; review labels; review close {incident};
    review reopen {incident}; review acknowledge {incident}; review note {incident} -m seen;
    review verdict {incident} normal --yes; review verdict {incident} attack;
    review withdraw {incident}; suppress add --port 9; suppress list; suppress remove {rule};
    threshold show; threshold preview 0.7; threshold set 0.7 --yes; threshold undo;
    threshold set --fp-rate 1%; threshold end-policy; model list; model show;
    model export -o {folder}/site.model; model export --records -o {folder}/judged.csv;
    model shadow {folder}/site.model; model shadow --stop; model promote {folder}/site.model;
    model rollback; model freeze; model freeze --off; tuning export -o {folder}/tuning.toml;
    review withdraw --since 1d; tuning check {folder}/tuning.toml --no-drill;
    tuning apply {folder}/tuning.toml --yes; tuning history; tuning undo"""
_LOCAL = """train {records} -o {folder}/model; evaluate holdout {records} --report {folder}/r.html;
    evaluate cv {records} --folds 3; evaluate cross --train {records} --test {records}.copy;
    evaluate compare {records} --model tree --model bayes; evaluate trace {records};
    evaluate sensitivity {records}; evaluate turing sheet {records} -o {folder}/s --key {folder}/k;
    evaluate agreement {log} --eve {folder}/eve.json; evaluate cases {folder}/cases.tsv;
    detections test {folder}/rules.yml {log}; drill {log}"""


class Subjects:
    """What the routes and commands are asked about, for `str.format_map`."""

    def __init__(self, service: Service, folder: Path) -> None:
        self._service, intrusion = service, service.get("/intrusions")["items"][0]
        own = f"/sensors/{busy_site.SENSOR}"
        self._known = {"sensor": busy_site.SENSOR, "folder": folder, "version": 1}
        self._known |= {
            "intrusion": intrusion["id"],
            "incident": service.get("/incidents?order=largest&status=open")["items"][0]["id"],
            "host": service.get("/hosts")["items"][0]["address"],
            "channel": service.get("/channels?search=10.1.0.9")["items"][0]["id"],
            "subject": service.get(f"{own}/alerts")["items"][0]["subject"],
        }

    def __getitem__(self, name: str) -> Any:
        if name == "rule":
            return self._service.get(f"/sensors/{busy_site.SENSOR}")["suppressions"][-1]["id"]
        return self._known[name]


def route_costs(service: Service, subjects: Subjects) -> Costs:
    described = service.http.get("/openapi.json").json()["paths"]
    paths = [path for path, methods in described.items() if "get" in methods]
    paths = [p.removeprefix("/api/v1").replace("/sensors/{sensor}", "S") for p in paths]
    reads = [path + _PARAMETERS.get(path, "") for path in paths if "{message}" not in path]
    for name, body in [*((f"GET {path}", {}) for path in reads + _QUERIES.split()), *_CHANGES]:
        method, path = re.sub(" S", " /sensors/{sensor}", name).format_map(subjects).split()
        if "incidents" in body:
            body = body | {"incidents": [subjects["incident"]]}
        url, used = path if path in described else f"/api/v1{path}", service.cpu_seconds()
        service.http.request(method, url, json=body, timeout=600).raise_for_status()
        yield name, service.cpu_seconds() - used


def command_costs(service: Service, subjects: Subjects) -> Costs:
    """With what they cost the service."""
    backup = "backup {folder}/backup --state {folder}/state"
    for name in [*_commands(_REMOTE), backup, "sensor remove --yes --sensor {sensor}"]:
        words, used = name.format_map(subjects).split(), service.cpu_seconds()
        own = run([*FLOWGAUGE, *words], {"FLOWGAUGE_URL": service.url}).cpu_seconds
        yield name, own + service.cpu_seconds() - used


def _of_a_service(folder: Path, times: int) -> Costs:
    with contextlib.closing(busy_site.serving(folder, times)) as service:
        busy_site.fill(service, times)
        counts = {name: service.get(f"/{name}")["total"] for name in ("incidents", "intrusions")}
        print(f"{times} times: {counts}")
        subjects = Subjects(service, folder)
        yield from route_costs(service, subjects)
        yield from command_costs(service, subjects)


def _of_files(folder: Path, times: int) -> Costs:
    with gzip.open(data_folder() / NSL_TRAIN, "rt") as rows:
        for name in ("records", "records.copy"):
            (folder / name).write_text("".join(islice(rows, RECORDS * times)))
    log = big_logs.zeek_tsv(folder, CONNECTIONS * times)
    run([*FLOWGAUGE, "score", log, "--alerts", folder / "eve.json"])
    (folder / "rules.yml").write_text(yaml.safe_dump_all(rules()))
    (folder / "cases.tsv").write_text(f"input\thome\thost\tpeers\n{log}\t10.0.0.0/8\t\t\n")
    for name in _commands(_LOCAL):
        words = name.format(folder=folder, records=folder / "records", log=log).split()
        yield name, run([*FLOWGAUGE, *words]).cpu_seconds


def _commands(listed: str) -> list[str]:
    return [command.strip() for command in listed.split(";")]


def _rows(costs: Callable[[Path, int], Costs]) -> Iterator[list[str]]:
    """The dearest first."""
    found = []
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            found.append(dict(costs(Path(folder), times)))
    usual, tenfold = found
    for name in sorted(usual, key=lambda name: -tenfold[name]):
        figures = (f"{1000 * each[name]:,.0f}" for each in found)
        yield [f"`{name}`", *figures, f"{tenfold[name] / usual[name]:.1f}"]


def main(*halves: str) -> None:
    compile_bytecode()
    for half in halves or ("service", "files"):
        rows = list(_rows({"service": _of_a_service, "files": _of_files}[half]))
        print_table(["Route or command", "CPU ms", "At ten times", "Ratio"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
