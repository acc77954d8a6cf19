"""What decoders fill in, and what they answer."""

from flowgauge.feature_extractor.base.compiled import I32, I64, Flag, Struct, inner

# Each decoder consumes one header and answers with the next layer, an ending, or a skip.
(
    ETHERNET, VLAN, VNTAG, SNAP, MPLS, PPPOE, PPP, LINUX_SLL, LINUX_SLL2, LOOPBACK, NFLOG,
    IP, IP_PAYLOAD, ERSPAN_II, ERSPAN_III,
    DECODED, FRAGMENT,
) = range(100, 117)  # fmt: skip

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


class Endpoint(Struct):
    high: I64
    low: I64
    port: I64


class Packet(Struct):
    # Once decoded, the payload starts at `at`. It was captured up to `end`, and on the wire
    # went on to `wire_end`.
    at: I64
    end: I64
    wire_end: I64

    src: Endpoint
    dst: Endpoint
    protocol: I64
    ip_id: I64
    fragment_offset: I64
    more_fragments: Flag
    to_group: Flag  # sent to a broadcast or multicast hardware address

    tcp_flags: I64
    seq: I64
    ack: I64
    fingerprint: I64  # equal in two copies of one packet

    time: I64
    label: I32
    frames: I32  # more than one if it came in fragments
    wrong_fragments: I32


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
    return a.low == b.low and a.high == b.high


@inner
def same_endpoint(a: Endpoint, b: Endpoint) -> bool:
    return a.port == b.port and same_host(a, b)


@inner
def copy_endpoint(source: Endpoint, target: Endpoint) -> None:
    target.high, target.low, target.port = source.high, source.low, source.port
