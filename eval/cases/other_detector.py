"""Another detector's EVE alerts on the cases, as reports that the same truth can judge."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from flowgauge.eval.cases.running import Outcome, Report
from flowgauge.eval.cases.table import Case
from flowgauge.eval.cases.truth import Ends
from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import first_json_object, read_json_lines
from flowgauge.service.state.priorities import PRIORITIES, Priority

_BY_SEVERITY: dict[int, Priority] = {1: "high", 2: "medium"}
_ENDING = re.compile(r"(\.eve)?\.json(\.\w+)?$")
_NAMES = ("http.hostname", "tls.sni")
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(["event_type", "src_ip", "dest_ip"], pa.string()),
        "alert": pa.struct({"signature": pa.string(), "severity": pa.int64()}),
        "http": pa.struct({"hostname": pa.string()}),
        "tls": pa.struct({"sni": pa.string()}),
    }
)


def alert_files(cases: Sequence[Case], folder: Path | None) -> list[Path | None]:
    """For each case, the file that the table gives, or else the one that is named after it."""
    files = _files_by_name(folder) if folder else {}
    paths = [c.eve or next((files[n] for n in _names(c.path) if n in files), None) for c in cases]
    if folder and not any(paths):
        raise InputError(folder, "no file in it is named after a case, as NAME.eve.json is")
    return paths


def their_outcomes(
    ours: Sequence[Outcome], paths: Sequence[Path | None]
) -> list[tuple[Outcome, Outcome]]:
    """Ours beside theirs, for the cases that both could judge.

    A capture without a file of alerts raised none. A log without one is left out, since
    signatures need packets.
    """
    return [
        (outcome, _theirs(outcome, read_alerts(path) if path else []))
        for outcome, path in zip(ours, paths, strict=True)
        if path or outcome.has_packets
    ]


def _theirs(ours: Outcome, reports: list[Report]) -> Outcome:
    return Outcome(ours.case, reports, seconds=ours.seconds, busy_seconds=ours.busy_seconds)


def read_alerts(path: Path) -> list[Report]:
    """One report for each signature on each pair of hosts, the most severe first."""
    reports: dict[Report, None] = {}
    with Source(path) as source:
        if source.head.strip() and "event_type" not in first_json_object(source):
            raise source.error("not a Suricata EVE log")
        for cells in read_json_lines(source, _SCHEMA):
            cells = cells.where(cells.mapped("event_type", "alert".__eq__))
            ends = (format_addresses(*cells.addresses(end)) for end in ("src_ip", "dest_ip"))
            said = (cells.table[name] for name in ("alert.severity", "alert.signature", *_NAMES))
            rows = zip(*(column.to_pylist() for column in (*ends, *said)), strict=True)
            for src, dst, severity, signature, *names in rows:
                pair = Ends.of([src], [dst], (name and name.lower() for name in names))
                reports[Report(pair, _BY_SEVERITY.get(severity, "low"), signature or "")] = None
    return sorted(reports, key=lambda report: -PRIORITIES.index(report.priority))


def _files_by_name(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(folder, "not a folder; --eve takes one with an EVE file for each case")
    files: dict[str, Path] = {}
    for path in sorted(folder.rglob("*.json*")):
        name = _ENDING.sub("", path.name)
        name = path.parent.name if name == "eve" else name  # as `suricata -l NAME` leaves it
        if files.setdefault(name, path) != path:
            raise InputError(folder, f"{files[name]} and {path} are named after the same case")
    return files


def _names(path: Path) -> Iterator[str]:
    """What an input's alerts may be called, the most particular first."""
    parts = path.name.split(".")
    for count in range(len(parts), 0, -1):
        yield f"{path.parent.name}--{'.'.join(parts[:count])}"
        yield ".".join(parts[:count])
