"""An incident as a Detection Finding of the Open Cybersecurity Schema Framework."""

from collections.abc import Mapping
from typing import Any

from flowgauge.service.detector.techniques import TACTICS, tactic_name, technique_called

OCSF_VERSION = "1.8.0"
_FINDINGS, _DETECTION_FINDING = 2, 2004
_CREATE, _UPDATE = 1, 2
_SEVERITIES = {"low": 2, "medium": 3, "high": 4}
_DIRECTIONS = {"inbound": 1, "outbound": 2, "internal": 3}
_ANALYTICS = {"finding": (2, "Behavioral"), "connections": (4, "Learning (ML/DL)")}
_HOSTNAME, _ADDRESS, _USER, _FILE, _USER_AGENT = 1, 2, 4, 7, 16  # types of observable
_ARTIFACTS = {"account": _USER, "file": _FILE, "user_agent": _USER_AGENT}
_UNMAPPED = ("sensor", "run", "src", "dst", "sources", "targets", "ports", "alerts", "artifacts")


def detection_finding(incident: Mapping[str, Any], is_update: bool = False) -> dict[str, Any]:
    """`incident` has the fields of a description. What it lacks is left out."""
    activity, priority = _UPDATE if is_update else _CREATE, incident["priority"]
    first, last = _milliseconds(incident["first_seen"]), _milliseconds(incident["last_seen"])
    finding = {
        "category_uid": _FINDINGS,
        "category_name": "Findings",
        "class_uid": _DETECTION_FINDING,
        "class_name": "Detection Finding",
        "activity_id": activity,
        "activity_name": "Update" if is_update else "Create",
        "type_uid": 100 * _DETECTION_FINDING + activity,
        "time": last or _milliseconds(incident.get("time")) or 0,
        "start_time": first,
        "end_time": last,
        "severity_id": _SEVERITIES[priority],
        "severity": priority.title(),
        "confidence_score": round(100 * incident["probability"]),
        "is_alert": priority != "low",
        "message": incident["summary"],
        "metadata": {
            "version": OCSF_VERSION,
            "product": {"name": "flowgauge", "vendor_name": "flowgauge"},
        },
        "finding_info": _finding_info(incident)
        | {"first_seen_time": first, "last_seen_time": last},
        "resources": [{"type": "host", "uid": host, "ip": host} for host in incident["hosts"]],
        "evidences": _evidences(incident),
        "observables": _observables(incident),
        "unmapped": {name: incident.get(name) for name in _UNMAPPED},
    }
    return dict(_pruned(finding))


def _finding_info(incident: Mapping[str, Any]) -> dict[str, Any]:
    type_id, kind = _ANALYTICS[incident["basis"]]
    return {
        "uid": incident["id"],
        "title": incident["summary"],
        "desc": "; ".join(item["text"] for item in incident["evidence"]),
        "types": [incident["activity"]],
        "analytic": {"name": incident["activity"], "type_id": type_id, "type": kind},
        "attacks": [_attack(incident["technique"])] if incident["technique"] else [],
    }


def _attack(key: str) -> dict[str, Any]:
    own, parent = technique_called(key), technique_called(key.partition(".")[0])
    return {
        "technique": {"uid": parent.id, "name": parent.name},
        "sub_technique": {"uid": own.id, "name": own.name} if own != parent else None,
        "tactic": own.tactic and {"uid": TACTICS[own.tactic], "name": tactic_name(own.tactic)},
    }


def _evidences(incident: Mapping[str, Any]) -> list[dict[str, Any]]:
    """An endpoint is one address. A network of them is under `unmapped`."""
    src, dst = (None if "/" in (incident[end] or "") else incident[end] for end in ("src", "dst"))
    if not (src or dst):
        return []
    name = incident["names"][0] if incident["names"] and incident["port"] != 53 else None
    connection = {
        "direction_id": _DIRECTIONS.get(incident["direction"], 0),
        "protocol_name": (incident["protocol"] or "").lower(),
    }
    target = dst and {"ip": dst, "port": incident["port"], "name": name}
    return [{"src_endpoint": {"ip": src}, "dst_endpoint": target, "connection_info": connection}]


def _observables(incident: Mapping[str, Any]) -> list[dict[str, Any]]:
    talkers = (*incident["top_sources"], *incident["top_targets"])
    found = [(_ADDRESS, talker["address"]) for talker in talkers]
    found += [(_HOSTNAME, name) for name in incident["names"]]
    for kind, type_id in _ARTIFACTS.items():
        found += [(type_id, value) for value in incident["artifacts"].get(kind, [])]
    return [{"type_id": type_id, "value": value} for type_id, value in dict.fromkeys(found)]


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(1000 * seconds)


def _pruned(value: Any) -> Any:
    """Without what is null or empty."""
    if isinstance(value, list):
        return list(map(_pruned, value))
    if not isinstance(value, dict):
        return value
    fields = ((name, _pruned(item)) for name, item in value.items())
    return {name: item for name, item in fields if item not in (None, "", [], {})}
