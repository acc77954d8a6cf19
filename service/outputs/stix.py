"""Intrusions as a STIX 2.1 bundle: a report for each, with its indicators and techniques."""

import hashlib
import re
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from flowgauge.service.detector.intrusions.intrusion import IntrusionInFull, Observable
from flowgauge.service.detector.techniques import Technique, technique_called

StixObject = dict[str, Any]

_HASHES = {32: "MD5", 40: "'SHA-1'", 64: "'SHA-256'"}  # by their length in hex
_PROPERTIES = {
    "domain": "domain-name:value",
    "certificate": "x509-certificate:subject",
    "file": "file:name",
    "path": "network-traffic:extensions.'http-request-ext'.request_value",
}


def stix_bundle(intrusions: Sequence[IntrusionInFull]) -> StixObject:
    """An object keeps its id from one export to the next. No user is named, since it is shared."""
    objects = [one for intrusion in intrusions for one in _objects(intrusion)]
    bundle = {"type": "bundle", "id": _id("bundle", *(one["id"] for one in objects))}
    return bundle | ({"objects": objects} if objects else {})  # STIX allows no empty list


def _objects(intrusion: IntrusionInFull) -> Iterator[StixObject]:
    times = {"created": _time(intrusion.first_seen), "modified": _time(intrusion.last_seen)}
    origin = intrusion.sensor, intrusion.id, times["created"], intrusion.hosts[0].key

    def made(kind: str, key: str, **fields: Any) -> StixObject:
        ids = {"type": kind, "spec_version": "2.1", "id": _id(kind, *origin, key)}
        return ids | times | fields

    used = {step.incident: step.technique for step in intrusion.steps if step.technique}
    patterns = {
        key: made("attack-pattern", key, **_attack_pattern(technique_called(key)))
        for key in used.values()
    }
    parts = [made("identity", "", name="flowgauge", identity_class="system"), *patterns.values()]
    for one in intrusion.observables:
        parts.append(indicator := made("indicator", f"{one.kind} {one.value}", **_indicator(one)))
        for key in dict.fromkeys(used[incident] for incident in one.incidents if incident in used):
            ends = {"source_ref": indicator["id"], "target_ref": patterns[key]["id"]}
            key_of_both = " ".join(ends.values())
            parts.append(made("relationship", key_of_both, relationship_type="indicates", **ends))
    yield made(
        "report",
        "",
        created_by_ref=parts[0]["id"],
        name=f"Intrusion {intrusion.id}",
        description=intrusion.summary,
        report_types=["threat-report"],
        published=times["modified"],
        object_refs=[part["id"] for part in parts],
    )
    yield from parts


def _attack_pattern(technique: Technique) -> StixObject:
    reference = {"source_name": "mitre-attack", "external_id": technique.id, "url": technique.url}
    fields: StixObject = {"name": technique.name, "external_references": [reference]}
    if technique.tactic:
        phase = technique.tactic.replace("_", "-")
        fields["kill_chain_phases"] = [{"kill_chain_name": "mitre-attack", "phase_name": phase}]
    return fields


def _indicator(one: Observable) -> StixObject:
    value = one.value.replace("\\", "\\\\").replace("'", "\\'")
    return {
        "name": one.value,
        "description": f"A suspect {one.kind}, seen in incident {', '.join(one.incidents)}",
        "indicator_types": ["malicious-activity"],
        "pattern": f"[{_property(one)} = '{value}']",
        "pattern_type": "stix",
        "valid_from": _time(one.first_seen),
    }


def _property(one: Observable) -> str:
    if one.kind == "address":
        return "ipv6-addr:value" if ":" in one.value else "ipv4-addr:value"
    is_hash = len(one.value) in _HASHES and re.fullmatch("[0-9a-f]+", one.value)
    if one.kind == "certificate" and is_hash:
        return f"x509-certificate:hashes.{_HASHES[len(one.value)]}"
    return _PROPERTIES[one.kind]


def _id(kind: str, *key: str) -> str:
    """STIX asks for the form of a random UUID."""
    digest = hashlib.sha256("\n".join([kind, *key]).encode()).digest()
    return f"{kind}--{uuid.UUID(bytes=digest[:16], version=4)}"


def _time(seconds: float | None) -> str:
    moment = datetime.fromtimestamp(seconds or 0, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
