"""Adds a connection or a DNS query to a channel."""

from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.records import (
    APPLICATIONS,
    LOGIN_FAILED,
    LOGIN_SUCCEEDED,
    NO_LOGIN,
)
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.base.structs import copy
from flowgauge.service.detector.behaviour.ports import LOGIN
from flowgauge.service.detector.behaviour.tracking.connections import LOPSIDED
from flowgauge.service.detector.behaviour.tracking.distinct import add_distinct
from flowgauge.service.detector.behaviour.tracking.rows import (
    CALLS_KEPT,
    DAY_S,
    INBOUND,
    MOST_MARKS,
    TICKS_A_SECOND,
    Activity,
    Channel,
    Connection,
    DomainName,
)

FEWEST_GUESSES = 5
_UNRECOGNISED = APPLICATIONS.index("unrecognised")
_SAME_CALL_TICKS = 7  # under the shortest gap of a 2 s beacon with 50% jitter
_LATEST_TICK = 2**30
_LATEST_ROW_S = 2 * 3600  # if a row is later still, then a clock was wrong, and it is believed
_RECENT = 16  # connections, for running means
_MOST_COUNTED = 127
_LARGEST_GUESS = 10_000  # bytes: a key exchange and a few passwords
_MOST_ADDRESSES = 100


@inner
def note_activity(activity: Activity, start: float, end: float) -> None:
    """Widen the span, and mark the subject as changed since its review."""
    if not activity.has_changed and not activity.reviewed_at:
        activity.first_seen = activity.reviewed_at = start
    activity.first_seen = min(activity.first_seen, start)
    if activity.last_seen - end > _LATEST_ROW_S:
        activity.last_seen, activity.reviewed_at = end, activity.first_seen
    activity.last_seen, activity.has_changed = max(activity.last_seen, end), True


@inner
def _add_call(channel: Channel, start: float, size: float) -> None:
    """Keep the latest starts in order, though connections come as they end."""
    if not channel.calls or abs(start - channel.first_start) * TICKS_A_SECOND > _LATEST_TICK:
        channel.first_start, channel.calls = start, 0
    starts, sizes = channel.starts, channel.sizes
    tick, count = (
        round((start - channel.first_start) * TICKS_A_SECOND),
        min(channel.calls, CALLS_KEPT),
    )
    place = count
    while place and starts[place - 1] >= tick + _SAME_CALL_TICKS:
        place -= 1
    if place and starts[place - 1] > tick - _SAME_CALL_TICKS:
        sizes[place - 1] = max(sizes[place - 1], size)
        return
    channel.calls += 1
    if count < CALLS_KEPT:
        for at in range(count, place, -1):
            starts[at], sizes[at] = starts[at - 1], sizes[at - 1]
        starts[place], sizes[place] = tick, size
    elif place:
        for at in range(place - 1):
            starts[at], sizes[at] = starts[at + 1], sizes[at + 1]
        starts[place - 1], sizes[place - 1] = tick, size


@inner
def _add_upload(channel: Channel, connection: Connection) -> None:
    if abs(connection.now - channel.day_start) > DAY_S:
        channel.day_start, channel.uploaded, channel.uploading = connection.now, 0.0, 0.0
    # With one direction unseen, nothing shows whether it is lopsided.
    is_lopsided = connection.sent > LOPSIDED * connection.received and not connection.is_one_sided
    if not is_lopsided or connection.is_failed:
        return
    if connection.is_open:
        channel.uploading = max(channel.uploading, connection.sent)
        return
    channel.uploaded += connection.sent
    if connection.sent >= channel.uploading:
        channel.uploading = 0.0


@inner
def _add_unanswered(channel: Channel, connection: Connection) -> None:
    if abs(connection.now - channel.minute_start) > 60:
        channel.minute_start, channel.minute_packets = connection.now, 0.0
    packets = connection.packets_sent * 60 / max(connection.duration_s, 60.0)
    channel.peak_packets = max(channel.peak_packets, channel.minute_packets + packets)
    if not connection.is_open:
        channel.minute_packets += packets


@inner
def _add_login(channel: Channel, connection: Connection) -> None:
    """Where the log does not say, a small session is a guess, and a far larger one got in."""
    size, is_logged = connection.sent + connection.received, connection.login != NO_LOGIN
    is_large = size > max(_LARGEST_GUESS, 2 * channel.largest_guess)
    if connection.login == LOGIN_SUCCEEDED or (is_large and not is_logged):
        if channel.guesses >= FEWEST_GUESSES:
            channel.login = LOGIN_SUCCEEDED
            channel.is_login_logged |= is_logged
        else:
            channel.guesses = 0
    elif not connection.is_open and channel.login != LOGIN_SUCCEEDED:
        channel.guesses += connection.login == LOGIN_FAILED or connection.received > 0
        channel.largest_guess = max(channel.largest_guess, size)


@inner
def _rename(channel: Channel, name: DomainName) -> None:
    channel.has_other_names |= channel.name.domain != 0 and name.hash != channel.name.hash
    copy(name, channel.name)


@inner
def _add_name(channel: Channel, name: DomainName) -> None:
    if channel.has_connected:
        channel.has_mixed_names |= name.domain != channel.name.domain
    if name.hash and (name.domain or not channel.name.domain):
        _rename(channel, name)


@inner
def _add_finished(channel: Channel, connection: Connection) -> None:
    channel.connections += 1
    channel.failures += connection.is_failed
    channel.sent += connection.sent
    channel.received += connection.received
    weight = 1 / min(channel.connections, _RECENT)
    channel.failure_rate += weight * (connection.is_failed - channel.failure_rate)
    channel.duration_s += weight * (connection.duration_s - channel.duration_s)
    # A sensor logs an idle session anew at each keep-alive. Those are not calls.
    is_empty_visit = connection.ends.direction == INBOUND and not connection.received
    if connection.has_handshake and not is_empty_visit:
        _add_call(channel, connection.start, connection.sent + connection.received)


@inner
def _add_ends(channel: Channel, call: Connection) -> None:
    if channel.ends.dst_low != call.ends.dst_low:
        channel.addresses = min(channel.addresses + 1, _MOST_ADDRESSES)
    if channel.activity.last_seen - call.now > _LATEST_ROW_S:
        channel.calls = channel.next_calls = 0
    copy(call.ends, channel.ends)
    channel.uses = call.uses
    channel.was_looked_up |= call.was_looked_up
    note_activity(channel.activity, call.start, call.now)


@inner
def add_connection(channel: Channel, connection: Connection, name: DomainName) -> None:
    """One that is still open counts towards length, upload and flood, and not yet as a call."""
    _add_ends(channel, connection)
    channel.is_listed = connection.is_listed
    channel.has_handshake |= connection.has_handshake
    if not channel.queries:
        _add_name(channel, name)
    if not connection.is_open:
        _add_finished(channel, connection)
    _add_upload(channel, connection)
    if connection.is_failed:
        _add_unanswered(channel, connection)
        return
    if connection.duration_s > channel.longest_s and connection.sent + connection.received:
        channel.longest_s = connection.duration_s
        channel.longest_rate = min(connection.sent, connection.received) / connection.duration_s
    if connection.uses & LOGIN or connection.login:
        _add_login(channel, connection)
    if connection.application > _UNRECOGNISED:
        channel.is_recognised, channel.application = True, connection.application
    is_in_view = connection.has_handshake and connection.sent > 0 and not connection.is_one_sided
    if is_in_view and connection.ends.protocol == TCP:
        channel.is_unrecognised |= connection.application == _UNRECOGNISED


@inner
def add_query(channel: Channel, query: Connection, name: DomainName) -> None:
    """One that was sent straight to an outside server."""
    _add_ends(channel, query)
    copy(name, channel.name)
    channel.queries += 1
    channel.domain_bits += add_distinct(channel.domains_asked, 0, name.domain)


@inner
def add_event(channel: Channel, event: Connection, name: DomainName, size: float) -> None:
    """A request is a call, so that a beacon shows inside a connection that is kept alive."""
    _add_ends(channel, event)
    if name.hash and not channel.queries and event.ends.direction != INBOUND:
        _rename(channel, name)
    if size:
        channel.requests += 1
        _add_call(channel, event.start, size)


@inner
def add_marks(channel: Channel, marks: int) -> bool:
    """Whether a count has doubled, or is the first of its mark."""
    is_news = False
    for position in range(MOST_MARKS):
        if marks >> position & 1 and channel.marks[position] < _MOST_COUNTED:
            count = channel.marks[position] = channel.marks[position] + 1
            is_news |= count & (count - 1) == 0
    return is_news


@inner
def adopt_marks(channel: Channel, other: Channel) -> bool:
    """Take on those of another channel to the same server. True if one is new."""
    is_news = False
    for position in range(MOST_MARKS):
        is_news |= other.marks[position] > 0 and not channel.marks[position]
        channel.marks[position] = max(channel.marks[position], other.marks[position])
    return is_news
