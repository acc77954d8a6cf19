"""What a flow meter leaves open about a connection's `Part`: who called, and how it went."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.feature_extractor.decode.transport import ACK, FIN, PSH, RST, SYN
from flowgauge.feature_extractor.sources.logs.flags import LONGEST_BARE_SEGMENT, has_data

_FTP_DATA_PORT = 20  # the one low port that opens connections
_FIRST_CLIENT_PORT = 1024
_MOST_SYNS = 12  # that a system sends for one call


def blank_guesses(flows: Array, parts: Array) -> None:
    """What the meter does not give is missing."""
    only_bytes, only_totals = (parts[f"has_only_{what}"] != 0 for what in ("bytes", "totals"))
    for at, side in enumerate(("src", "dst")):
        sizes, packets = flows[f"{side}_bytes"], flows[f"{side}_packets"]
        sizes[only_bytes] = parts["ip_bytes"][only_bytes, at]
        packets[only_bytes & (packets > 0)] = np.nan
        # Flags can still show that a side sent no data.
        sizes[only_totals & (sizes > 0)] = np.nan


def is_from_the_responder(keys: Array, parts: Array, starts: Array, was_turned: Array) -> Array:
    """By the first of these signs that tells the two ends apart."""
    flags, ports = parts["flags"], np.stack([keys["src_port"], keys["dst_port"]], axis=1)
    is_paired = (parts["packets"] > 0).all(axis=1, keepdims=True)
    has_ports = np.isin(keys["ip_protocol"], (TCP, UDP))
    as_written = np.stack([~was_turned, was_turned], axis=1)
    is_ftp_data = (ports == _FTP_DATA_PORT) & (keys["ip_protocol"] == TCP)[:, None]
    signs_of_the_originator = [
        as_written & (parts["is_oriented"] | ~has_ports)[:, None],
        flags & (SYN | ACK) == SYN,
        _is_unasked_answer(keys, parts, ports)[:, ::-1] & ~is_paired,
        (flags & SYN != 0) & is_paired,
        is_ftp_data & is_paired,
        (ports >= _FIRST_CLIENT_PORT) & is_paired,  # before the times, which meters round or share
        (starts < starts[:, ::-1]) & is_paired,
        (ports > ports[:, ::-1]) & is_paired,
        as_written,
    ]
    decides = [sign[:, 0] != sign[:, 1] for sign in signs_of_the_originator]
    return np.asarray(np.select(decides, [sign[:, 1] for sign in signs_of_the_originator], False))


def _is_unasked_answer(keys: Array, parts: Array, ports: Array) -> Array:
    """For each side: whether it sent what only a server does. Scans send bare ACKs and FINs too."""
    flags, is_tcp = parts["flags"], (keys["ip_protocol"] == TCP)[:, None]
    is_server_port = (ports < _FIRST_CLIENT_PORT) & (ports[:, ::-1] >= _FIRST_CLIENT_PORT)
    has_spoken = (flags & (SYN | PSH) != 0) | has_data(parts["packets"], parts["ip_bytes"])
    serves = ~is_tcp | has_spoken | (flags == 0)  # without flags, only the ports can tell
    is_answer = serves & is_server_port & (ports != _FTP_DATA_PORT)
    may_be_a_clients = (ports[:, ::-1] >= _FIRST_CLIENT_PORT) | (ports < ports[:, ::-1])
    is_answer |= (flags == RST | ACK) | (flags == SYN | ACK) & may_be_a_clients
    return np.asarray(is_answer & (parts["packets"] > 0))


def trusted_flags(parts: Array) -> Array:
    """Some meters export no flags, and some only the first packet's. Then the counts decide."""
    flags, packets, ip_bytes = parts["flags"], parts["packets"], parts["ip_bytes"]
    least = np.where(parts["has_only_bytes"][:, None], 0, LONGEST_BARE_SEGMENT * packets)
    is_large = ip_bytes > least
    is_bare = ~is_large.any(axis=1, keepdims=True)
    is_unanswered = is_bare & (packets[:, 1:] == 0)
    is_refused = is_bare & (packets == 1).all(axis=1, keepdims=True)
    # SYNs that are sent again are few, or all of one size.
    is_varied = (packets > _MOST_SYNS) & (ip_bytes % np.maximum(packets, 1) != 0)
    went_on = (has_data(packets, ip_bytes) | is_varied).any(axis=1, keepdims=True)
    are_the_first = ((flags == [SYN, SYN | ACK]) | (packets == 0)).all(axis=1, keepdims=True)
    whole = (SYN | ACK | FIN | PSH * (is_large | is_varied)) * (packets > 0)
    likely = np.select([is_unanswered, is_refused], [[[SYN, 0]], [[SYN, RST | ACK]]], whole)
    is_flagless = ~flags.any(axis=1, keepdims=True)
    return np.asarray(np.select([are_the_first & went_on, is_flagless], [whole, likely], flags))
