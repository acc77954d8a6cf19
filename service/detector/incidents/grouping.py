"""Decides, alert by alert, which incident each belongs to.

An alert joins the incident of its channel, or of its source, or else the crowd at its target.
Failing that it opens one, unless too many have been opened of late: then it joins a fold, which
lasts a day. Whatever stands out from a crowd or a fold leaves it, so that neither can hide it.
"""

from flowgauge.feature_extractor.base.compiled import Array, hot, inner, kernel
from flowgauge.feature_extractor.base.prefetch import prefetch_later
from flowgauge.service.detector.incidents.alerts import INBOUND, PROBE, UNKNOWN, Alert
from flowgauge.service.detector.incidents.keys import FOLD, OPENINGS, Keys, keys_of
from flowgauge.service.detector.incidents.tables import (
    DAY_MS,
    HOUR_MS,
    MINUTE_MS,
    NO_SLOT,
    IncidentRow,
    Tables,
    bind,
    expect,
    find,
    meter_of,
    mix,
    new_slot,
    overflows,
)
from flowgauge.service.detector.incidents.urgency import STRAY, is_exploit, name_plainly, weigh

QUIET_MS = 10 * MINUTE_MS  # ends an incident
_CHANNEL_QUIET_MS = 6 * HOUR_MS  # ends one whose alerts are all on one channel
_MOST_RIVALS = 3  # sources with their own incidents at one service; further ones are a crowd
_SETTLED, _STREAK = 10, 20  # alerts on one channel that make it a thing apart; doubled by a split
_SLOW_CROWD_MS = 1000  # between alerts, on average: such a crowd from outside is only background
_ALERTS_AHEAD = 4

# Leaky buckets, as a size and the milliseconds in which they lose one.
_INBOUND_OPENINGS = (5, DAY_MS // 5)  # for answered alerts, and again for unanswered ones
_OTHER_OPENINGS = (200, 10_000)  # for each other direction
_OPENINGS_OF_A_SOURCE = (3, 6 * HOUR_MS)
_LOUD_OUTSIDER, _LOUD_SOURCE, _LOUD_TARGET = (100, 500), (20, 3000), (200, 250)


@kernel
def assign(tables: Tables, alerts: Array, has_findings: bool) -> None:
    """Fill in each alert's incident, its rank there, and the reason for the priority."""
    for position, alert in enumerate(alerts):
        prefetch_later(alerts, position)
        coming = keys_of(alerts[min(position + _ALERTS_AHEAD, len(alerts) - 1)])
        expect(tables, coming.channel)
        expect(tables, coming.source)
        keys, now_ms = keys_of(alert), alert.elapsed_ms
        slot = find(tables, keys.channel, now_ms)
        if tables.incidents[slot].has_many_channels and not tables.incidents[slot].finding_rank:
            slot = NO_SLOT
        if not slot and has_findings and not is_exploit(alert):
            slot = _of_a_wide_finding(tables, alert, keys)
        slot = slot or _of_its_source(tables, alert, keys) or _among_others(tables, alert, keys)
        _join(tables.incidents[slot], alert, keys)
        _refund_if_loud(tables, tables.incidents[slot], alert)


@inner
def _of_a_wide_finding(tables: Tables, alert: Alert, keys: Keys) -> int:
    """What a scanner goes on to do with a host that answers is another matter than its scan."""
    now_ms = alert.elapsed_ms
    slot = find(tables, keys.pair, now_ms) or find(tables, keys.sender, now_ms)
    return NO_SLOT if alert.is_answered and alert.family != PROBE else slot


@hot
def active(tables: Tables, key: int, now_ms: int) -> int:
    """As `find`, but only an incident that has acted lately, and is no fold and no finding's."""
    slot = find(tables, key, now_ms)
    incident = tables.incidents[slot]
    is_plain = not incident.finding_rank and not incident.is_fold
    return slot if is_plain and now_ms - incident.last_ms < QUIET_MS else NO_SLOT


@inner
def _of_its_source(tables: Tables, alert: Alert, keys: Keys) -> int:
    """A host's flood and its command channel are two incidents; a scan's channels are one."""
    slot = active(tables, keys.source, alert.elapsed_ms)
    own = tables.incidents[slot]
    if not slot or own.is_crowd:
        return NO_SLOT
    if own.has_many_channels:
        parts = keys.channel == own.last_channel and own.channel_streak >= _STREAK << own.splits
    else:
        parts = keys.channel != own.channel and own.alerts >= _SETTLED << own.splits
    if parts:
        splits, slot = own.splits + 1, open_slot(tables, alert, keys)
        tables.incidents[slot].splits = splits
    return slot


@inner
def _among_others(tables: Tables, alert: Alert, keys: Keys) -> int:
    _notice_background(tables, alert, active(tables, keys.target, alert.elapsed_ms))
    rival = active(tables, keys.service, alert.elapsed_ms)
    crowd = _crowd(tables, alert, keys, rival)
    if crowd and not _is_left(tables.incidents[crowd], keys):
        tables.incidents[crowd].is_crowd = True
        return crowd
    fold = fold_key(tables, alert, keys)
    if fold:
        return crowd or _fold_unless_loud(tables, alert, keys, fold)
    slot = open_slot(tables, alert, keys)
    if not crowd:  # one that it left is still open to others
        if rival and not tables.incidents[rival].has_many_services:
            tables.incidents[slot].rivals = tables.incidents[rival].rivals + 1
        _open_to_others(tables, keys, slot)
    return slot


@inner
def _notice_background(tables: Tables, alert: Alert, slot: int) -> None:
    """Outsiders that trickle in at all sorts of ports are the background: it becomes the fold."""
    crowd, site = tables.incidents[slot], 2 * INBOUND + alert.is_answered
    is_trickle = crowd.takes_any_port and crowd.reason == STRAY and _is_background(crowd, alert)
    if is_trickle and not find(tables, mix(FOLD, site), alert.elapsed_ms):
        crowd.is_fold, crowd.ends_ms = True, crowd.opened_ms + DAY_MS
        bind(tables, mix(FOLD, site), slot)
        tables.meters[site].level, tables.meters[site].at_ms = (
            _INBOUND_OPENINGS[0],
            alert.elapsed_ms,
        )


@inner
def _crowd(tables: Tables, alert: Alert, keys: Keys, rival: int) -> int:
    incident = tables.incidents[rival]
    may_grow = (
        incident.alerts == 1 or incident.rivals >= _MOST_RIVALS
    ) and not incident.has_many_services
    if rival and (incident.is_crowd or may_grow) and not _is_background(incident, alert):
        return rival
    slot = active(tables, keys.target, alert.elapsed_ms)
    incident = tables.incidents[slot]
    takes_it = incident.alerts == 1 or incident.takes_any_port
    return slot if takes_it and not _is_background(incident, alert) else NO_SLOT


@inner
def _is_background(crowd: IncidentRow, alert: Alert) -> bool:
    age_ms = alert.elapsed_ms - crowd.opened_ms
    return alert.direction == INBOUND and age_ms > max(MINUTE_MS, crowd.alerts * _SLOW_CROWD_MS)


@inner
def _is_left(crowd: IncidentRow, keys: Keys) -> bool:
    """By a source that has come to outnumber all the others, or that is scanning."""
    stands_out = 2 * crowd.source_streak >= crowd.alerts or keys.service != crowd.service
    return keys.source == crowd.last_source and stands_out


@inner
def fold_key(tables: Tables, alert: Alert, keys: Keys) -> int:
    """Count an opening. Returns 0 if there is room for it, or else the fold that takes it."""
    now_ms = alert.elapsed_ms
    if alert.direction == INBOUND and not is_exploit(alert):
        site, limit = 2 * INBOUND + alert.is_answered, _INBOUND_OPENINGS
    else:
        site, limit = 2 * (UNKNOWN + 1) + alert.direction, _OTHER_OPENINGS
        own, meter = mix(keys.source, FOLD), meter_of(tables, mix(keys.source, OPENINGS))
        if overflows(meter, now_ms, *_OPENINGS_OF_A_SOURCE) and not is_exploit(alert):
            if find(tables, own, now_ms) or not overflows(tables.meters[site], now_ms, *limit):
                return own
            return mix(FOLD, site)
    return mix(FOLD, site) if overflows(tables.meters[site], now_ms, *limit) else 0


@hot
def _refund_if_loud(tables: Tables, incident: IncidentRow, alert: Alert) -> None:
    """What would have left a fold anyway takes no room from the next incident."""
    is_loud = (
        incident.alerts == _LOUD_OUTSIDER[0] and alert.elapsed_ms - incident.opened_ms < MINUTE_MS
    )
    if is_loud and alert.direction == INBOUND and not incident.is_fold:
        meter = tables.meters[2 * INBOUND + alert.is_answered]
        meter.level = max(meter.level - 1, 0.0)


@inner
def _fold_unless_loud(tables: Tables, alert: Alert, keys: Keys, fold: int) -> int:
    now_ms, limit = alert.elapsed_ms, _LOUD_OUTSIDER if alert.direction == INBOUND else _LOUD_SOURCE
    if overflows(meter_of(tables, keys.source), now_ms, *limit):
        return open_slot(tables, alert, keys)
    if overflows(meter_of(tables, keys.target), now_ms, *_LOUD_TARGET):
        slot = open_slot(tables, alert, keys)
        tables.incidents[slot].is_crowd = tables.incidents[slot].takes_any_port = True
        _open_to_others(tables, keys, slot)
        return slot
    return fold_at(tables, fold, now_ms)


@inner
def fold_at(tables: Tables, fold: int, now_ms: int) -> int:
    """The day's fold with this key."""
    slot = find(tables, fold, now_ms)
    if slot == NO_SLOT:
        slot = new_slot(tables, now_ms)
        incident = tables.incidents[slot]
        incident.is_fold = incident.has_many_services = incident.has_many_channels = True
        incident.ends_ms = now_ms + DAY_MS
        bind(tables, fold, slot)
    return slot


@inner
def open_slot(tables: Tables, alert: Alert, keys: Keys) -> int:
    """A new incident for the alert's channel and source."""
    slot = new_slot(tables, alert.elapsed_ms)
    incident = tables.incidents[slot]
    incident.channel, incident.pair, incident.service = keys.channel, keys.pair, keys.service
    incident.ends_ms = alert.elapsed_ms + QUIET_MS
    bind(tables, keys.channel, slot)
    bind(tables, keys.source, slot)
    return slot


@inner
def _open_to_others(tables: Tables, keys: Keys, slot: int) -> None:
    bind(tables, keys.service, slot)
    bind(tables, keys.target, slot)


@inner
def _join(incident: IncidentRow, alert: Alert, keys: Keys) -> None:
    now_ms, is_elsewhere = alert.elapsed_ms, keys.channel != incident.channel
    incident.has_many_channels |= is_elsewhere
    incident.has_many_pairs |= keys.pair != incident.pair
    incident.has_many_services |= is_elsewhere and keys.service != incident.service
    incident.takes_any_port |= incident.is_crowd and incident.has_many_services
    incident.source_streak = (
        incident.source_streak + 1 if keys.source == incident.last_source else 1
    )
    incident.channel_streak = (
        incident.channel_streak + 1 if keys.channel == incident.last_channel else 1
    )
    incident.last_source, incident.last_channel, incident.last_ms = (
        keys.source,
        keys.channel,
        now_ms,
    )
    if incident.finding_rank:
        incident.ends_ms = max(incident.ends_ms, now_ms + QUIET_MS)
    elif not incident.is_fold:
        incident.ends_ms = now_ms + (QUIET_MS if incident.has_many_channels else _CHANNEL_QUIET_MS)
    alert.incident, alert.rank = incident.number, incident.alerts
    incident.alerts += 1
    name_plainly(alert, incident)
    weigh(alert, incident)
