"""States and payload sizes, estimated for logs that give only TCP flags and whole packets."""

from collections.abc import Sequence

import numpy as np

from flowgauge.feature_extractor.base import services as flag
from flowgauge.feature_extractor.base.compiled import Array, Floats
from flowgauge.feature_extractor.base.records import ORIGINATOR_UNSEEN, RESPONDER_UNSEEN
from flowgauge.feature_extractor.base.services import TCP, UDP
from flowgauge.feature_extractor.decode.transport import ACK, FIN, PSH, RST, SYN
from flowgauge.feature_extractor.sources.flow_logs import LogChunk

_UDP_HEADER, _USUAL_TCP_HEADER = 8, 32
LONGEST_BARE_SEGMENT = 80  # IPv6 and TCP headers with options
_ALONE = SYN | ACK | PSH  # a side that sent all of these was answered


def fill_from_flags(
    chunk: LogChunk, sent: Array, received: Array, ip_bytes: Sequence[Floats]
) -> None:
    """From all the flags that each side ever sent, and each side's bytes with their IP headers.

    The chunk's flows have their packet counts already.
    """
    keys, flows = chunk.keys, chunk.flows
    # Counts are trusted over flags, which a sensor may have missed or left out.
    sent, received = (
        flags | PSH * has_data(flows[f"{side}_packets"], size)
        for side, flags, size in zip(("src", "dst"), (sent, received), ip_bytes, strict=True)
    )
    for side, flags, size in zip(("src", "dst"), (sent, received), ip_bytes, strict=True):
        flows[f"{side}_bytes"] = _payload(keys, size, flows[f"{side}_packets"], flags)
    keys["unseen"][(flows["dst_packets"] == 0) & (sent & _ALONE == _ALONE)] = RESPONDER_UNSEEN
    keys["unseen"][(flows["src_packets"] == 0) & (received & _ALONE == _ALONE)] = ORIGINATOR_UNSEEN
    implied = np.where(keys["unseen"], (sent | received) & (SYN | FIN), 0)
    pairs, positions = np.unique((sent | implied) << 8 | received | implied, return_inverse=True)
    flows["state"] = np.take([_state(pair >> 8, pair & 0xFF) for pair in pairs.tolist()], positions)
    is_unasked = (sent == 0) & (received == SYN | ACK)  # a lone answer, as to a forged SYN
    flows["state"][is_unasked] = flag.S1
    flows["half_open"] = (sent & (SYN | ACK) == SYN) | is_unasked


def has_data(packets: Floats, ip_bytes: Floats) -> Array:
    """Whether TCP packets are too large to be bare. A lone one may be a flood's padded SYN."""
    return np.asarray((packets > 1) & (ip_bytes > LONGEST_BARE_SEGMENT * packets))


def _payload(keys: Array, ip_bytes: Floats, packets: Floats, tcp_flags: Array) -> Floats:
    is_tcp, is_udp = keys["ip_protocol"] == TCP, keys["ip_protocol"] == UDP
    headers = np.where(keys["src_high"] == 0, 20, 40)
    headers += is_tcp * _USUAL_TCP_HEADER + is_udp * _UDP_HEADER
    return np.where(is_tcp & (tcp_flags & PSH == 0), 0, (ip_bytes - packets * headers).clip(0))


def _state(sent: int, received: int) -> int:
    """Zeek's state, as far as the flags that each side ever sent can tell it."""
    if sent & received & FIN:
        return flag.SF
    if received & RST:
        return flag.RSTR if received & SYN else flag.REJ if sent & SYN else flag.RSTRH
    if sent & RST:
        return flag.RSTO if received & SYN else flag.RSTOS0 if sent & SYN else flag.OTH
    if sent & FIN:
        return flag.S2 if received & SYN else flag.SH
    if received & FIN:
        return flag.S3 if sent & SYN else flag.SHR
    if sent & SYN:
        return flag.S1 if received & SYN else flag.S0
    return flag.OTH
