"""Words for an incident of alerts: what was seen, and then the classifier's guess."""

from typing import Any

from flowgauge.feature_extractor.base.services import ICMP, ICMPV6
from flowgauge.service.detector.incidents import urgency
from flowgauge.service.detector.incidents.alerts import PLAIN_ACTIVITIES
from flowgauge.service.detector.incidents.open_incident import OpenIncident
from flowgauge.service.state import wording
from flowgauge.service.state.activities import in_words

_REASONS = {
    urgency.BACKGROUND: "One of the day's folds: too many like it came to list each by itself",
    urgency.PERSISTENT: f"{urgency.PERSISTENT_ALERTS} alerts or more, and not inbound",
    urgency.FLOOD: "Its alerts came at the rate of a flood",
    urgency.EXPLOIT: "A connection looked like a way to root, and was answered",
    urgency.ROOT: "An alerting connection reached a root prompt",
}
_MOST = 0.8  # a share that is worth naming one address or port for


def summary_of(incident: OpenIncident, fields: dict[str, Any]) -> str:
    """Who did what to whom, for how long, and what came of it."""
    activity, span = fields["activity"], _span(incident.last_seen - incident.first_seen)
    guess = "" if activity in PLAIN_ACTIVITIES else f"; likely {in_words(activity)}"
    if not fields["src"] or not fields["dst"]:
        return f"{wording.counted(incident.alerts, 'connection')} without both addresses{guess}"
    who = _hosts(fields["src"], fields["sources"], fields["top_sources"], incident.alerts)
    whom = _target(fields)
    if 2 * incident.replies > incident.alerts:
        replies = wording.counted(incident.alerts, "unsolicited reply", "unsolicited replies")
        return f"{who} sent {replies} to {whom}{span}{guess}"
    if activity == "icmp_errors":
        whom = whom.partition(" over ")[0]
        return f"{who} sent ICMP errors to {whom}{span}, as a host does when it is probed"
    connections = wording.counted(incident.alerts, "connection")
    if incident.is_fold:
        made = f"Background: {who} made {connections} to {whom}"
        return f"{made}{span}{_outcome(incident)}"
    is_flood = incident.reason == urgency.FLOOD and fields["targets"] < incident.alerts / 10
    if is_flood and 2 * incident.answered < incident.alerts:
        return f"{who} flooded {whom} with {connections}{span}{_outcome(incident)}{guess}"
    return f"{who} made {connections} to {whom}{span}{_outcome(incident)}{guess}"


def evidence_of(incident: OpenIncident) -> list[dict[str, Any]]:
    """A finding's inputs, and what its alerts add."""
    evidence = [dict(vars(item)) for item in incident.finding.evidence] if incident.finding else []
    if incident.is_fold and incident.alerts:
        evidence = []
    facts = {"alerts": _REASONS.get(incident.reason)}
    if incident.finding and incident.alerts and not incident.is_fold:
        facts["alerts"] = f"The classifier alerted on {incident.alerts:,} of its connections"
    if incident.one_sided:
        facts["one_sided"] = "Only the originator's side was captured, so the outcome is unknown"
    if incident.follows:
        facts["again"] = "Its subject is acting again, after an incident that was closed"
    said = [{"name": name, "text": text, "weight": None} for name, text in facts.items() if text]
    return evidence + said


def _hosts(network: str, count: int, top: list[dict[str, Any]], alerts: int) -> str:
    if count == 1:
        return network
    if top[0]["count"] >= _MOST * alerts:
        return f"{top[0]['address']} and {wording.counted(count - 1, 'other host')}"
    host_bits = (128 if ":" in network else 32) - int(network.rpartition("/")[2])
    is_telling = host_bits <= (80 if ":" in network else 16)
    return f"{count:,} hosts" + f" in {network}" * is_telling


def _target(fields: dict[str, Any]) -> str:
    dst, port, alerts = fields["dst"], fields["port"], fields["alerts"]
    hosts = _hosts(dst, fields["targets"], fields["top_targets"], alerts)
    if port is not None and fields["targets"] == 1:
        return f"[{dst}]:{port}" if ":" in dst else f"{dst}:{port}"
    if port is not None:
        return f"port {port} of {hosts}"
    if fields["ports"]:
        top = fields["top_ports"][0]
        mostly = f" (mostly {top['port']})" * (top["count"] >= _MOST * alerts)
        return f"{wording.counted(fields['ports'], 'port')}{mostly} of {hosts}"
    return hosts + f" over {fields['protocol']}" * bool(fields["protocol"])


def _span(seconds: float) -> str:
    return f" in {wording.span(seconds)}" if seconds >= 2 else ""


def _outcome(incident: OpenIncident) -> str:
    if incident.one_sided or incident.ip_protocol in (ICMP, ICMPV6):
        return ""
    if incident.answered in (0, incident.alerts):
        whole = ("it got no", "it got") if incident.alerts == 1 else ("none got", "each got")
        return f"; {whole[bool(incident.answered)]} data back"
    return f"; {incident.answered:,} got data back"
