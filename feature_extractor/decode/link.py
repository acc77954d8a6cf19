"""Link layers, and the tags that sit between them and IP."""

import numpy as np

from flowgauge.feature_extractor.base.compiled import Bytes, inner
from flowgauge.feature_extractor.base.octets import i64, u8, u16, u32, u32_ordered
from flowgauge.feature_extractor.decode import packet as layer
from flowgauge.feature_extractor.decode.packet import (
    MALFORMED,
    NOT_IP,
    OTHER_LINK,
    TRUNCATED,
    Packet,
    add_tag,
    has,
)

# By number in https://www.tcpdump.org/linktypes.html
LINK_TYPES = {
    0: layer.LOOPBACK, 1: layer.ETHERNET, 9: layer.PPP, 12: layer.IP, 14: layer.IP,
    50: layer.PPP, 51: layer.PPPOE, 101: layer.IP, 108: layer.LOOPBACK, 113: layer.LINUX_SLL,
    192: layer.PPI, 219: layer.MPLS, 228: layer.IP, 229: layer.IP, 239: layer.NFLOG,
    276: layer.LINUX_SLL2,
}  # fmt: skip
_FIRST_LAYER = np.array([LINK_TYPES.get(number, OTHER_LINK) for number in range(300)])
_LONGEST_802_3_FRAME = 1500
_NFLOG_PAYLOAD = 9
_MAC_BYTES = 6


@inner
def first_layer(link_type: int) -> int:
    """By a capture's link type."""
    return int(_FIRST_LAYER[link_type]) if 0 <= link_type < len(_FIRST_LAYER) else OTHER_LINK


@inner
def by_ethertype(ethertype: int) -> int:
    """The layer that an EtherType announces."""
    if ethertype == 0x0800 or ethertype == 0x86DD:
        return layer.IP
    if ethertype == 0x8100 or ethertype == 0x88A8 or ethertype == 0x9100:
        return layer.VLAN
    if ethertype == 0x8847 or ethertype == 0x8848:
        return layer.MPLS
    if ethertype == 0x8864:
        return layer.PPPOE
    if ethertype == 0x8926:
        return layer.VNTAG
    if ethertype == 0x6558:
        return layer.ETHERNET
    return layer.SNAP if ethertype <= _LONGEST_802_3_FRAME else NOT_IP


@inner
def typed_header(data: Bytes, packet: Packet, length: int, type_at: int) -> int:
    """Any header of fixed length with an EtherType in it."""
    if not has(packet, length):
        return TRUNCATED
    ethertype = u16(data, packet.at + type_at)
    packet.at += length
    return by_ethertype(ethertype)


@inner
def _mac(data: Bytes, at: int) -> int:
    """Two more bytes follow it in every header."""
    return i64(data, at) >> 16 & 0xFFFFFFFFFFFF


@inner
def ethernet(data: Bytes, packet: Packet) -> int:
    """Ethernet II and 802.3."""
    if has(packet, 14):
        packet.dst_mac, packet.src_mac = _mac(data, packet.at), _mac(data, packet.at + 6)
    return typed_header(data, packet, 14, 12)


@inner
def vlan(data: Bytes, packet: Packet) -> int:
    """An 802.1Q or 802.1ad tag."""
    if has(packet, 4) and u16(data, packet.at) & 0xFFF:  # VLAN 0 only carries a priority
        add_tag(packet, u16(data, packet.at) & 0xFFF)
    return typed_header(data, packet, 4, 2)


@inner
def linux_sll(data: Bytes, packet: Packet) -> int:
    """What `tcpdump -i any` wrote before libpcap 1.10."""
    if has(packet, 16) and u16(data, packet.at + 4) == _MAC_BYTES:
        packet.src_mac = _mac(data, packet.at + 6)
    return typed_header(data, packet, 16, 14)


@inner
def linux_sll2(data: Bytes, packet: Packet) -> int:
    """What it writes since."""
    if has(packet, 20) and u8(data, packet.at + 11) == _MAC_BYTES:
        packet.src_mac = _mac(data, packet.at + 12)
    return typed_header(data, packet, 20, 0)


@inner
def snap(data: Bytes, packet: Packet) -> int:
    """LLC with a SNAP header."""
    if not has(packet, 8) or u16(data, packet.at) != 0xAAAA:
        return NOT_IP
    return typed_header(data, packet, 8, 6)


@inner
def mpls(data: Bytes, packet: Packet) -> int:
    """One label. What follows the last is guessed from its first bits."""
    if not has(packet, 5):
        return TRUNCATED
    is_last = u8(data, packet.at + 2) & 1
    packet.at += 4
    if not is_last:
        return layer.MPLS
    add_tag(packet, u32(data, packet.at - 4) >> 12)  # the last label names the VPN
    if u8(data, packet.at) >> 4:
        return layer.IP
    packet.at += 4  # a pseudowire's control word
    return layer.ETHERNET


@inner
def ppp(data: Bytes, packet: Packet) -> int:
    """With or without its address and control bytes."""
    if not has(packet, 4):
        return TRUNCATED
    if u16(data, packet.at) == 0xFF03:
        packet.at += 2
    compressed = u8(data, packet.at) & 1
    protocol = u8(data, packet.at) if compressed else u16(data, packet.at)
    packet.at += 1 if compressed else 2
    if protocol == 0x21 or protocol == 0x57:
        return layer.IP
    return layer.MPLS if protocol == 0x0281 else NOT_IP


@inner
def ppi(data: Bytes, packet: Packet) -> int:
    """Per-Packet Information, which gives its own length and the link type that follows it."""
    if not has(packet, 8):
        return TRUNCATED
    length = u32_ordered(data, packet.at, False) >> 16
    link_type = u32_ordered(data, packet.at + 4, False)
    packet.at += length
    return first_layer(link_type) if length >= 8 else MALFORMED


@inner
def nflog(data: Bytes, packet: Packet) -> int:
    """Netfilter's log, whose packet is one of its attributes."""
    packet.at += 4
    while has(packet, 4):
        # Attributes are in the capturing host's byte order, and their types are small.
        little_endian = u8(data, packet.at + 3) == 0
        low, high = (0, 1) if little_endian else (1, 0)
        if u8(data, packet.at + 2 + low) == _NFLOG_PAYLOAD:
            packet.at += 4
            return layer.IP
        length = u8(data, packet.at + high) << 8 | u8(data, packet.at + low)
        packet.at += max(4, (length + 3) & ~3)
    return NOT_IP
