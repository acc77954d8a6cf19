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
    Alert,
)
from flowgauge.service.detector.incidents.groups import MINUTE_MS, Group
from flowgauge.service.detector.scored import Scored

# The grounds for a priority, weakest first, and the rank in `PRIORITIES` that each gives.
STRAY, BACKGROUND, PERSISTENT, FLOOD, EXPLOIT, ROOT = range(6)
RANKS = (0, 0, 1, 1, 1, 2)

PERSISTENT_ALERTS = 10
FLOOD_A_MINUTE = 300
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
def name_plainly(alert: Alert, group: Group) -> None:
    """Calls to one host and port are no sweep, however much each looks like part of one."""
    if alert.family != PROBE or alert.direction == UNKNOWN:
        return
    if alert.is_repeat or (group.alerts > 1 and not group.has_many_channels):
        alert.activity, alert.family = REPEATED_CALLS, OTHER
    elif not group.has_many_services and (group.alerts > 1 or alert.is_lone):
        alert.activity = LONE_PROBE


@inner
def weigh(alert: Alert, group: Group) -> None:
    """Raise the group's ground if the alert, which it has just counted, gives cause."""
    before = max(RANKS[group.ground], group.finding_rank - 1)
    alert.ground = group.ground = max(group.ground, _ground(alert, group))
    alert.priority = max(before, RANKS[group.ground])
    alert.has_risen = alert.priority > before
    alert.leaves_low = alert.has_risen and not before


@inner
def is_exploit(alert: Alert) -> bool:
    """Never folded away: it reached a root prompt, or looks like a way to one."""
    return alert.reached_root or (alert.family == U2R and alert.is_answered)


@inner
def _ground(alert: Alert, group: Group) -> int:
    if is_exploit(alert):
        return ROOT if alert.reached_root and (alert.used_root or alert.family == U2R) else EXPLOIT
    if group.is_fold:
        return BACKGROUND
    if alert.activity == ICMP_ERRORS:
        return STRAY
    if alert.direction != UNKNOWN and _floods(alert, group):
        return FLOOD
    return PERSISTENT if alert.direction != INBOUND and group.alerts >= PERSISTENT_ALERTS else STRAY


@inner
def _floods(alert: Alert, group: Group) -> bool:
    minute = alert.elapsed_ms // MINUTE_MS
    if minute != group.minute:
        group.minute, group.flooding = minute, 0
    if alert.family != PROBE or group.is_crowd:
        group.flooding += _DOS_WEIGHT if alert.family == DOS else 1
    return group.flooding >= FLOOD_A_MINUTE
