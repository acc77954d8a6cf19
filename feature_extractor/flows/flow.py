"""What is kept about a connection while it lasts."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I8, I16, I32, I64, Flag, Struct
from flowgauge.feature_extractor.content.session import Session
from flowgauge.feature_extractor.decode.packet import Endpoint
from flowgauge.feature_extractor.flows.sequence import Sequence
from flowgauge.feature_extractor.windows.sliding import VALUES

ORIGINATOR, RESPONDER = 0, 1


class Side(Struct):
    endpoint: Endpoint
    sent: Sequence  # UDP and ICMP use only its total
    packets: I64
    fingerprint: I32  # of its last packet
    tcp_state: I8
    tcp_flags: I8  # all that it has sent


class Flow(Struct):
    bucket: I32
    next: I32
    previous: I32
    sides: Annotated[list[Side], 2]
    id: I64
    packet_time: I64  # of the first packet; the other times are stream time
    start: I64
    last: I64
    deadline: I64
    next_glimpse: I64
    label: I32
    urgent: I32
    wrong_fragments: I32
    protocol: I16
    glimpsed: Flag
    changed: Flag  # since the last glimpse
    session: Session
    window_values: Annotated[list[I32], VALUES]
