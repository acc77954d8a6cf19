"""Collects servers' certificates, and limits how many new ones a client can have us parse."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I64, Bytes, Struct, inner
from flowgauge.feature_extractor.base.octets import copy_bytes, i64
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.protocols.dialogue import HOST_SHARES, Dialogue, Tls
from flowgauge.feature_extractor.protocols.drafts import LONGEST_ATTACHMENT
from flowgauge.feature_extractor.protocols.notes import mixed
from flowgauge.feature_extractor.protocols.stream import DONE, Stream, in_hand

RING_BYTES = 1 << 22
REMEMBERED = 4096  # as many as `handshakes` keeps parsed
NEW_BYTES_A_SECOND, NEW_BYTES_AT_ONCE = 32_000, 2_000_000  # for each client


class Certificates(Struct):
    """Those that are arriving lie in a ring, where one that stalls is overwritten."""

    added: I64  # bytes
    refused: I64
    paid_until_ns: Annotated[list[I64], HOST_SHARES]  # each client's leaky bucket
    digests: Annotated[list[I64], REMEMBERED]
    ring: Annotated[Bytes, RING_BYTES]


@inner
def begin_certificate(certificates: Certificates, tls: Tls, stream: Stream, length: int) -> bool:
    """Make room for one that starts at the stream's position. False if it is too long."""
    if length > min(LONGEST_ATTACHMENT, stream.limit - stream.position):
        certificates.refused += 1
        return False
    if certificates.added % RING_BYTES + length > RING_BYTES:
        certificates.added += -certificates.added % RING_BYTES
    tls.certificate_at, tls.certificate_bytes = certificates.added, length
    certificates.added += length
    stream.mark, stream.limit = stream.position, stream.position + length
    return True


@inner
def _room_of(certificates: Certificates, tls: Tls) -> tuple[int, int]:
    """Its place in the ring and its length, which is 0 once it has been overwritten."""
    is_there = certificates.added - tls.certificate_at <= RING_BYTES
    at = tls.certificate_at % RING_BYTES
    return at, tls.certificate_bytes * is_there


@inner
def _may_be_parsed(certificates: Certificates, content: Bytes, share: int, now_ns: int) -> bool:
    digest = len(content)
    for at in range(0, len(content) - 7, 8):
        digest = mixed(digest, i64(content, at))
    if certificates.digests[digest % REMEMBERED] == digest:
        return True
    byte_ns = SECOND // NEW_BYTES_A_SECOND
    paid_ns = max(certificates.paid_until_ns[share], now_ns) + len(content) * byte_ns
    if paid_ns - now_ns > NEW_BYTES_AT_ONCE * byte_ns:
        certificates.refused += 1
        return False
    certificates.paid_until_ns[share], certificates.digests[digest % REMEMBERED] = paid_ns, digest
    return True


@inner
def read_certificate(
    certificates: Certificates, dialogue: Dialogue, stream: Stream, data: Bytes, now_ns: int
) -> None:
    """Take what is in hand of it."""
    (at, length), (start, end) = _room_of(certificates, dialogue.tls), in_hand(stream)
    room = certificates.ring[at : at + length]
    if length:
        copy_bytes(data, start, room, stream.position - stream.mark, end - start)
    stream.position += end - start
    if stream.position == stream.limit:
        dialogue.tls.has_certificate = _may_be_parsed(certificates, room, dialogue.share, now_ns)
        stream.step = DONE


@inner
def place_of(certificates: Certificates, tls: Tls) -> tuple[int, int]:
    """Where the certificate starts and ends in the ring. It is empty unless it is whole."""
    at, length = _room_of(certificates, tls)
    return at, at + length * tls.has_certificate
