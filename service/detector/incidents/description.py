"""An incident as the API, the topic and `score --incidents` give it, in plain values."""

import math
from collections import Counter
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.addresses import (
    address_text,
    enclosing_network,
    parse_address,
)
from flowgauge.feature_extractor.base.services import PROTOCOL_NAMES
from flowgauge.service.detector.behaviour.finding import Finding
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.incidents.findings import protocol_of, target_of
from flowgauge.service.detector.incidents.open_incident import MOST_SHOWN, OpenIncident
from flowgauge.service.detector.incidents.sentences import evidence_of, summary_of
from flowgauge.service.detector.incidents.tally import TARGETS, Tally
from flowgauge.service.detector.incidents.urgency import FLOOD
from flowgauge.service.detector.techniques import usual_technique
from flowgauge.service.state.priorities import PRIORITIES
from flowgauge.service.state.wording import span

Description = dict[str, Any]

_MOST_ACTIVITIES = 16
_NOTABLE_S = 300
_OF_A_FINDING = ("key", "subject", "activity", "probability", "connections")


def describe(incident: OpenIncident, prefix: str = "") -> Description:
    """The fields of an `Incident` document. An id is the prefix and a number."""
    fields = _of_alerts(incident)
    if incident.alerts:
        fields["summary"] = summary_of(incident, fields)
    if incident.finding and not (incident.is_fold and incident.alerts):
        fields |= _of_finding(incident, incident.finding, fields)
    return {
        "id": f"{prefix}{incident.number}",
        "priority": incident.priority,
        "summary": fields.pop("summary"),
        "direction": incident.direction,
        "background": incident.is_fold,
        "follows": incident.follows and f"{prefix}{incident.follows}",
        "first_seen": None if math.isnan(incident.first_seen) else incident.first_seen,
        "last_seen": None if math.isnan(incident.last_seen) else incident.last_seen,
        "family": family_of(fields["activity"]),
        **fields,
        "technique": fields["technique"] or usual_technique(fields["activity"], incident.direction),
        "evidence": evidence_of(incident),
    }


def urgency(fields: Description) -> tuple[Any, ...]:
    """A sort key, for the most urgent first. A finding says more than any number of alerts."""
    finding = fields["finding"]
    strength = finding["probability"] if finding else fields["alerts"]
    rank = PRIORITIES.index(fields["priority"])
    return -rank, fields["background"], not finding, -strength, fields["first_seen"] or 0


def _of_alerts(incident: OpenIncident) -> Description:
    sources, targets, ports = incident.tallies
    ranked = sorted(_activities(incident).items(), key=lambda pair: (-pair[1], pair[0]))
    top_sources, top_targets = _top_addresses(sources), _top_addresses(targets)
    return {
        "basis": "connections",
        "hosts": _home_hosts(incident, top_sources, top_targets),
        "alerts": incident.alerts,
        "probability": incident.probability,
        "activity": ranked[0][0] if ranked else "",
        "activities": dict(ranked[:_MOST_ACTIVITIES]),
        "src": _network(sources),
        "dst": _network(targets),
        "port": int(ports.listed[0, 1]) if len(ports.listed) == 1 else None,
        "protocol": PROTOCOL_NAMES.get(incident.ip_protocol),
        "sources": sources.distinct(),
        "targets": targets.distinct(),
        "ports": ports.distinct(),
        "top_sources": top_sources,
        "top_targets": top_targets,
        "top_ports": [{"port": port, "count": n} for _, port, n in ports.commonest(MOST_SHOWN)],
        "unlisted": [
            end
            for end, t in zip(("src", "dst", "port"), incident.tallies, strict=True)
            if not t.is_whole
        ],
        "names": [*incident.names],
        "source_ids": [*incident.source_ids],
        "technique": None,
        "artifacts": {},
        "finding": None,
    }


def _activities(incident: OpenIncident) -> Counter[str]:
    """Its first alert may have looked like the start of a sweep that never came."""
    sources, targets, ports = (len(tally.listed) for tally in incident.tallies)
    if targets != 1 or ports > 1:
        return incident.activities
    plain, counts = "repeated_calls" if incident.alerts > sources else "probe", Counter[str]()
    for name, count in incident.activities.items():
        counts[plain if family_of(name) == "probe" else name] += count
    return counts


def _of_finding(incident: OpenIncident, finding: Finding, of_alerts: Description) -> Description:
    """The finding names the subject. Alerts fill in what it leaves open."""
    count = finding.connections
    sources = finding.hosts if finding.activity == "outbreak" else [finding.src]
    hosts = list(dict.fromkeys([*finding.hosts, *of_alerts["hosts"]]))
    tops = {
        "top_sources": [{"address": source, "count": count} for source in sources[:MOST_SHOWN]],
        "top_targets": [{"address": finding.dst, "count": count}] if finding.dst else [],
        "top_ports": [] if finding.port is None else [{"port": finding.port, "count": count}],
    }
    unlisted = set(of_alerts["unlisted"])
    # It may have seen targets that raised no alert.
    if finding.has_other_addresses or finding.targets > max(of_alerts["targets"], 1):
        unlisted.add("dst")
    if len(sources) > MOST_SHOWN:
        unlisted.add("src")
    if finding.port is None and not finding.name:
        unlisted.add("port")
    described = {name: of_alerts[name] or top for name, top in tops.items()} | {
        "src": None if incident.is_fold else _network_of(sources),
        "dst": _holding(incident.tallies[TARGETS], target_of(finding), "dst" in unlisted),
        "port": finding.port
        if not of_alerts["ports"] or of_alerts["port"] == finding.port
        else None,
        "protocol": PROTOCOL_NAMES.get(protocol_of(finding)),
        "unlisted": sorted(unlisted),
    }
    return described | {
        "basis": "finding",
        "summary": _summary(incident, finding, of_alerts),
        "hosts": hosts[: max(len(finding.hosts), MOST_SHOWN)],
        "probability": finding.probability,
        "activity": finding.activity,
        "sources": max(of_alerts["sources"], len(sources)),
        "targets": max(of_alerts["targets"], finding.targets),
        "ports": max(of_alerts["ports"], int(finding.port is not None)),
        "names": _first(finding.name, incident.names),
        "technique": finding.technique,
        "artifacts": {kind: values[:MOST_SHOWN] for kind, values in finding.artifacts.items()},
        "source_ids": _first(finding.source_id, incident.source_ids),
        "finding": {name: getattr(finding, name) for name in _OF_A_FINDING}
        | {"earlier_activities": [a for a in incident.finding_activities if a != finding.activity]}
        | {"example": dict(vars(finding.example)), "calls": dict(vars(finding.calls))},
    }


def _summary(incident: OpenIncident, finding: Finding, of_alerts: Description) -> str:
    if incident.reason >= FLOOD and incident.priority != finding.priority:  # the alerts set it
        return str(of_alerts["summary"])
    if incident.is_fold and incident.findings > 1:
        return f"{finding.summary}; {incident.findings - 1:,} more such findings are folded in"
    parts = [finding.summary]
    if finding.port is not None and of_alerts["ports"] > 1:
        parts.append(f"its alerts are on {of_alerts['ports']:,} ports")
    if finding.activity == "scan":  # whose finding tells of only one stretch of it
        if (earlier_s := finding.first_seen - incident.first_seen) > _NOTABLE_S:
            parts.append(f"its first probe came {span(earlier_s)} before")
        if (later_s := incident.last_seen - finding.last_seen) > _NOTABLE_S:
            parts.append(f"it went on for {span(later_s)} more")
    return "; ".join(parts)


def _holding(targets: Tally, dst: str | None, has_unknown_ones: bool) -> str | None:
    """The smallest network with the finding's target and all of its alerts'."""
    if not dst:
        return None if has_unknown_ones else _network(targets)
    if not len(targets.listed):
        return dst
    first = targets.listed[0]
    return enclosing_network(
        first.tolist(), (first ^ parse_address(dst) | targets.differing).tolist()
    )


def _network_of(addresses: list[str]) -> str:
    if len(addresses) == 1:
        return addresses[0]
    halves = np.array(list(map(parse_address, addresses)))
    return enclosing_network(halves[0].tolist(), np.bitwise_or.reduce(halves ^ halves[0]).tolist())


def _first(value: str | None, others: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, [value, *others])))[:MOST_SHOWN]


def _home_hosts(
    incident: OpenIncident, sources: list[Description], targets: list[Description]
) -> list[str]:
    """One of the many hosts that an insider swept is not thereby of interest."""
    is_sweep = len(targets) == MOST_SHOWN
    ends = {"outbound": sources, "inbound": targets, "internal": sources + targets * (not is_sweep)}
    addresses = (end["address"] for end in ends.get(incident.direction, []))
    return list(dict.fromkeys(addresses))[:MOST_SHOWN]


def _top_addresses(tally: Tally) -> list[Description]:
    return [
        {"address": address_text(high, low), "count": count}
        for high, low, count in tally.commonest(MOST_SHOWN)
    ]


def _network(tally: Tally) -> str | None:
    if len(listed := tally.listed) <= 1:
        return address_text(*listed[0].tolist()) if len(listed) else None
    return enclosing_network(listed[0].tolist(), tally.differing)
