"""What decoders fill in, and what they answer."""

from flowgauge.feature_extractor.base.compiled import I8, I16, I32, I64, Flag, Struct, inner

# Each decoder consumes one header and answers with the next layer, an ending, or a skip.
(
    ETHERNET, VLAN, VNTAG, SNAP, MPLS, PPPOE, PPP, LINUX_SLL, LINUX_SLL2, LOOPBACK, NFLOG, PPI,
    IP, IP_PAYLOAD, ERSPAN_II, ERSPAN_III,
    DECODED, FRAGMENT,
) = range(100, 118)  # fmt: skip

SKIP_REASONS = (
    "not IP",
    "not TCP, UDP or ICMP",
    "unsupported link type",
    "headers cut short",
    "malformed header",
    "too many nested headers",
    "duplicate",
    "fragment without its headers",
)
(
    NOT_IP, OTHER_PROTOCOL, OTHER_LINK, TRUNCATED, MALFORMED, TOO_DEEP, DUPLICATE, ORPHAN_FRAGMENT,
) = range(len(SKIP_REASONS))  # fmt: skip


# A network is the VLAN or tunnel that a packet was found in. Others are a hash of their tags.
UNKNOWN_NETWORK, UNTAGGED = 0, 1


class Endpoint(Struct):
    """An address, as two halves with IPv4 mapped in, and a port."""

    high: I64
    low: I64
    port: I64


class Packet(Struct):
    """Once decoded, the payload starts at `at`.

    It was captured up to `end`, and on the wire went on to `wire_end`.
    """

    at: I64
    end: I64
    wire_end: I64
    src: Endpoint
    dst: Endpoint
    src_mac: I64  # 0 if the innermost link has no hardware addresses
    dst_mac: I64
    ip_id: I64
    seq: I64
    ack: I64
    fingerprint: I64  # equal in two copies of one packet
    captured_ns: I64  # its timestamp
    now_ns: I64  # stream time
    number: I64  # among the link's packets
    network: I32
    bucket: I32  # of the flow table
    fragment_offset: I32
    label: I32
    frames: I32  # more than one if it came in fragments
    wrong_fragments: I32
    protocol: I16
    hop_limit: I16
    tcp_flags: I16
    times: I8  # how often it counts; 0 for a copy
    more_fragments: Flag
    is_reassembled: Flag
    is_retransmission: Flag


@inner
def is_group_mac(mac: int) -> bool:
    """Broadcast or multicast."""
    return mac >> 40 & 1 == 1


@inner
def add_tag(packet: Packet, tag: int) -> None:
    """Place the packet in a network within the one that it is in."""
    mixed = (tag + (packet.network << 32)) * 0x2545F4914F6CDD1D
    packet.network = UNTAGGED + 1 + (mixed >> 34 & 0x3FFFFFFF)


@inner
def may_be_in(network: int, packet: Packet) -> bool:
    """Whether the packet is in this network, or the network is not known yet."""
    return network == UNKNOWN_NETWORK or packet.network == network


@inner
def enter_tunnel(packet: Packet) -> None:
    """Forget the outer link, which says nothing about the packet inside."""
    packet.network, packet.src_mac, packet.dst_mac = UNTAGGED, 0, 0


@inner
def has(packet: Packet, count: int) -> bool:
    """Whether so many more bytes were captured."""
    return packet.at + count <= packet.end


@inner
def limit(packet: Packet, length: int) -> None:
    """Apply a header's length field, which drops padding but can never add bytes."""
    packet.wire_end = min(packet.wire_end, packet.at + length)
    packet.end = min(packet.end, packet.wire_end)


@inner
def same_host(a: Endpoint, b: Endpoint) -> bool:
    """Whatever their ports."""
    return a.low == b.low and a.high == b.high


@inner
def same_endpoint(a: Endpoint, b: Endpoint) -> bool:
    """In address and port."""
    return a.port == b.port and same_host(a, b)


@inner
def copy_endpoint(source: Endpoint, target: Endpoint) -> None:
    """By field: one wide load of fields that were just stored would stall."""
    target.high, target.low, target.port = source.high, source.low, source.port
