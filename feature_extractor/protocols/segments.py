"""What the flow tracker hands to the protocol parsers: payloads, and word of each record."""

from flowgauge.feature_extractor.base.compiled import I8, I16, I32, I64, Bytes, Flag, Struct, inner
from flowgauge.feature_extractor.base.octets import u16
from flowgauge.feature_extractor.base.services import ICMP, UDP
from flowgauge.feature_extractor.decode.packet import Endpoint, Packet, has

PAYLOAD, INTERIM_RECORD, LAST_RECORD = range(3)
NAMING_PORTS = DHCP_SERVER, DHCP_CLIENT, NETBIOS_NAMES, NETBIOS_DATAGRAMS, MDNS_PORT = (
    67, 68, 137, 138, 5353,
)  # fmt: skip
_ECHO_REQUEST, _ECHO_REQUEST_V6 = 8, 128
_LDAP_PORT = 389
_KERBEROS_TAGS = (0x6A, 0x6B, 0x6C, 0x6D, 0x7E)


class Segment(Struct):
    """A TCP segment, a datagram or a ping. Word of a record comes as an empty one."""

    src: Endpoint
    dst: Endpoint
    at: I64  # as in a `Packet`
    end: I64
    wire_end: I64
    position: I64  # of its first byte in the stream
    acked: I64  # the position in the other direction's stream that the sender had reached
    now_ns: I64
    captured_ns: I64  # with word of a record, that of the connection's first packet
    records_before: I64  # how many records the link had given
    slot: I32  # of its flow
    protocol: I16
    purpose: I8
    direction: I8  # 0 from the originator
    application: I8
    is_from_start: Flag  # the stream's positions count from its SYN
    is_reassembled: Flag


@inner
def is_kerberos_datagram(data: Bytes, at: int) -> bool:
    """By the tag of the message, and the tag of the sequence that follows its length."""
    tag, length = divmod(u16(data, at), 256)
    inside = at + 2 + (length - 0x80 if length > 0x80 else 0)
    return tag in _KERBEROS_TAGS and length <= 0x82 and data[inside] == 0x30


@inner
def is_worth_parsing(data: Bytes, packet: Packet) -> bool:
    """For what is not TCP."""
    if not has(packet, 8):
        return False
    if packet.protocol != UDP:
        return packet.src.port == (_ECHO_REQUEST if packet.protocol == ICMP else _ECHO_REQUEST_V6)
    if packet.dst.port == _LDAP_PORT:
        return u16(data, packet.at) >> 8 == 0x30
    return packet.dst.port in NAMING_PORTS or is_kerberos_datagram(data, packet.at)
