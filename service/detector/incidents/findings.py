"""Gives a behaviour finding its incident, which alerts on the same traffic then join."""

import math
from typing import NamedTuple

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.compiled import NONE, Array, inner, kernel
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, IP_PROTOCOLS
from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.incidents.alerts import DIRECTIONS, INBOUND, Alert
from flowgauge.service.detector.incidents.grouping import active, fold_at, fold_key
from flowgauge.service.detector.incidents.keys import Keys, keys_of
from flowgauge.service.detector.incidents.tables import (
    MOST_OPEN,
    NO_SLOT,
    Tables,
    bind,
    find,
    new_slot,
)
from flowgauge.service.state.priorities import PRIORITIES

_ICMP = (ICMP, ICMPV6)
_MOST_KEYS = 2 * MOST_OPEN

# Which alerts are about the same thing as a finding.
_NO_ALERTS, _CHANNEL, _PAIR, _SENDER = range(4)
_MANY_TARGETS = ("scan", "flood", "lateral_movement")  # other findings of a host are about names


def protocol_of(finding: Finding) -> int:
    """Its IP protocol's number, or 0."""
    return IP_PROTOCOLS.get((finding.protocol or "").lower(), 0)


def target_of(finding: Finding) -> str | None:
    """None if it has many: then any address that it gives is only an example."""
    return None if finding.activity in _MANY_TARGETS and finding.targets > 1 else finding.dst


class _Latest(NamedTuple):
    incident: int  # 0 if it was folded
    last_seen: float
    rank: int
    connections: float = math.inf


class FindingPlaces(Stored):
    """Remembers where the latest finding of each key went."""

    is_bare = True
    latest: dict[str, _Latest]

    def __init__(self) -> None:
        self.latest = {}  # the stalest first

    def place(self, tables: Tables, finding: Finding, now_ms: int) -> tuple[int, bool] | None:
        """Its incident, and whether that is a fold. None if it only repeats one that has ended."""
        rank, keys = PRIORITIES.index(finding.priority), _keys_of(finding)
        former = next(filter(None, map(self.latest.get, keys)), None)
        if former and _has_not_acted(finding, former) and rank <= former.rank:
            is_own = tables.incidents["number"] == former.incident
            if not (tables.incidents["ends_ms"][is_own] > now_ms).any():
                return None
        number, is_fold = _placed(tables, finding, former.incident if former else 0, now_ms)
        for key in keys:
            self.latest.pop(key, None)
            self.latest[key] = _Latest(
                0 if is_fold else number, finding.last_seen, rank, finding.connections
            )
        while len(self.latest) > _MOST_KEYS:
            del self.latest[next(iter(self.latest))]
        return number, is_fold


def _keys_of(finding: Finding) -> list[str]:
    """A host's port scans share a key, but each goes back to the incident of its own target."""
    is_port_scan = finding.activity == "scan" and _reach(finding) == _PAIR
    return [f"{finding.key} of {finding.dst}"] * is_port_scan + [finding.key]


def _has_not_acted(finding: Finding, former: _Latest) -> bool:
    """An earlier time is news too: the later one came from a wrong clock."""
    return finding.last_seen == former.last_seen and finding.connections <= former.connections


def _placed(tables: Tables, finding: Finding, number: int, now_ms: int) -> tuple[int, bool]:
    alerts, protocol = Alert.zeros(1), protocol_of(finding)
    alert = alerts[0]
    alert["src_high"], alert["src_low"] = parse_address(finding.src)
    alert["dst_high"], alert["dst_low"] = parse_address(finding.dst or "")
    alert["ip_protocol"] = protocol
    alert["port"] = NONE if finding.port is None or protocol in _ICMP else finding.port
    alert["direction"], alert["elapsed_ms"] = DIRECTIONS.index(finding.direction), now_ms
    rank, quiet_ms = PRIORITIES.index(finding.priority) + 1, int(finding.quiet_s * 1000)
    incident = tables.incidents[_place(tables, alerts, number, _reach(finding), rank, quiet_ms)]
    return int(incident["number"]), bool(incident["is_fold"])


def _reach(finding: Finding) -> int:
    if finding.activity in _MANY_TARGETS and not target_of(finding):
        return _SENDER
    if not finding.dst:
        return _NO_ALERTS
    return _PAIR if finding.port is None and protocol_of(finding) not in _ICMP else _CHANNEL


@kernel
def _place(tables: Tables, alerts: Array, number: int, reach: int, rank: int, quiet_ms: int) -> int:
    alert = alerts[0]
    keys, now_ms = keys_of(alert), alert.elapsed_ms
    own, begun = _still_open(tables, number, now_ms), _begun_by_alerts(tables, keys, reach, now_ms)
    slot = (begun or own) if reach == _PAIR else (own or begun)  # each scanned host has its own
    if not slot and rank == 1 and alert.direction == INBOUND:
        fold = fold_key(tables, alert, keys)
        if fold:
            return fold_at(tables, fold, now_ms)
    if not slot:
        slot = new_slot(tables, now_ms)
        tables.incidents[slot].channel = keys.channel
    incident = tables.incidents[slot]
    incident.finding_rank, incident.last_ms = rank, now_ms
    incident.ends_ms = max(incident.ends_ms, now_ms + quiet_ms + 1)
    if reach != _NO_ALERTS:
        bind(tables, (keys.channel, keys.pair, keys.sender)[reach - _CHANNEL], slot)
    return slot


@inner
def _still_open(tables: Tables, number: int, now_ms: int) -> int:
    for slot in range(1, len(tables.incidents) if number else 0):
        if tables.incidents[slot].number == number:
            return slot if tables.incidents[slot].ends_ms > now_ms else NO_SLOT
    return NO_SLOT


@inner
def _begun_by_alerts(tables: Tables, keys: Keys, reach: int, now_ms: int) -> int:
    """Alerts often come first. Their incident becomes the finding's if it has the same shape."""
    if reach == _CHANNEL:
        slot = find(tables, keys.channel, now_ms)
        incident = tables.incidents[slot]
        return NO_SLOT if incident.has_many_channels or incident.finding_rank else slot
    slot = active(tables, keys.source, now_ms)
    incident = tables.incidents[slot]
    if reach == _PAIR:
        return slot if incident.pair == keys.pair and not incident.has_many_pairs else NO_SLOT
    fits = reach != _NO_ALERTS and incident.has_many_pairs and not incident.is_crowd
    return slot if fits else NO_SLOT
