"""The priority of an incident of alerts, from its direction, its outcome and how hard it presses.

`high` for what a home host does over time comes from behaviour findings, which know its role.
"""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, inner
from flowgauge.feature_extractor.base.schema import ROW
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.incidents.alerts import (
    DOS,
    ICMP_ERRORS,
    INBOUND,
    LONE_PROBE,
    OTHER,
    PROBE,
    REPEATED_CALLS,
    U2R,
    UNKNOWN,
    UNSOLICITED_REPLIES,
    UNUSUAL,
    Alert,
)
from flowgauge.service.detector.incidents.tables import MINUTE_MS, IncidentRow
from flowgauge.service.detector.scored import Scored

# The reasons for a priority, weakest first, and the rank in `PRIORITIES` that each gives.
STRAY, BACKGROUND, PERSISTENT, FLOOD, EXPLOIT, ROOT = range(6)
RANKS = (0, 0, 1, 1, 1, 2)

PERSISTENT_ALERTS = 10
FLOOD_A_MINUTE = 300
_SURE = 0.9  # a probability that needs no name, as when labels have taught it
_DOS_WEIGHT = 3  # what the classifier takes for denial of service needs a third as many
_SIGNS_OF_A_FLOOD = ("dst_conn_count", "dst_failure_rate", "src_port_fanout")


def would_be_low(rows: Scored, sides: Sides) -> Array:
    """For previews of other thresholds: inbound connections, unless their target is flooded."""
    calls, failing, ports = (rows.records.features[ROW[name]] for name in _SIGNS_OF_A_FLOOD)
    weights = [_DOS_WEIGHT if family_of(name) == "DoS" else 1 for name in rows.activities]
    pressure = calls * np.array(weights, int)[rows.scores["activity"]]
    is_flood = (pressure >= FLOOD_A_MINUTE) & (failing > 0.5) & (ports <= 1)
    return np.asarray(sides.dst_is_home & ~sides.src_is_home & ~is_flood)


@inner
def name_plainly(alert: Alert, incident: IncidentRow) -> None:
    """Calls to one host and port are no sweep, however much each looks like part of one."""
    if alert.family != PROBE or alert.direction == UNKNOWN:
        return
    if alert.is_repeat or (incident.alerts > 1 and not incident.has_many_channels):
        alert.activity, alert.family = REPEATED_CALLS, OTHER
    elif not incident.has_many_services and (incident.alerts > 1 or alert.is_lone):
        alert.activity = LONE_PROBE


@inner
def weigh(alert: Alert, incident: IncidentRow) -> None:
    """Raise the incident's reason if the alert, which it has just counted, gives cause."""
    before = max(RANKS[incident.reason], incident.finding_rank - 1)
    alert.reason = incident.reason = max(incident.reason, _reason(alert, incident))
    alert.priority = max(before, RANKS[incident.reason])
    alert.has_risen = alert.priority > before
    alert.leaves_low = alert.has_risen and not before


@inner
def is_exploit(alert: Alert) -> bool:
    """Never folded away: it reached a root prompt, or looks like a way to one."""
    return alert.reached_root or (alert.family == U2R and alert.is_answered)


@inner
def _reason(alert: Alert, incident: IncidentRow) -> int:
    if is_exploit(alert):
        return ROOT if alert.reached_root and (alert.used_root or alert.family == U2R) else EXPLOIT
    if incident.is_fold:
        return BACKGROUND
    if alert.activity == ICMP_ERRORS:
        return STRAY
    if alert.direction != UNKNOWN and _floods(alert, incident):
        return FLOOD
    is_vague = alert.activity in (UNUSUAL, UNSOLICITED_REPLIES) and alert.probability < _SURE
    persists = alert.direction != INBOUND and incident.alerts >= PERSISTENT_ALERTS
    return PERSISTENT if persists and not is_vague else STRAY


@inner
def _floods(alert: Alert, incident: IncidentRow) -> bool:
    minute = alert.elapsed_ms // MINUTE_MS
    if minute != incident.minute:
        incident.minute, incident.flooding = minute, 0
    if alert.family != PROBE or incident.is_crowd:
        incident.flooding += _DOS_WEIGHT if alert.family == DOS else 1
    return incident.flooding >= FLOOD_A_MINUTE
