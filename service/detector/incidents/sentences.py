"""Words for an incident of alerts: what was seen, and then the classifier's guess."""

from typing import Any

from flowgauge.feature_extractor.base.services import ICMP, ICMPV6
from flowgauge.service.detector.behaviour import wording
from flowgauge.service.detector.incidents import urgency
from flowgauge.service.detector.incidents.alerts import PLAIN_ACTIVITIES
from flowgauge.service.detector.incidents.case import Case

_GROUNDS = {
    urgency.BACKGROUND: "One of the day's folds: too many like it came to list each by itself",
    urgency.PERSISTENT: f"{urgency.PERSISTENT_ALERTS} alerts or more, and not inbound",
    urgency.FLOOD: "Its alerts came at the rate of a flood",
    urgency.EXPLOIT: "A connection looked like a way to root, and was answered",
    urgency.ROOT: "An alerting connection reached a root prompt",
}
_MOST = 0.8  # a share that is worth naming one address or port for


def summary_of(case: Case, incident: dict[str, Any]) -> str:
    """Who did what to whom, for how long, and what came of it."""
    activity, span = incident["activity"], _span(case.last_seen - case.first_seen)
    guess = "" if activity in PLAIN_ACTIVITIES else f"; likely {activity}"
    if not incident["src"] or not incident["dst"]:
        return f"{wording.counted(case.alerts, 'connection')} without both addresses{guess}"
    who = _hosts(incident["src"], incident["sources"], incident["top_sources"], case.alerts)
    whom = _target(incident)
    if 2 * case.replies > case.alerts:
        replies = wording.counted(case.alerts, "unsolicited reply", "unsolicited replies")
        return f"{who} sent {replies} to {whom}{span}{guess}"
    if activity == "icmp_errors":
        whom = whom.partition(" over ")[0]
        return f"{who} sent ICMP errors to {whom}{span}, as a host does when it is probed"
    connections = wording.counted(case.alerts, "connection")
    if case.is_fold:
        made = f"Background: {who} made {connections} to {whom}"
        return f"{made}{span}{_outcome(case)}"
    is_flood = case.ground == urgency.FLOOD and incident["targets"] < case.alerts / 10
    if is_flood and 2 * case.answered < case.alerts:
        return f"{who} flooded {whom} with {connections}{span}{_outcome(case)}{guess}"
    return f"{who} made {connections} to {whom}{span}{_outcome(case)}{guess}"


def evidence_of(case: Case) -> list[dict[str, Any]]:
    """A finding's inputs, and what its alerts add."""
    evidence = [dict(vars(item)) for item in case.finding.evidence] if case.finding else []
    if case.is_fold and case.alerts:
        evidence = []
    facts = {"alerts": _GROUNDS.get(case.ground)}
    if case.finding and case.alerts and not case.is_fold:
        facts["alerts"] = f"The classifier alerted on {case.alerts:,} of its connections"
    if case.one_sided:
        facts["one_sided"] = "Only the originator's side was captured, so the outcome is unknown"
    if case.follows:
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


def _target(incident: dict[str, Any]) -> str:
    dst, port, alerts = incident["dst"], incident["port"], incident["alerts"]
    hosts = _hosts(dst, incident["targets"], incident["top_targets"], alerts)
    if port is not None and incident["targets"] == 1:
        return f"[{dst}]:{port}" if ":" in dst else f"{dst}:{port}"
    if port is not None:
        return f"port {port} of {hosts}"
    if incident["ports"]:
        top = incident["top_ports"][0]
        mostly = f" (mostly {top['port']})" * (top["count"] >= _MOST * alerts)
        return f"{incident['ports']:,} ports{mostly} of {hosts}"
    return hosts + f" over {incident['protocol']}" * bool(incident["protocol"])


def _span(seconds: float) -> str:
    return f" in {wording.span(seconds)}" if seconds >= 2 else ""


def _outcome(case: Case) -> str:
    if case.one_sided or case.ip_protocol in (ICMP, ICMPV6):
        return ""
    if case.answered in (0, case.alerts):
        whole = ("it got no", "it got") if case.alerts == 1 else ("none got", "each got")
        return f"; {whole[bool(case.answered)]} data back"
    return f"; {case.answered:,} got data back"
