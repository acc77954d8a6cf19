"""Mirror and cloud tunnels: GRE, ERSPAN, VXLAN, Geneve and GTP-U."""

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import u8, u16, u32
from flowgauge.feature_extractor.decode import packet as layer
from flowgauge.feature_extractor.decode.link import by_ethertype
from flowgauge.feature_extractor.decode.packet import (
    DECODED,
    TRUNCATED,
    Packet,
    add_tag,
    enter_tunnel,
    has,
)

IP_IN_IP, IPV6_IN_IP, GRE = 4, 41, 47
_VXLAN_PORTS = (4789, 8472)  # the second is Linux's default
_GENEVE_PORT, _GTP_PORT = 6081, 2152
_GRE_CHECKSUM, _GRE_KEY, _GRE_SEQUENCE, _GRE_ACK = 0x8000, 0x2000, 0x1000, 0x0080
_ERSPAN, _ERSPAN_III, _PPTP, _NVGRE = 0x88BE, 0x22EB, 0x880B, 0x6558
_GTP_USER_DATA = 0xFF


@inner
def _enter_between_hosts(packet: Packet, key: int) -> None:
    """A tunnel that is known by its two ends."""
    enter_tunnel(packet)
    add_tag(packet, packet.src.high + packet.src.low + packet.dst.high + packet.dst.low + key)


@inner
def ip_in_ip(packet: Packet) -> int:
    """IPv4 or IPv6 directly inside either."""
    _enter_between_hosts(packet, 0)
    return layer.IP


@inner
def gre(data: Bytes, packet: Packet) -> int:
    """Plain, or carrying ERSPAN, NVGRE or PPTP."""
    if not has(packet, 12):
        return TRUNCATED
    flags, protocol = u16(data, packet.at), u16(data, packet.at + 2)
    key = u32(data, packet.at + (8 if flags & _GRE_CHECKSUM else 4)) if flags & _GRE_KEY else 0
    packet.at += 4
    for optional_field in (_GRE_CHECKSUM, _GRE_KEY, _GRE_SEQUENCE, _GRE_ACK):
        packet.at += 4 if flags & optional_field else 0
    if protocol in (_ERSPAN, _ERSPAN_III):  # a mirror, and no network of its own
        enter_tunnel(packet)
        if protocol == _ERSPAN_III:
            return layer.ERSPAN_III
        return layer.ERSPAN_II if flags & _GRE_SEQUENCE else layer.ETHERNET  # type I has no header
    if protocol == _PPTP:
        _enter_between_hosts(packet, (key & 0xFFFF) << 32)  # the rest of its key is a length
        return layer.PPP
    _enter_between_hosts(packet, (key >> 8 if protocol == _NVGRE else key) << 32)
    return by_ethertype(protocol)


@inner
def erspan_iii(data: Bytes, packet: Packet) -> int:
    """With or without its platform's subheader."""
    if not has(packet, 12):
        return TRUNCATED
    carries_ip = (u8(data, packet.at + 10) >> 2) & 0x1F == 2
    packet.at += 20 if u8(data, packet.at + 11) & 1 else 12
    return layer.IP if carries_ip else layer.ETHERNET


@inner
def _gtp_header_length(data: Bytes, packet: Packet) -> int:
    flags = u8(data, packet.at)
    length = 12 if flags & 0x07 else 8
    while flags & 0x04 and has(packet, length + 1) and u8(data, packet.at + length - 1):
        length += 4 * max(1, u8(data, packet.at + length))
    return length


@inner
def udp_tunnel(data: Bytes, packet: Packet) -> int:
    """Open a UDP payload if port and header both say tunnel; else the datagram is the packet."""
    port, at = packet.dst.port, packet.at
    if not has(packet, 28):
        return DECODED
    inside, length = DECODED, 0
    if port in _VXLAN_PORTS and u8(data, at) & 0x7F == 0x08:
        inside, length = layer.ETHERNET, 8
    elif port == _GENEVE_PORT and u8(data, at) >> 6 == 0:
        carried = by_ethertype(u16(data, at + 2))
        if carried in (layer.ETHERNET, layer.IP):
            inside, length = carried, 8 + 4 * u8(data, at)
    elif port == _GTP_PORT and u8(data, at) >> 4 == 3 and u8(data, at + 1) == _GTP_USER_DATA:
        inside, length = layer.IP, _gtp_header_length(data, packet)
    if not has(packet, length + 20):
        return DECODED
    if inside != DECODED:
        enter_tunnel(packet)
        add_tag(packet, u32(data, at + 4))  # the VNI or TEID
        packet.at += length
    return inside
