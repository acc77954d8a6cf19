"""Decoded packets, few enough to stay in the processor's cache from one stage to the next."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I32, I64, Bytes, Flag, Struct
from flowgauge.feature_extractor.decode.packet import Packet
from flowgauge.feature_extractor.flows.fragments import DATAGRAM_BYTES

CHUNK_PACKETS = 512
REASSEMBLED_BYTES = 1 << 20


class Chunk(Struct):
    """Payloads stay in the frames' buffer, but for those that came in fragments."""

    count: I64
    until_ns: I64  # stream time at its end
    is_last: Flag
    packets: Annotated[list[Packet], CHUNK_PACKETS]
    dns_count: I64
    dns_rows: Annotated[list[I32], CHUNK_PACKETS]
    reassembled_bytes: I64
    reassembled: Annotated[Bytes, REASSEMBLED_BYTES + DATAGRAM_BYTES]
