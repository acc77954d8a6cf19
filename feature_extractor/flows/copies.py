"""Tells the copies that mirror ports and taps make from packets that were really sent again.

A copy has the fingerprint of a packet of the last moments. That is proof only if a sender would
have changed something: the IP id, or a ping's sequence number. Other equal packets are copies only
on a link that has just shown proven ones as late. A run that goes on too long was no copies.
"""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I8, I16, I32, I64, Array, Struct, hot, inner
from flowgauge.feature_extractor.base.prefetch import prefetch
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, TCP, UDP
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.decode.packet import UNTAGGED, Packet, is_group_mac
from flowgauge.feature_extractor.decode.transport import FIN, SYN

MAX_COPIES = 7
_MAX_BROADCAST_COPIES = 63  # one from each mirrored port
LONGEST_GAP_NS = SECOND // 10  # between one sighting and the next
_LONGEST_RUN_NS = 19 * SECOND // 100  # short of TCP's quickest retransmission time-out
_BACK_TO_BACK_NS = SECOND // 5000
_PROOF_LASTS_NS = 10 * SECOND
_REPEATS = _MAX_BROADCAST_COPIES + 1
SETS, WAYS = 1 << 14, 4


class Sighting(Struct):
    """A recent packet."""

    fingerprint: I64
    expires_ns: I64
    first_ns: I64
    network: I32
    hop_limit: I16
    copies: I8


class Copies(Struct):
    """The hash has no secret key, so that what is forgotten is the same in every run.

    Sightings whose fingerprints end alike are a set, in which the oldest makes room. On most links
    a set is idle when its turn comes again, and only its first way is ever touched.
    """

    sightings: Annotated[Array, Sighting, WAYS, SETS]
    busy_until_ns: Annotated[list[I64], SETS]  # none of the set's sightings expires later
    proven_until_ns: I64
    proven_gap_ns: I64  # the longest that a proven copy has lately been behind


@inner
def _is_sighting_of(sighting: Sighting, packet: Packet) -> bool:
    """Seen in another network, it must have been routed there, or have gained or lost a tag."""
    if sighting.fingerprint != packet.fingerprint or sighting.expires_ns <= packet.now_ns:
        return False
    networks = (sighting.network, packet.network)
    was_routed = sighting.hop_limit != packet.hop_limit
    return sighting.network == packet.network or was_routed or UNTAGGED in networks


@inner
def _is_proof(sighting: Sighting, packet: Packet) -> bool:
    if packet.ip_id or sighting.hop_limit != packet.hop_limit:
        return True
    if packet.protocol == TCP:
        return packet.tcp_flags & (SYN | FIN) != 0
    kind = (packet.protocol << 8) + packet.src.port
    return kind in (ICMP << 8, (ICMP << 8) + 8, (ICMPV6 << 8) + 128, (ICMPV6 << 8) + 129)


@inner
def _remember(sighting: Sighting, packet: Packet) -> int:
    sighting.fingerprint, sighting.copies = packet.fingerprint, 0
    sighting.first_ns, sighting.expires_ns = packet.now_ns, packet.now_ns + LONGEST_GAP_NS
    sighting.network, sighting.hop_limit = packet.network, packet.hop_limit
    return 1


@inner
def _seen_again(copies: Copies, sighting: Sighting, packet: Packet) -> int:
    now_ns, held_back = packet.now_ns, sighting.copies
    gap_ns = now_ns + LONGEST_GAP_NS - sighting.expires_ns
    sighting.expires_ns = now_ns + LONGEST_GAP_NS
    is_broadcast = packet.protocol == UDP and is_group_mac(packet.dst_mac)
    most = _MAX_BROADCAST_COPIES if is_broadcast else MAX_COPIES
    if held_back >= most or now_ns - sighting.first_ns > _LONGEST_RUN_NS:
        sighting.copies = _REPEATS
        return 1 + held_back % _REPEATS
    proven_gap_ns = copies.proven_gap_ns if now_ns < copies.proven_until_ns else 0
    if _is_proof(sighting, packet):
        if 2 * gap_ns >= proven_gap_ns:
            copies.proven_until_ns = now_ns + _PROOF_LASTS_NS
            copies.proven_gap_ns = max(gap_ns, proven_gap_ns)
    elif gap_ns > _BACK_TO_BACK_NS + 2 * proven_gap_ns:
        return held_back + _remember(sighting, packet)
    sighting.copies += 1
    return 0


@hot
def expect_sighting(copies: Copies, packet: Packet) -> None:
    """Have the memory fetched that `times_to_count` will need."""
    prefetch(copies.busy_until_ns, packet.fingerprint % SETS)
    prefetch(copies.sightings[0], packet.fingerprint % SETS)


@hot
def times_to_count(copies: Copies, packet: Packet) -> int:
    """0 for a copy, and more than 1 if the ones before it turn out to have been none."""
    number = packet.fingerprint % SETS
    oldest, is_idle = copies.sightings[0, number], copies.busy_until_ns[number] <= packet.now_ns
    copies.busy_until_ns[number] = packet.now_ns + LONGEST_GAP_NS
    for way in range(0 if is_idle else WAYS):
        sighting = copies.sightings[way, number]
        if _is_sighting_of(sighting, packet):
            return _seen_again(copies, sighting, packet)
        if (sighting.expires_ns, sighting.fingerprint) < (oldest.expires_ns, oldest.fingerprint):
            oldest = sighting
    return _remember(oldest, packet)
