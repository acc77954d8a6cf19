"""What the windows need to know of a connection, and how a finished one tells it."""

from flowgauge.feature_extractor.base import services
from flowgauge.feature_extractor.base.compiled import (
    F64,
    I8,
    I16,
    I64,
    Array,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.prefetch import prefetch_later
from flowgauge.feature_extractor.base.records import BOTH_SEEN, Key
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.decode.packet import Endpoint
from flowgauge.feature_extractor.windows.outcome import SETTLING_NS, outcome_of

SETTLING_SECONDS = SETTLING_NS / SECOND


class Opening(Struct):
    """How a connection began."""

    time_ns: I64
    src: Endpoint
    dst: Endpoint
    protocol: I16
    outcome: I8  # from `outcome_of`


class LoggedFlow(Struct):
    """What another sensor says of a connection, beside its `Key`. NaN is missing."""

    duration: F64  # seconds
    src_bytes: F64  # of payload
    dst_bytes: F64
    src_packets: F64
    dst_packets: F64
    state: I8  # a position in `services.FLAGS`
    half_open: I8  # the originator never completed the handshake


def openings_of(keys: Array, flows: Array) -> Array:
    """The `Opening` of each `Key` and its `LoggedFlow`."""
    openings = Opening.zeros(len(keys))
    _write_openings(keys, flows, openings)
    return openings


@inner
def _early_state(flow: LoggedFlow) -> int:
    """The state after the settling time: a later reset had not happened yet."""
    reset = flow.state in (services.RSTO, services.RSTR)
    return services.S1 if reset and flow.duration > SETTLING_SECONDS else flow.state


@inner
def _was_answered(key: Key, flow: LoggedFlow) -> bool:
    if key.unseen != BOTH_SEEN or flow.dst_packets > 0:
        return True
    return flow.dst_packets != 0 and flow.state != services.S0  # the count is missing


@kernel
def _write_openings(keys: Array, flows: Array, openings: Array) -> None:
    for row in range(len(keys)):
        prefetch_later(keys, row)
        key, flow, opening = keys[row], flows[row], openings[row]
        src, dst = opening.src, opening.dst
        src.high, src.low, src.port = key.src_high, key.src_low, key.src_port
        dst.high, dst.low, dst.port = key.dst_high, key.dst_low, key.dst_port
        opening.time_ns, opening.protocol = round(key.ts * 1e6) * 1000, key.ip_protocol
        state, answered = _early_state(flow), _was_answered(key, flow)
        opening.outcome = outcome_of(
            key.ip_protocol, state, dst, flow.src_bytes, answered, flow.half_open != 0
        )
