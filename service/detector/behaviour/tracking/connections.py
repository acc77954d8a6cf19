"""Reads a record as the behaviour detector needs it: who called, and whether anyone answered."""

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.addresses import is_group_address, is_ipv4
from flowgauge.feature_extractor.base.compiled import Floats, inner
from flowgauge.feature_extractor.base.records import (
    BOTH_SEEN,
    LOGIN_FAILED,
    LOGIN_SUCCEEDED,
    NO_LOGIN,
    OPEN,
    RESPONDER_UNSEEN,
    Key,
)
from flowgauge.feature_extractor.base.services import (
    ICMP,
    ICMPV6,
    OTH,
    REJ,
    RSTOS0,
    RSTRH,
    S0,
    SH,
    SHR,
    TCP,
    UDP,
    is_icmp,
)
from flowgauge.service.detector.behaviour.ports import HOUSEKEEPING, LOGIN, NTP_PORT, uses_of
from flowgauge.service.detector.behaviour.tracking.rows import Connection

_NAMES = (
    "duration", "flag", "src_bytes", "dst_bytes", "src_packets", "dst_packets",
    "num_failed_logins", "logged_in", "dst_host_fanin",
)  # fmt: skip
FEATURES_READ = [schema.ROW[name] for name in _NAMES]
_DURATION, _FLAG, _SRC_BYTES, _DST_BYTES, _SRC_PACKETS, _DST_PACKETS = range(6)
_FAILED_LOGINS, _LOGGED_IN, SOURCES_A_MINUTE = range(6, len(_NAMES))

_ECHO_REQUEST, _ECHO_REQUEST_V6 = 8, 128
_LARGEST_NTP_PACKET = 72  # bytes, with authentication
_LARGEST_PACKET = 65_535
_FIRST_CLIENT_PORT = 1024
LOPSIDED = 4  # times as much sent as received
_SMALLEST_UPLOAD = 16_000  # bytes: more than a request and a handshake


@inner
def _known(value: float) -> float:
    return value if value > 0 else 0.0  # NaN is missing


@inner
def _is_reply(key: Key, flag: float, features: Floats, row: int) -> bool:
    """An answer to something that was not seen. Its receiver did nothing to ask for it."""
    if key.ip_protocol == ICMP:
        return key.src_port != _ECHO_REQUEST
    if key.ip_protocol == ICMPV6:
        return key.src_port != _ECHO_REQUEST_V6
    if key.ip_protocol == UDP and key.src_port < _FIRST_CLIENT_PORT <= key.dst_port:
        return not features[_DST_PACKETS, row] > 0
    if key.ip_protocol == TCP and features[_DST_BYTES, row] > 0:
        return False
    is_unasked = features[_SRC_PACKETS, row] == 0 < features[_DST_PACKETS, row]
    return bool(is_unasked or flag in (SHR, RSTRH))


@inner
def _is_housekeeping(key: Key, connection: Connection) -> bool:
    if (connection.uses | uses_of(key.ip_protocol, max(key.src_port, 0))) & HOUSEKEEPING:
        return True
    if is_group_address(key.dst_high, key.dst_low):
        # Only UDP is broadcast, and a far-away address may well end in 255.
        is_multicast = (
            not is_ipv4(key.dst_high, key.dst_low) or key.dst_low & 0xFFFFFFFF >= 0xE0000000
        )
        return is_multicast or key.ip_protocol != TCP
    is_ntp = key.ip_protocol == UDP and key.dst_port == NTP_PORT
    is_small = connection.sent <= _LARGEST_NTP_PACKET * connection.packets_sent
    return is_ntp and is_small and connection.packets_sent < 100 + connection.duration_s


@inner
def _has_failed(key: Key, connection: Connection, flag: float, replies: float) -> bool:
    if key.ip_protocol != TCP:
        return key.unseen != RESPONDER_UNSEEN and not replies and not connection.received
    if connection.sent or connection.received:
        return False
    return flag in (S0, REJ, RSTOS0, SH) or (flag == OTH and not replies)


@inner
def _login(key: Key, connection: Connection, features: Floats, row: int) -> int:
    if key.login != NO_LOGIN or not connection.uses & LOGIN:
        return key.login
    if features[_LOGGED_IN, row] > 0:
        return LOGIN_SUCCEEDED
    return LOGIN_FAILED if features[_FAILED_LOGINS, row] > 0 else NO_LOGIN


@inner
def read_connection(key: Key, features: Floats, row: int, connection: Connection) -> bool:
    """False if it says nothing about how its source behaves."""
    ends, flag = connection.ends, features[_FLAG, row]
    ends.src_high, ends.src_low = key.src_high, key.src_low
    ends.dst_high, ends.dst_low = key.dst_high, key.dst_low
    ends.protocol = key.ip_protocol
    ends.port = 0 if is_icmp(key.ip_protocol) else max(key.dst_port, 0)
    connection.start, connection.duration_s = key.ts, _known(features[_DURATION, row])
    connection.now = key.ts + connection.duration_s
    connection.sent = _known(features[_SRC_BYTES, row])
    connection.received = _known(features[_DST_BYTES, row])
    connection.packets_sent = max(_known(features[_SRC_PACKETS, row]), 1.0)
    if features[_SRC_PACKETS, row] > 0:
        # Sensors count bytes by sequence numbers, which one stray packet can move by gigabytes.
        connection.sent = min(connection.sent, _LARGEST_PACKET * connection.packets_sent)
    connection.uses, connection.application = uses_of(ends.protocol, ends.port), key.application
    connection.is_open, connection.is_one_sided = key.stage == OPEN, key.unseen != BOTH_SEEN
    connection.has_handshake = key.ip_protocol != TCP or flag != OTH
    replies = _known(features[_DST_PACKETS, row])
    connection.is_failed = _has_failed(key, connection, flag, replies)
    connection.login = _login(key, connection, features, row)
    connection.is_notable = connection.sent > max(LOPSIDED * connection.received, _SMALLEST_UPLOAD)
    has_time = key.ts == key.ts
    return has_time and not (
        _is_reply(key, flag, features, row) or _is_housekeeping(key, connection)
    )
