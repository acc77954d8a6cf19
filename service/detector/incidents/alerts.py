"""What grouping needs to know of each alerting connection, in one compact row."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I16,
    I32,
    I64,
    NONE,
    Array,
    Flag,
    Floats,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.prefetch import ROWS_AHEAD, prefetch, prefetch_later
from flowgauge.feature_extractor.base.records import ORIGINATOR_UNSEEN, RESPONDER_UNSEEN, Key
from flowgauge.feature_extractor.base.schema import (
    DST_BYTES,
    DST_PACKETS,
    ROW,
    SRC_BYTES,
    SRC_PACKETS,
)
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, TCP, is_icmp
from flowgauge.service.detector.classifier.families import family_of
from flowgauge.service.detector.home import Sides
from flowgauge.service.detector.incidents.fitting import CLAIMS, UNCHECKED, fits
from flowgauge.service.detector.scored import Scored
from flowgauge.service.state.priorities import Direction

DIRECTIONS: tuple[Direction, ...] = ("external", "outbound", "inbound", "internal", "unknown")
EXTERNAL, OUTBOUND, INBOUND, INTERNAL, UNKNOWN = range(5)  # bit 0: the source is at home

OTHER, PROBE, DOS, U2R = range(4)
_FAMILIES = {"probe": PROBE, "DoS": DOS, "U2R": U2R}

# Names that replace the classifier's where what happened contradicts it. They come first.
PLAIN_ACTIVITIES = ("probe", "repeated_calls", "unsolicited_replies", "icmp_errors", "unusual")
LONE_PROBE, REPEATED_CALLS, UNSOLICITED_REPLIES, ICMP_ERRORS, UNUSUAL = range(5)
_FIRST_LEARNED = len(PLAIN_ACTIVITIES)

_ROOT_SHELL, _ROOT_COMMANDS = ROW["root_shell"], ROW["num_root"]
_HOSTS_TRIED, _PORTS_TRIED = ROW["src_host_fanout"], ROW["src_port_fanout"]
_REPEATS = ROW["repeat_count"]


class Alert(Struct):
    """Its source is whoever acted: for an unsolicited reply, that is the responder."""

    src_high: I64
    src_low: I64
    dst_high: I64
    dst_low: I64
    ts: F64
    elapsed_ms: I64
    probability: F64
    incident: I64  # this and the next five are filled in by grouping
    rank: I64  # from 0, within its incident
    priority: I8  # its incident's by now, as a position in `PRIORITIES`
    reason: I8  # what the incident's alerts give as cause for a priority
    has_risen: Flag  # the priority rose with this alert
    leaves_low: Flag  # and was low before
    row: I32  # in the batch
    dst_port: I32  # as the record has it
    port: I32  # NONE for ICMP
    ip_protocol: I16
    activity: I16  # a position in `Alerts.activities`
    family: I8
    direction: I8
    is_reply: Flag
    is_answered: Flag  # the target sent data
    is_one_sided: Flag
    is_lone: Flag  # its source tried no other host or port in that minute
    is_repeat: Flag  # and had tried this one before
    reached_root: Flag
    used_root: Flag
    is_news: Flag  # it brings a target, port or activity that is worth a line


@dataclass(frozen=True)
class Alerts:
    """The alerts of one batch."""

    rows: Array  # of `Alert`
    activities: tuple[str, ...]
    batch: Scored

    @classmethod
    def of(cls, batch: Scored, raises: Array, sides: Sides, elapsed_ms: Array) -> "Alerts":
        """`raises` marks the rows of the batch that alert."""
        chosen, activities = np.flatnonzero(raises), PLAIN_ACTIVITIES + batch.activities
        rows = Alert.zeros(len(chosen))
        if len(rows):
            keys, features = batch.records.keys, np.ascontiguousarray(batch.records.features)
            directions = sides.src_is_home + 2 * sides.dst_is_home.astype(np.int8)
            facts = directions, np.ascontiguousarray(elapsed_ms), *_codes(activities)
            _draw_up(rows, chosen, keys, features, batch.scores, *facts)
        return cls(rows, activities, batch)

    def by_incident(self) -> dict[int, Array]:
        """The positions of each incident's alerts, once they have been grouped."""
        numbers = np.ascontiguousarray(self.rows["incident"])
        order = np.argsort(numbers, kind="stable")
        starts = np.flatnonzero(np.diff(numbers[order], prepend=0))
        return dict(zip(numbers[order[starts]].tolist(), np.split(order, starts)[1:], strict=True))

    def of_incident(self, positions: Array) -> Array:
        """A view if they are all in a row, as a flood's are, and else a copy."""
        first, last = positions[0], positions[-1]
        is_run = last - first + 1 == len(positions)
        return self.rows[first : last + 1] if is_run else self.rows.take(positions)

    def connections(self, chosen: Array) -> Scored:
        """The records behind some of the alerts, with their reasons, ends and final names."""
        rows, wanted = self.rows[chosen], np.zeros(len(self.batch.scores), bool)
        wanted[rows["row"]] = True
        scored = self.batch.where(wanted).explained()
        keys, scores = scored.records.keys.copy(), scored.scores.copy()
        scores["activity"], replies = rows["activity"], rows["is_reply"]
        for part in ("high", "low", "port", "mac") if replies.any() else ():
            src, dst = keys[f"src_{part}"], keys[f"dst_{part}"]
            src[replies], dst[replies] = dst[replies], src[replies]
        return Scored(replace(scored.records, keys=keys), scores, self.activities)


@functools.lru_cache(16)
def _codes(activities: tuple[str, ...]) -> tuple[Array, Array]:
    """Each name's family, and what it claims."""
    families = [_FAMILIES.get(family_of(name), OTHER) for name in activities]
    claims = [CLAIMS.get(name, UNCHECKED) for name in activities]
    return np.array(families, np.int8), np.array(claims, np.int8)


@kernel
def _draw_up(
    alerts: Array,
    chosen: Array,
    keys: Array,
    features: Floats,
    scores: Array,
    directions: Array,
    elapsed_ms: Array,
    families: Array,
    claims: Array,
) -> None:
    for position, row in enumerate(chosen):
        prefetch_later(alerts, position)
        prefetch(keys, chosen[min(position + ROWS_AHEAD, len(chosen) - 1)])
        alert, key = alerts[position], keys[row]
        alert.row, alert.ts, alert.elapsed_ms = row, key.ts, elapsed_ms[row]
        alert.probability = scores[row].probability
        alert.activity = _FIRST_LEARNED + scores[row].activity
        alert.family = families[alert.activity]
        _note_outcome(alert, key, features[:, row])
        # A home host that answers an outsider is not acting: the call was only not captured.
        alert.is_reply &= directions[row] != INBOUND
        _note_ends(alert, key, directions[row])
        is_outbound = alert.direction == OUTBOUND
        if alert.is_reply and alert.family != DOS:
            alert.activity, alert.family = UNSOLICITED_REPLIES, OTHER
        elif _is_icmp_error(key) and alert.direction != INBOUND:
            alert.activity, alert.family = ICMP_ERRORS, OTHER
        elif alert.direction != UNKNOWN and not fits(
            claims[alert.activity], key, features[:, row], is_outbound, alert.is_reply
        ):
            alert.activity, alert.family = UNUSUAL, OTHER


@inner
def _note_outcome(alert: Alert, key: Key, record: Floats) -> None:
    has_data = record[DST_BYTES] > 0
    # Data over TCP takes a handshake, so then the other direction was only not captured.
    is_dialogue = has_data and (key.ip_protocol == TCP or key.unseen == ORIGINATOR_UNSEEN)
    alert.is_reply = record[SRC_PACKETS] == 0 and record[DST_PACKETS] > 0 and not is_dialogue
    alert.is_one_sided = key.unseen == RESPONDER_UNSEEN
    got_through = alert.is_one_sided and key.ip_protocol == TCP and record[SRC_BYTES] > 0
    alert.is_answered = (has_data or got_through) and not alert.is_reply
    alert.is_lone = record[_HOSTS_TRIED] <= 1 and record[_PORTS_TRIED] <= 1
    alert.is_repeat = alert.is_lone and record[_REPEATS] > 1
    alert.reached_root, alert.used_root = record[_ROOT_SHELL] > 0, record[_ROOT_COMMANDS] > 0


@inner
def _note_ends(alert: Alert, key: Key, direction: int) -> None:
    if alert.is_reply:
        alert.src_high, alert.src_low = key.dst_high, key.dst_low
        alert.dst_high, alert.dst_low, alert.dst_port = key.src_high, key.src_low, key.src_port
        direction = direction >> 1 | (direction & 1) << 1
    else:
        alert.src_high, alert.src_low = key.src_high, key.src_low
        alert.dst_high, alert.dst_low, alert.dst_port = key.dst_high, key.dst_low, key.dst_port
    alert.direction = UNKNOWN if key.src_high == NO_ADDRESS else direction
    alert.ip_protocol = key.ip_protocol
    alert.port = NONE if is_icmp(key.ip_protocol) else alert.dst_port


@inner
def _is_icmp_error(key: Key) -> bool:
    """Unreachable or expired: what a host that is being scanned sends back."""
    if key.ip_protocol == ICMP:
        return key.src_port in (3, 11)
    return key.ip_protocol == ICMPV6 and key.src_port in (1, 3)
