"""Decides when a subject is looked at, and whether it is worth judging.

Reviews come as a subject's figures grow by a share, so a busy one costs little more than any other.
"""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.records import LOGIN_SUCCEEDED
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.service.detector.behaviour.ports import DNS_PORT
from flowgauge.service.detector.behaviour.tracking import rows
from flowgauge.service.detector.behaviour.tracking.channels import FEWEST_GUESSES
from flowgauge.service.detector.behaviour.tracking.rhythm import measure_rhythm
from flowgauge.service.detector.behaviour.tracking.rows import (
    INBOUND,
    INTERNAL,
    OUTBOUND,
    Activity,
    Candidate,
    Channel,
    Ends,
    Progress,
    Rhythm,
    Spread,
    Tables,
)
from flowgauge.service.detector.behaviour.tracking.table import establish, search

FEWEST_CALLS = 12
LEAST_EVIDENCE = 4.5  # of a timer
SHORTEST_SESSION_S = 600
SMALLEST_UPLOAD = 1_000_000  # bytes a day
FLOOD_PACKETS = 3000  # a minute, unanswered
FEWEST_POLLS, FEWEST_DNS_COMMANDS = 150, 50
COMMON_BITS = 20  # of a peer's bitmap: about 22 hosts
_SHORTEST_BEACON_S, _SHORTEST_POLLING_S = 360, 120
_MONITORED_HOSTS = 8  # a source that calls so many home hosts on one port is monitoring them
_LONGEST_PAUSE_S = 6 * 3600
_GROWTH = 2

# The fewest distinct values that make a spread of each kind worth judging.
_FEWEST_VALUES = (12, 15, 1, 8, 25)
_FEWEST_FROM_OUTSIDE = 100


@inner
def service_tag(ends: Ends) -> int:
    """The port and protocol, as part of a table's key."""
    return ends.port << 8 | ends.protocol


@inner
def spread_tag(kind: int, ends: Ends) -> int:
    """The kind and direction, and for a sweep its service, as part of a table's key."""
    return (service_tag(ends) if kind == rows.HOSTS_PROBED else 0) << 8 | ends.direction << 4 | kind


@inner
def _extent(channel: Channel) -> float:
    """At least 1 once the channel may show a pattern that does not rest on its calls."""
    return max(
        max(channel.longest_s / SHORTEST_SESSION_S, channel.peak_packets / FLOOD_PACKETS),
        max(channel.queries / FEWEST_DNS_COMMANDS, channel.connections / FEWEST_POLLS),
        (channel.uploaded + channel.uploading) / SMALLEST_UPLOAD,
    )


@inner
def _is_stale(activity: Activity) -> bool:
    pause_s = min(max((activity.reviewed_at - activity.first_seen) / 4, 600.0), _LONGEST_PAUSE_S)
    return activity.last_seen - activity.reviewed_at > pause_s


@inner
def put_up_for_review(progress: Progress, number: int) -> None:
    """A channel by its row's number, or a spread by the negative of that."""
    progress.due[progress.due_count] = number
    progress.due_count += 1


@inner
def is_channel_due(channel: Channel) -> bool:
    """Whether it has grown enough, or gone on long enough, since its last review."""
    extent, activity = _extent(channel), channel.activity
    if channel.calls >= max(channel.next_calls, FEWEST_CALLS):
        return True
    if extent >= max(_GROWTH * channel.reviewed_extent, 1.0):
        return True
    return (activity.was_candidate or extent >= 1) and _is_stale(activity)


@inner
def _call_patterns(channel: Channel, rhythm: Rhythm) -> int:
    ends, span_s = channel.ends, channel.activity.last_seen - channel.activity.first_seen
    if channel.calls < FEWEST_CALLS:
        return 0
    if ends.direction == INBOUND and channel.guesses >= FEWEST_GUESSES:
        return 0  # guessing is periodic too
    if channel.failure_rate > 0.8 and ends.protocol == TCP:
        return rows.DEAD_SERVER * (span_s >= _SHORTEST_POLLING_S and not channel.is_part_of_scan)
    has_lasted = rhythm.period_s * channel.calls >= _SHORTEST_BEACON_S
    if rhythm.evidence >= LEAST_EVIDENCE and has_lasted:
        return rows.BEACON
    is_many = channel.connections >= FEWEST_POLLS and channel.calls >= FEWEST_POLLS / 3
    is_sustained = is_many and span_s >= _SHORTEST_POLLING_S
    return rows.POLLING if is_sustained and rhythm.size_likeness > 0.5 else 0


@inner
def _dns_patterns(channel: Channel, rhythm: Rhythm) -> int:
    """A resolver is asked about many domains. Without names, like sizes stand for one domain."""
    is_narrow = channel.domain_bits <= 2 if channel.queries else rhythm.size_likeness > 0.9
    is_repeated = max(channel.queries, channel.calls) >= FEWEST_DNS_COMMANDS
    is_command = is_narrow and is_repeated and channel.ends.direction == OUTBOUND
    return rows.DNS_COMMANDS if is_command else 0


@inner
def _patterns(channel: Channel, rhythm: Rhythm, port_peers: int) -> int:
    ends = channel.ends
    patterns = rows.FLOOD * (channel.peak_packets >= FLOOD_PACKETS and ends.direction != INBOUND)
    patterns |= rows.GUESSED_LOGIN * (channel.login == LOGIN_SUCCEEDED)
    patterns |= rows.LISTED * channel.is_listed
    if channel.peer_bits >= COMMON_BITS and channel.failure_rate > 0.5:
        return patterns  # an outage
    if ends.direction == INTERNAL and port_peers >= _MONITORED_HOSTS:
        return patterns
    if ends.port == DNS_PORT and (channel.queries or ends.protocol != TCP):
        return patterns | _dns_patterns(channel, rhythm)
    is_upload = channel.uploaded + channel.uploading >= SMALLEST_UPLOAD
    patterns |= rows.UPLOAD * (is_upload and ends.direction == OUTBOUND)
    patterns |= rows.LONG_SESSION * (channel.longest_s >= SHORTEST_SESSION_S)
    return patterns | _call_patterns(channel, rhythm)


@inner
def _new_candidate(tables: Tables, ends: Ends, activity: Activity) -> Candidate:
    progress = tables.progress[0]
    candidate: Candidate = tables.candidates[progress.candidates]
    progress.candidates += 1
    activity.was_candidate = True
    candidate.row, candidate.cause, candidate.time = progress.row, progress.cause, progress.now
    high = ends.dst_high if ends.direction == INBOUND else ends.src_high
    low = ends.dst_low if ends.direction == INBOUND else ends.src_low
    copy(tables.hosts.rows[search(tables.hosts.lookup, high, low, 0, 0, 0)], candidate.host)
    candidate.hosts_watched = tables.hosts.lookup.header[0].established
    return candidate


@inner
def _is_part_of_scan(tables: Tables, ends: Ends, on_port: Spread) -> bool:
    """A scan that is repeated is one finding, and not a dead server at each port or home host.

    A bot may sweep the Internet on its own server's port, so that excuses nothing.
    """
    tag = spread_tag(rows.PORTS_PROBED, ends)
    at = search(
        tables.spreads.lookup, ends.src_high, ends.src_low, ends.dst_high, ends.dst_low, tag
    )
    is_sweep = ends.direction == INTERNAL and on_port.bits >= _FEWEST_VALUES[rows.HOSTS_PROBED]
    return bool(is_sweep or tables.spreads.rows[at].bits >= _FEWEST_VALUES[rows.PORTS_PROBED])


@inner
def _review_channel(tables: Tables, number: int) -> None:
    channel: Channel = tables.channels.rows[number]
    progress, activity, ends = tables.progress[0], channel.activity, channel.ends
    activity.reviewed_at, activity.has_changed = activity.last_seen, False
    channel.next_calls = channel.calls + max(channel.calls // 4 - 3, 1)
    channel.reviewed_extent = _extent(channel)
    measure_rhythm(channel, progress)
    tag = spread_tag(rows.HOSTS_PROBED, ends)
    on_port = tables.spreads.rows[
        search(tables.spreads.lookup, ends.src_high, ends.src_low, 0, 0, tag)
    ]
    channel.is_part_of_scan |= _is_part_of_scan(tables, ends, on_port)
    port_peers = max(on_port.answered + on_port.bits - 1, 0)
    patterns = _patterns(channel, progress.rhythm, port_peers)
    if patterns:
        # Judging costs far more than a review, so what has been judged twice can wait longer.
        channel.next_calls = 2 * channel.calls if activity.was_candidate else channel.calls + 3
        period_s = progress.rhythm.period_s
        if 0 < period_s * channel.calls < _SHORTEST_BEACON_S:
            channel.next_calls = min(channel.next_calls, int(1.1 * _SHORTEST_BEACON_S / period_s))
        establish(tables.channels.lookup, number)
        candidate = _new_candidate(tables, ends, activity)
        candidate.patterns, candidate.port_peers = patterns, port_peers
        copy(channel, candidate.channel)
        copy(progress.rhythm, candidate.rhythm)


@inner
def is_spread_due(spread: Spread) -> bool:
    """The same for a spread, once it has enough distinct values."""
    is_inbound = spread.ends.direction == INBOUND
    fewest = _FEWEST_FROM_OUTSIDE if is_inbound else _FEWEST_VALUES[spread.kind]
    if spread.bits < fewest and not spread.is_listed:
        return False
    return spread.bits >= spread.next_bits or _is_stale(spread.activity)


@inner
def _review_spread(tables: Tables, number: int) -> None:
    spread: Spread = tables.spreads.rows[number]
    spread.activity.reviewed_at, spread.activity.has_changed = spread.activity.last_seen, False
    spread.next_bits = spread.bits + max(spread.bits // 3, 1)
    establish(tables.spreads.lookup, number)
    candidate = _new_candidate(tables, spread.ends, spread.activity)
    candidate.patterns = 0
    copy(spread, candidate.spread)


@inner
def review_due(tables: Tables, progress: Progress) -> None:
    """Review those that were put up, and copy any worth judging to `tables.candidates`."""
    for at in range(progress.due_count):
        if progress.due[at] > 0:
            _review_channel(tables, progress.due[at])
        else:
            _review_spread(tables, -progress.due[at])
