"""TCP, UDP and ICMP."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import i64, u8, u16, u32
from flowgauge.feature_extractor.decode.packet import (
    DECODED,
    MALFORMED,
    TRUNCATED,
    Packet,
    has,
    limit,
)
from flowgauge.feature_extractor.decode.tunnels import udp_tunnel

FIN, SYN, RST, PSH, ACK, URG = 0x01, 0x02, 0x04, 0x08, 0x10, 0x20


@inner
def _mixed(value: int, word: int) -> int:
    product = (value ^ word) * 0x2545F4914F6CDD1D
    return product ^ (product >> 29 & 0x7FFFFFFFF)


@inner
def _take_fingerprint(data: Bytes, packet: Packet) -> None:
    """From the addresses, the IP id, the length and the first 32 bytes, which hold the checksum."""
    value = packet.ip_id << 29 ^ packet.protocol << 21 ^ packet.wire_end - packet.at
    value = _mixed(_mixed(value, packet.src.low + packet.dst.high), packet.dst.low)
    at, last = packet.at, packet.end - 8
    if last >= at:  # in a short packet the words overlap, which spares a branch
        front = _mixed(_mixed(packet.src.high, i64(data, at)), i64(data, min(at + 8, last)))
        back = _mixed(_mixed(front, i64(data, min(at + 16, last))), i64(data, min(at + 24, last)))
    else:
        back = _mixed(packet.src.high, u16(data, at))
    packet.fingerprint = _mixed(value, back)


@inner
def tcp(data: Bytes, packet: Packet) -> int:
    """Options are stepped over."""
    if not has(packet, 14):
        return TRUNCATED
    at = packet.at
    header = (u8(data, at + 12) >> 4) * 4
    if header < 20:
        return MALFORMED
    _take_fingerprint(data, packet)
    packet.src.port, packet.dst.port = u16(data, at), u16(data, at + 2)
    packet.seq, packet.ack = u32(data, at + 4), u32(data, at + 8)
    packet.tcp_flags = u8(data, at + 13)
    packet.at = min(at + header, packet.wire_end)
    return DECODED


@inner
def udp(data: Bytes, packet: Packet) -> int:
    """The datagram itself, or the tunnel in it."""
    if not has(packet, 8):
        return TRUNCATED
    at = packet.at
    if u16(data, at + 4) >= 8:
        limit(packet, u16(data, at + 4))
    _take_fingerprint(data, packet)
    packet.src.port, packet.dst.port = u16(data, at), u16(data, at + 2)
    packet.at += 8
    return udp_tunnel(data, packet)


@inner
def icmp(data: Bytes, packet: Packet) -> int:
    """The header stays in the payload, as KDD counts it."""
    if not has(packet, 2):
        return TRUNCATED
    _take_fingerprint(data, packet)
    packet.src.port, packet.dst.port = u8(data, packet.at), u8(data, packet.at + 1)
    return DECODED
