"""IPv4 and IPv6. Checksums are not checked: offloading leaves them wrong in most captures."""

from flowgauge.feature_extractor.base.addresses import IPV4_PREFIX
from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import i64, u8, u16, u32
from flowgauge.feature_extractor.decode.packet import (
    FRAGMENT,
    IP_PAYLOAD,
    MALFORMED,
    NOT_IP,
    TRUNCATED,
    Packet,
    has,
    limit,
)

HOP_BY_HOP, ROUTING, FRAGMENT_HEADER, AUTHENTICATION, DESTINATION_OPTIONS = 0, 43, 44, 51, 60


@inner
def _after_fragment_fields(packet: Packet, offset: int, more: int) -> int:
    packet.fragment_offset = offset
    packet.more_fragments = more != 0
    return FRAGMENT if offset or more else IP_PAYLOAD


@inner
def _ipv4(data: Bytes, packet: Packet) -> int:
    at = packet.at
    header, total = (u8(data, at) & 0xF) * 4, u16(data, at + 2)
    if header < 20 or 0 < total < header:
        return MALFORMED
    if total:  # segmentation offload leaves it 0
        limit(packet, total)
    packet.ip_id = u16(data, at + 4)
    packet.hop_limit, packet.protocol = u8(data, at + 8), u8(data, at + 9)
    packet.src.high, packet.src.low = 0, IPV4_PREFIX | u32(data, at + 12)
    packet.dst.high, packet.dst.low = 0, IPV4_PREFIX | u32(data, at + 16)
    packet.at += header
    fragment = u16(data, at + 6)
    return _after_fragment_fields(packet, (fragment & 0x1FFF) * 8, fragment & 0x2000)


@inner
def _ipv6(data: Bytes, packet: Packet) -> int:
    if not has(packet, 40):
        return TRUNCATED
    at = packet.at
    packet.ip_id = 0
    packet.protocol, packet.hop_limit = u8(data, at + 6), u8(data, at + 7)
    packet.src.high, packet.src.low = i64(data, at + 8), i64(data, at + 16)
    packet.dst.high, packet.dst.low = i64(data, at + 24), i64(data, at + 32)
    packet.at += 40
    if u16(data, at + 4):  # 0 in jumbograms and offloaded segments
        limit(packet, u16(data, at + 4))
    return IP_PAYLOAD


@inner
def ip(data: Bytes, packet: Packet) -> int:
    """Of either version, whatever the link announced."""
    if not has(packet, 20):
        return TRUNCATED
    version = u8(data, packet.at) >> 4
    if version == 4:
        return _ipv4(data, packet)
    return _ipv6(data, packet) if version == 6 else NOT_IP


@inner
def is_extension(protocol: int) -> bool:
    """Whether this protocol number is an extension header."""
    return protocol in (HOP_BY_HOP, ROUTING, FRAGMENT_HEADER, AUTHENTICATION, DESTINATION_OPTIONS)


@inner
def extension(data: Bytes, packet: Packet) -> int:
    """Step over one extension header."""
    if not has(packet, 8):
        return TRUNCATED
    at, kind = packet.at, packet.protocol
    packet.protocol = u8(data, at)
    if kind == FRAGMENT_HEADER:
        packet.at += 8
        packet.ip_id = u32(data, at + 4)
        return _after_fragment_fields(packet, u16(data, at + 2) & 0xFFF8, u16(data, at + 2) & 1)
    packet.at += 8 + u8(data, at + 1) * (4 if kind == AUTHENTICATION else 8)
    return IP_PAYLOAD
