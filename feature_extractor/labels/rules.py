"""Our own label file, in which a row is a rule and the first that fits wins."""

import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS, halves, parse_network
from flowgauge.feature_extractor.base.compiled import F64, I64, NONE, Array, Struct, inner, kernel
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import UNLABELLED, Key, Records
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, IP_PROTOCOLS
from flowgauge.feature_extractor.labels.labeller import LabelSummary, Replacing
from flowgauge.feature_extractor.text.cells import Cells, parse_port
from flowgauge.feature_extractor.text.label_names import LabelNames, checked_names
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import Layout, column_name, read_delimited
from flowgauge.feature_extractor.text.times import read_times

COLUMNS = (
    "src_ip",
    "src_port",
    "dst_ip",
    "dst_port",
    "ip",
    "port",
    "protocol",
    "start",
    "end",
    "label",
)
_REMARKS = {"", "comment", "comments", "note", "notes", "remark", "remarks", "description"}
ALIASES = {
    **dict.fromkeys(["src", "source", "source_ip", "srcip"], "src_ip"),
    **dict.fromkeys(["dst", "destination", "destination_ip", "dest_ip", "dstip"], "dst_ip"),
    **dict.fromkeys(["sport", "source_port"], "src_port"),
    **dict.fromkeys(["dport", "dsport", "dest_port", "destination_port"], "dst_port"),
    **dict.fromkeys(["proto", "protocol_type"], "protocol"),
    **dict.fromkeys(["start_time", "start_ts"], "start"),
    **dict.fromkeys(["end_time", "end_ts"], "end"),
    "host": "ip",
}  # fmt: skip
MOST_RULES = 100_000
_NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?(e\+?[0-9]+)?", re.I)  # pandas writes 6 as 6.0
_ANY = ("", "*", "any", "all")
_CLOCK = re.compile(r"\d:\d\d(?P<seconds>:\d\d(?P<fraction>[.,]\d+)?)?")
_DAY_S, _INSTANT_S = 86400, 1e-6
_ETHER_TYPES = (0x0800, 0x86DD)  # which some flow meters write for the protocol
_YEAR_1973 = 1e8


class Network(Struct):
    """An address and its mask, each in two halves. A mask of 0 fits any address."""

    high: I64
    low: I64
    high_mask: I64
    low_mask: I64


class Ports(Struct):
    """A range, with both ends included."""

    first: I64
    last: I64


class Rule(Struct):
    """One row. Times are seconds since 1970, and protocol 0 is any."""

    start: F64  # NaN for no bound
    end: F64
    protocol: I64
    label: I64
    src_ip: Network
    dst_ip: Network
    ip: Network
    src_port: Ports
    dst_port: Ports
    port: Ports


def header_names(cells: Sequence[str]) -> list[str]:
    """Our names for a header's cells."""
    return [ALIASES.get(name, name) for name in map(column_name, cells)]


def recognise_rules(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    """A `Recogniser` of a header with `label` and a condition, or with `label` alone."""
    names = header_names(cells)
    is_header = "label" in names and (len(set(names) & set(COLUMNS)) > 1 or len(names) == 1)
    return (names, True) if is_header else None


def parse_protocol(text: str) -> int:
    """0 for any. ICMP covers ICMPv6."""
    if text.lower() in _ANY:
        return 0
    number = float(text) if _NUMBER.fullmatch(text) else IP_PROTOCOLS.get(text.lower(), NONE)
    if number in _ETHER_TYPES:
        return 0
    return ICMP if number == ICMPV6 else int(number) if number in range(256) else NONE


class Rules(Replacing):
    """Labels by address, port, protocol and time."""

    def __init__(self, name: str, rules: Array, names: Sequence[str], offset: float | None) -> None:
        super().__init__()
        self._name, self._rules, self._names, self._offset = name, rules, names, offset
        self._latest_bound = np.nanmax(np.append(rules["start"], rules["end"]), initial=0)
        self._used = np.zeros(len(rules), bool)

    @classmethod
    def read(cls, source: Source, layout: Layout, names: LabelNames, offset: float | None) -> Self:
        """From a table that `recognise_rules` found. `offset` is in seconds."""
        # Ignoring a misspelt column would widen every rule in silence.
        if unknown := set(layout.names) - set(COLUMNS) - _REMARKS:
            raise source.error(f"unknown column {min(unknown)!r}; rules have {', '.join(COLUMNS)}")
        chunks = read_delimited(source, layout, COLUMNS)
        rules = Rule.zeros(0)
        for cells in chunks:
            if len(rules) + len(cells) > MOST_RULES:
                raise source.error(f"it has over {MOST_RULES:,} rules; list sessions instead")
            rules = np.concatenate([rules, _read_rules(cells, names, offset or 0)])
        return cls(source.name, rules, names.names, offset)

    @classmethod
    def for_all(cls, label: str) -> Self:
        """One rule that gives every connection this label."""
        rules = Rule.zeros(1)
        rules["start"], rules["end"], rules["label"] = np.nan, np.nan, 1
        for column in ("src_port", "dst_port", "port"):
            rules[column] = _ports("any")
        return cls(label, rules, ("", label), None)

    def state(self) -> dict[str, Any]:
        """For a message or a snapshot."""
        return {"name": self._name, "rules": self._rules, "names": self._names, "used": self._used}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """The reverse of `state`. Raises `ValueError` for damaged rules."""
        rules, used, names = state["rules"], state["used"], checked_names(state["names"])
        is_shaped = rules.dtype == Rule.dtype and rules.ndim == 1 and used.shape == rules.shape
        if not is_shaped or ((rules["label"] < 0) | (rules["label"] >= len(names))).any():
            raise ValueError("the rules are damaged")
        restored = cls(str(state["name"]), rules, names, None)
        restored._used = used.astype(bool)
        return restored

    def apply(self, records: Records) -> Records:
        times = records.keys["ts"]
        if 0 < self._latest_bound < _YEAR_1973 < times.min() and not self._used.any():
            raise InputError(
                self._name,
                f"its times, such as {self._latest_bound:g}, are decades before the input's. "
                "Write dates or seconds since 1970, not a spreadsheet's day numbers",
            )
        over, to_come = self._rules["end"] < times.min(), self._rules["start"] > times.max()
        current = np.flatnonzero(~over & ~to_come)
        fitting = np.empty(len(records), np.int64)
        _first_fitting(self._rules[current], records.keys, fitting)
        self._used[current[fitting[fitting != NONE]]] = True
        codes = np.append(self._rules["label"][current], UNLABELLED)
        return records.relabelled(codes[fitting], self._names)

    def summary(self, labelled_packets: int) -> LabelSummary:
        return LabelSummary("rules", len(self._rules), int((~self._used).sum()), self._offset)


def _read_rules(cells: Cells, names: LabelNames, offset: float) -> Array:
    rules = Rule.zeros(len(cells))
    for column in ("src_ip", "dst_ip", "ip"):
        rules[column] = cells.mapped(column, _network).view(Network.dtype).ravel()
    for column in ("src_port", "dst_port", "port"):
        rules[column] = cells.mapped(column, _ports).view(Ports.dtype).ravel()
    rules["protocol"] = cells.mapped("protocol", parse_protocol)
    cells.require(rules["protocol"] != NONE, "protocol", "is not tcp, udp or icmp")
    rules["start"], rules["end"] = read_times(cells, "start", "end", offset=offset)
    rules["end"] += cells.mapped("end", _seconds_covered)
    cells.require(~(rules["end"] < rules["start"]), "end", "is before the start")
    is_written = [bool((text or "").strip()) for text in cells.table["label"].to_pylist()]
    cells.require(np.array(is_written, bool), "label", "is missing")
    rules["label"] = names.read(cells, "label")
    for code in np.unique(rules["label"][_fit_anything(rules)]):
        names.require_known(names.names[code], 'covers "everything else"')
    return rules


def _seconds_covered(end: str) -> float:
    """An end covers the whole of the last unit that it names: a day, a minute or a second."""
    if end.replace(",", "").replace(".", "", 1).isdigit() or _NUMBER.fullmatch(end):
        return 0
    if not (clock := _CLOCK.search(end)):
        return _DAY_S - _INSTANT_S
    return 0 if clock["fraction"] else (1 if clock["seconds"] else 60) - _INSTANT_S


def _fit_anything(rules: Array) -> Array:
    """Which rules set no condition."""
    fits = np.ones(len(rules), bool)
    for column in ("src_ip", "dst_ip", "ip"):
        fits &= rules[column]["low_mask"] & 0xFFFFFFFF == 0
        fits &= rules[column]["high"] == 0
    for column in ("src_port", "dst_port", "port"):
        fits &= (rules[column]["first"] <= 1) & (rules[column]["last"] == 0xFFFF)
    fits &= np.isnan(rules["start"]) & np.isnan(rules["end"]) & (rules["protocol"] == 0)
    return fits


def _network(text: str) -> tuple[int, ...]:
    address, mask = (0, 0) if text.lower() in _ANY else parse_network(text)
    return (*halves(address), *halves(mask))


def _ports(text: str) -> tuple[int, int]:
    if text.lower() in _ANY:
        return NONE, 0xFFFF
    first, _, last = text.partition("-")
    if not first or parse_port(last.strip() or first) < parse_port(first):
        raise ValueError("write a port, or a range like 1-1023")
    return parse_port(first), parse_port(last.strip() or first)


@inner
def _within(network: Network, high: int, low: int) -> bool:
    if high == NO_ADDRESS:
        return network.high_mask == 0
    return high & network.high_mask == network.high and low & network.low_mask == network.low


@inner
def _among(ports: Ports, port: int) -> bool:
    return ports.first <= port <= ports.last


@inner
def _fits(rule: Rule, key: Key) -> bool:
    src, dst = (key.src_high, key.src_low), (key.dst_high, key.dst_low)
    return (
        (key.ts >= rule.start or np.isnan(rule.start))
        and (key.ts <= rule.end or np.isnan(rule.end))
        and _among(rule.src_port, key.src_port)
        and _among(rule.dst_port, key.dst_port)
        and (_among(rule.port, key.src_port) or _among(rule.port, key.dst_port))
        and _within(rule.src_ip, *src)
        and _within(rule.dst_ip, *dst)
        and (_within(rule.ip, *src) or _within(rule.ip, *dst))
        and rule.protocol in (0, ICMP if key.ip_protocol == ICMPV6 else key.ip_protocol)
    )


@kernel
def _first_fitting(rules: Array, keys: Array, fitting: Array) -> None:
    for row in range(len(keys)):
        number = 0
        while number < len(rules) and not _fits(rules[number], keys[row]):
            number += 1
        fitting[row] = number if number < len(rules) else NONE
