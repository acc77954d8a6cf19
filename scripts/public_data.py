"""The public data behind the starter model, by the network that it came from.

Where a capture has no label file it is model-labelled: the rules here follow its publisher's
description, and leave the rest of its connections without a label.
"""

import functools
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from flowgauge.eval.cases.table import Case, read_cases
from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading
from scripts.data_folder import data_folder, is_set_aside

SCAN, SWEEP, SYN_FLOOD, GUESSING = "portsweep", "ipsweep", "neptune", "guess_passwd"
_WESTERMO_CLOCK = 3600  # its event log is this far ahead of the capture


def read(path: str | Path, labels: Path | None = None) -> Records:
    """All the records of a file of the public data."""
    labeller = open_labels(labels) if labels else None
    return Records.concat(list(Reading([data_folder() / path], labeller)))


def _files(pattern: str) -> list[Path]:
    return sorted(data_folder().resolve().glob(pattern)) or sys.exit(
        f"No {pattern} in FLOWGAUGE_DATA."
    )


def _from(records: Records, address: str) -> Array:
    return np.asarray(records.keys["src_low"] == parse_address(address)[1])


def _captures(pattern: str, label: str, attacker: str = "") -> list[Records]:
    captures = map(read, _files(f"captures/labelled/{pattern}"))
    return [c.relabelled(_from(c, attacker) if attacker else 1, ["", label]) for c in captures]


def _renamed(records: Records, names: dict[str, str]) -> Records:
    """Keeps `normal` and these attacks. Others cannot be told from one connection's shape."""
    kept = list(dict.fromkeys(["", NORMAL, *names.values()]))
    codes = [
        kept.index(names.get(name, NORMAL if name == NORMAL else ""))
        for name in records.label_names
    ]
    return records.relabelled(np.take(codes, records.keys["label"]), kept)


def _logs(pattern: str, names: dict[str, str]) -> list[Records]:
    return [_renamed(read(path), names) for path in _files(f"records/{pattern}")]


def _lemay() -> list[Records]:
    captures = _files("captures/labelled/lemay-modbus/*.pcap")
    return [_renamed(read(c, c.with_name(f"{c.stem}_labeled.csv")), {}) for c in captures]


def _westermo() -> list[Records]:
    records = read("captures/labelled/westermo/right.pcap")
    events = _files("captures/labelled/westermo/events.txt")[0].read_text()
    times, by_attacker = records.keys["ts"] + _WESTERMO_CLOCK, _from(records, "198.18.134.99")
    codes = np.where(by_attacker, 0, 1)
    for code, kind in enumerate(["GOOD-SSH", r"BAD-PORTSCAN\d*", "BAD-SSH"], start=1):
        starts, ends = (
            re.findall(rf"\[([\d.]+) .*\[{kind}-{edge}", events) for edge in ("START", "END")
        )
        for start, end in zip(starts, ends, strict=True):
            codes[by_attacker & (times >= float(start)) & (times <= float(end))] = code
    return [records.relabelled(codes, ["", NORMAL, SCAN, GUESSING])]


def _hping3() -> list[Records]:
    (flood,) = _captures("single-attacks/hping3*", SYN_FLOOD)
    flood = flood.relabelled(flood.keys["ip_protocol"] == TCP, ["", SYN_FLOOD])
    return [flood, *_captures("benign-misc/cwhitman*", NORMAL)]


def _zeek_traces() -> list[Records]:
    traces = []
    for path in _files("captures/zeek/*/trace.pcap"):
        try:
            traces.append(read(path).relabelled(1, ["", NORMAL]))
        except InputError:  # two are Wi-Fi
            continue
    return traces


def clean_cases(publisher: str | None) -> list[Case]:
    """Of one publisher, or of all that `_LARGE_PUBLISHERS` lacks. A quarter is set aside."""
    (table,) = _files("cases/cases.tsv")
    return [
        case
        for case in read_cases(table)
        if not (case.compromises or is_set_aside(case.name))
        and publisher == (case.publisher if case.publisher in _LARGE_PUBLISHERS else None)
    ]


def _as_normal(publisher: str | None) -> list[Records]:
    recordings = (read(case.path).relabelled(1, ["", NORMAL]) for case in clean_cases(publisher))
    return [records for records in recordings if len(records)]


# Those of the clean cases with 500 connections or more, and their other sources.
_LARGE_PUBLISHERS: dict[str, list[str]] = {
    "4SICS / Netresec": [],
    "automayt ICS-pcap": [],
    "Brno University of Technology": [],
    "Digital Corpora": [],
    "Florida Tech": [],
    "Nankai University": [],
    "ntop nDPI": ["nDPI applications"],
    "Pinchoboo (IoT course)": [],
    "SafeNetIoT (UCL)": [],
    "Stratosphere": ["CTU-50", "IoT-23", "Stratosphere tests"],
    "Zeek project": ["Zeek attack traces", "Zeek protocol traces"],
}
CLEAN_CASES = {f"Clean cases: {name or 'others'}": name for name in (*_LARGE_PUBLISHERS, None)}


def left_out_with(source: str) -> list[str]:
    """Cases of one publisher share a laboratory, so clean ones are judged without any of it."""
    return [source, *_LARGE_PUBLISHERS.get(CLEAN_CASES.get(source) or "", [])]


# Each source is one or more recordings.
SOURCES: dict[str, Callable[[], list[Records]]] = {
    "NSL-KDD KDDTrain+": lambda: [read("records/nsl-kdd/KDDTrain+.txt.gz")],
    "CTU-50": lambda: _logs("ctu-50/*", {"external-attack-to-device": SCAN}),
    "IoT-23": lambda: _logs("iot-23/*", {"ddos": "flood"}),
    "Westermo": _westermo,
    "EvilFingers nmap": lambda: _captures("evilfingers-nmap/[!F]*.pcap", SCAN, "192.168.1.10")
    + _captures("evilfingers-nmap/FIN*.pcap", SCAN, "192.168.1.10")
    + _captures("evilfingers-nmap/FTP*.pcap", SCAN, "192.168.1.25"),
    "ESnet masscan": lambda: _captures("esnet-scans/*_0_1000_*", SCAN),
    "Practical Packet Analysis": lambda: _captures("single-attacks/synscan*", SCAN)
    + _captures("single-attacks/ftp-crack*", GUESSING)
    + _captures("benign-misc/http_espn*", NORMAL),
    "StopDDoS": lambda: _captures("stopddos/pkt*", SYN_FLOOD)
    + _captures("stopddos/amp*", "reflection"),
    "hping3 lab": _hping3,
    "Slowloris": lambda: _captures("single-attacks/slowloris*", "slowloris"),
    "Trace-Share": lambda: _captures("traceshare-ssh/*.pcap", GUESSING),
    "Stratosphere tests": lambda: _captures("single-attacks/malicious-ssh*", GUESSING)
    + _captures("single-attacks/test12*", SWEEP, "192.168.1.109"),
    "Zeek attack traces": lambda: _captures("single-attacks/zeek-[fs]*", GUESSING)
    + _captures("single-attacks/zeek-nmap*", SCAN, "192.168.1.71"),
    "Zeek protocol traces": _zeek_traces,
    "IoT Sentinel": lambda: _captures("benign-iot-sentinel/*.pcap", NORMAL),
    "nDPI applications": lambda: _captures("benign-ndpi-apps/*", NORMAL),
    "Tcpreplay": lambda: _captures("benign-misc/tcpreplay*", NORMAL),
    "CIC-IDS2017 Monday": lambda: _captures("cic-ids2017/monday*", NORMAL),
    "Lemay Modbus": _lemay,
    **{name: functools.partial(_as_normal, of) for name, of in CLEAN_CASES.items()},
}  # fmt: skip


def _darpa() -> list[Records]:
    (capture,) = _files("captures/labelled/darpa1998-sample/*tcpdump")
    return [read(capture, capture.with_name("tcpdump.list"))]


def _as_labelled(pattern: str) -> Callable[[], list[Records]]:
    return lambda: list(map(read, _files(f"records/{pattern}")))


# Results count every attack, also those that training leaves out, such as IoT-23's command traffic.
EVALUATED_SOURCES = SOURCES | {"IoT-23": _as_labelled("iot-23/*")}

# Labelled sources that the starter never saw.
UNSEEN_SOURCES: dict[str, Callable[[], list[Records]]] = {
    "DARPA 1998 sample": _darpa,
    "NSL-KDD KDDTest+": _as_labelled("nsl-kdd/KDDTest+.txt.gz"),
    "KDD Cup 99 corrected": _as_labelled("kdd99/corrected.gz"),
    "Kyoto 2006+": _as_labelled("kyoto/*"),
    "BNaT": _as_labelled("bnat/test_*.csv.xz"),
    "CTU botnet and SME": _as_labelled("ctu-other/*"),
}

# The starter never saw these, but `evaluate` should know them when it meets them.
OTHER_SOURCES: dict[str, Callable[[], list[Records]]] = {
    "KDD Cup 99 10%": lambda: [read("records/kdd99/kddcup.data_10_percent.gz")],
    "KDD Cup 99 corrected": lambda: [read("records/kdd99/corrected.gz")],
    "NSL-KDD KDDTest+": lambda: [read("records/nsl-kdd/KDDTest+.txt.gz")],
    "DARPA 1998 sample": lambda: _captures("darpa1998-sample/*tcpdump", NORMAL),
    "Kyoto 2006+": lambda: list(map(read, _files("records/kyoto/*"))),
    "BNaT": lambda: list(map(read, _files("records/bnat/*.csv.xz"))),
}
