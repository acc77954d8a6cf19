"""Decides when a subject is looked at, and whether it is worth judging.

Reviews come as a subject's figures grow by a share, so a busy one costs little more than any other.
"""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.service.detector.behaviour.ports import FTP_PORT
from flowgauge.service.detector.behaviour.tracking import gates, rows
from flowgauge.service.detector.behaviour.tracking.machines import machine_at
from flowgauge.service.detector.behaviour.tracking.rhythm import measure_rhythm
from flowgauge.service.detector.behaviour.tracking.rows import (
    CLIENT,
    INBOUND,
    INTERNAL,
    Activity,
    Candidate,
    Channel,
    Ends,
    Fanout,
    Host,
    Peer,
    Progress,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import Slot, establish, search

_LONGEST_PAUSE_S = 6 * 3600
_GROWTH = 2
_FIRST_CALLS = 15  # until then, each few calls may show a timer

_FEWEST_FROM_OUTSIDE = 100


@inner
def service_tag(ends: Ends) -> int:
    """The port and protocol, as part of a table's key."""
    return ends.port << 8 | ends.protocol


@inner
def fanout_tag(kind: int, ends: Ends) -> int:
    """The kind and direction, and for a sweep its service, as part of a table's key."""
    return (service_tag(ends) if kind == rows.HOSTS_PROBED else 0) << 8 | ends.direction << 4 | kind


@inner
def _is_stale(activity: Activity) -> bool:
    pause_s = min(max((activity.reviewed_at - activity.first_seen) / 4, 600.0), _LONGEST_PAUSE_S)
    return activity.last_seen - activity.reviewed_at > pause_s


@inner
def put_up_for_review(progress: Progress, number: int) -> None:
    """A channel by its row's number, or a fanout by the negative of that."""
    if progress.due_count and progress.due[progress.due_count - 1] == number:
        return
    progress.due[progress.due_count] = number
    progress.due_count += 1


@inner
def is_channel_due(tables: Tables, channel: Channel) -> bool:
    """Whether it has grown enough, or gone on long enough, since its last review."""
    extent, activity = gates.extent(channel, tables.lowest), channel.activity
    if channel.calls >= max(channel.next_calls, tables.lowest[gates.CALLS]):
        return True
    if extent >= max(_GROWTH * channel.reviewed_extent, 1.0):
        return True
    return (activity.was_candidate or extent >= 1) and _is_stale(activity)


@inner
def _host_of(tables: Tables, slot: Slot, ends: Ends) -> int:
    """The row of the source's machine, or for an inbound subject the target's."""
    high, low = slot.src_high, slot.src_low
    if ends.direction == INBOUND:
        high, low = machine_at(tables, ends.dst_high, ends.dst_low)
    return search(tables.hosts.lookup, high, low, 0, 0, 0)


@inner
def _new_candidate(tables: Tables, slot: Slot, ends: Ends, activity: Activity) -> Candidate:
    progress, host = tables.progress[0], _host_of(tables, slot, ends)
    candidate: Candidate = tables.candidates[progress.candidates]
    progress.candidates += 1
    activity.was_candidate = True
    candidate.row, candidate.time = progress.row, progress.now
    candidate.cause, candidate.event = progress.cause, progress.event_at_hand
    key = tables.hosts.lookup.slots[host] if ends.direction == INBOUND else slot
    candidate.machine_high, candidate.machine_low = key.src_high, key.src_low
    copy(tables.hosts.rows[host], candidate.host)
    candidate.hosts_watched = tables.hosts.lookup.header[0].established
    return candidate


@inner
def _add_surroundings(tables: Tables, slot: Slot, candidate: Candidate) -> None:
    """What other rows say of a channel's client program and of its server."""
    channel, peers = candidate.channel, tables.peers
    high, low = candidate.machine_high, candidate.machine_low
    client: Peer = peers.rows[search(peers.lookup, high, low, 0, channel.client, CLIENT)]
    candidate.client_bits, candidate.client_first_seen = client.host_bits, client.first_seen
    ftp = slot.tag & rows.BY_DOMAIN | FTP_PORT << 8 | TCP
    ends = slot.src_high, slot.src_low, slot.dst_high, slot.dst_low
    candidate.has_ftp = search(tables.channels.lookup, *ends, ftp) != 0
    high, low = machine_at(tables, channel.ends.dst_high, channel.ends.dst_low)
    target: Host = tables.hosts.rows[search(tables.hosts.lookup, high, low, 0, 0, 0)]
    candidate.is_target_server = target.is_server


@inner
def _is_part_of_scan(tables: Tables, slot: Slot, ends: Ends, on_port: Fanout) -> bool:
    """A scan that is repeated is one finding, and not a dead server at each port or home host.

    A bot may sweep the Internet on its own server's port, so that excuses nothing.
    """
    tag = fanout_tag(rows.PORTS_PROBED, ends)
    at = search(
        tables.fanouts.lookup, slot.src_high, slot.src_low, ends.dst_high, ends.dst_low, tag
    )
    is_sweep = ends.direction == INTERNAL and on_port.bits >= tables.fewest[rows.HOSTS_PROBED]
    return bool(is_sweep or tables.fanouts.rows[at].bits >= tables.fewest[rows.PORTS_PROBED])


@inner
def _next_calls(tables: Tables, channel: Channel, period_s: float) -> int:
    """Judging costs far more than a review, so what has been judged twice can wait longer."""
    is_known = channel.activity.was_candidate and channel.calls > _FIRST_CALLS
    calls = 2 * channel.calls if is_known else channel.calls + 3
    shortest_s = tables.lowest[gates.TIMED_S]
    if 0 < period_s * channel.calls < shortest_s:
        return min(calls, int(1.1 * shortest_s / period_s))
    return calls


@inner
def _review_channel(tables: Tables, number: int) -> None:
    channel: Channel = tables.channels.rows[number]
    progress, activity, ends = tables.progress[0], channel.activity, channel.ends
    slot: Slot = tables.channels.lookup.slots[number]
    activity.reviewed_at, activity.has_changed = activity.last_seen, False
    channel.next_calls = channel.calls + max(channel.calls // 4 - 3, 1)
    channel.reviewed_extent = gates.extent(channel, tables.lowest)
    measure_rhythm(channel, progress)
    host = tables.hosts.rows[_host_of(tables, slot, ends)]
    gates.measure(channel, progress.rhythm, host, tables.measures)
    patterns = gates.passed(tables.bounds, tables.measures)
    if not patterns:
        return
    tag = fanout_tag(rows.HOSTS_PROBED, ends)
    at = search(tables.fanouts.lookup, slot.src_high, slot.src_low, 0, 0, tag)
    on_port: Fanout = tables.fanouts.rows[at]
    channel.is_part_of_scan |= _is_part_of_scan(tables, slot, ends, on_port)
    channel.next_calls = _next_calls(tables, channel, progress.rhythm.period_s)
    establish(tables.channels.lookup, number)
    candidate = _new_candidate(tables, slot, ends, activity)
    candidate.patterns, candidate.port_peers = patterns, max(on_port.answered + on_port.bits - 1, 0)
    copy(channel, candidate.channel)
    copy(progress.rhythm, candidate.rhythm)
    _add_surroundings(tables, slot, candidate)


@inner
def is_fanout_due(tables: Tables, fanout: Fanout) -> bool:
    """The same for a fanout, once it has enough distinct values."""
    fewest = tables.fewest[fanout.kind + fanout.mark]
    if fanout.ends.direction == INBOUND and fanout.kind != rows.MARKED_VALUES:
        fewest = _FEWEST_FROM_OUTSIDE
    if fanout.bits < fewest and not fanout.is_listed:
        return False
    return fanout.bits >= fanout.next_bits or _is_stale(fanout.activity)


@inner
def _review_fanout(tables: Tables, number: int) -> None:
    fanout: Fanout = tables.fanouts.rows[number]
    fanout.activity.reviewed_at, fanout.activity.has_changed = fanout.activity.last_seen, False
    fanout.next_bits = fanout.bits + max(fanout.bits // 3, 1)
    establish(tables.fanouts.lookup, number)
    candidate = _new_candidate(
        tables, tables.fanouts.lookup.slots[number], fanout.ends, fanout.activity
    )
    candidate.patterns = 0
    copy(fanout, candidate.fanout)


@inner
def review_due(tables: Tables, progress: Progress) -> None:
    """Review those that were put up, and copy any worth judging to `tables.candidates`."""
    for at in range(progress.due_count):
        if progress.due[at] > 0:
            _review_channel(tables, progress.due[at])
        else:
            _review_fanout(tables, -progress.due[at])
