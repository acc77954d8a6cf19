"""Hashes of what alerts are grouped by."""

from typing import NamedTuple

from flowgauge.feature_extractor.base.compiled import hot
from flowgauge.service.detector.incidents.alerts import UNKNOWN, Alert
from flowgauge.service.detector.incidents.tables import mix

_SOURCE, _PAIR, _TARGET, FOLD, OPENINGS = range(5)  # keep the kinds of key apart


class Keys(NamedTuple):
    """Hashes of what alerts may have in common."""

    sender: int
    pair: int
    channel: int
    source: int  # this and the rest also hold the direction
    target: int
    service: int


@hot
def keys_of(alert: Alert) -> Keys:
    """Records without addresses can only be told apart by their activity."""
    stand_in = alert.activity if alert.direction == UNKNOWN else 0
    sender = mix(mix(mix(_SOURCE, stand_in), alert.src_high), alert.src_low)
    host = mix(mix(mix(_TARGET, stand_in), alert.dst_high), alert.dst_low)
    pair, port = mix(mix(sender, _PAIR), host), alert.port << 8 | alert.ip_protocol & 0xFF
    # A host that answers is being used, not flooded: guessing stays apart from a flood.
    target = mix(host, 2 * alert.direction + alert.is_answered)
    source = mix(sender, OPENINGS + 1 + alert.direction)
    return Keys(sender, pair, mix(pair, port), source, target, mix(target, port))
