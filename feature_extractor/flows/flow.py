"""What is kept about a connection while it lasts. Times are stream time."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I8, I16, I32, I64, Flag, Struct
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.content.session import Session
from flowgauge.feature_extractor.decode.packet import Endpoint
from flowgauge.feature_extractor.flows.sequence import Sequence
from flowgauge.feature_extractor.windows.outcome import SETTLING_NS
from flowgauge.feature_extractor.windows.values import VALUES

ORIGINATOR, RESPONDER = 0, 1

# Zeek's time-outs. None is shorter than the settling time, so a flow settles before it leaves.
LINGER_NS, UDP_IDLE_NS, TCP_IDLE_NS = SETTLING_NS, 60 * SECOND, 300 * SECOND
INTERIM_INTERVAL_NS = 60 * SECOND
MAX_SKEW_NS = 3 * SECOND // 4  # between the clocks of the two directions


class Side(Struct):
    """One end of a connection, and what it has sent."""

    endpoint: Endpoint
    network: I32  # unknown until it sends, since the two directions may be tagged differently
    tcp_state: I8
    tcp_flags: I8  # all that it has sent
    has_acked: Flag
    is_established: Flag  # it went on after its SYN as only an answered one does
    packets: I64
    last_ns: I64
    mac: I64
    sent: Sequence  # UDP and ICMP use only its total
    first_ack: I64
    first_ack_ns: I64
    acked: I64  # bytes, beyond its first acknowledgement


class WindowValues(Struct):
    """A row of the windows' answers."""

    values: Annotated[list[I32], VALUES]


class Flow(Struct):
    """A connection. It settles when its outcome is fixed, a few seconds after its start."""

    bucket: I32
    next: I32
    previous: I32
    protocol: I16
    is_settled: Flag
    has_changed: Flag  # since its last interim record
    sides: Annotated[list[Side], 2]
    number: I64  # of its first packet
    captured_ns: I64  # the timestamp of its first packet
    start_ns: I64
    last_ns: I64
    deadline_ns: I64
    next_interim_ns: I64
    skew_ns: I64  # to add to the responder's times
    label: I32
    urgent: I32
    wrong_fragments: I32
    application: I8
    has_interim_record: Flag
    is_parsed: Flag  # the protocol parsers have had some of its payload
    session: Session
    # What it learns from the other flows when it settles.
    link_is_one_sided: Flag
    id: I64
    windows: WindowValues
