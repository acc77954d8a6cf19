"""How a connection's first seconds count in the windows of its neighbours."""

from flowgauge.feature_extractor.base import services as flag
from flowgauge.feature_extractor.base.addresses import is_group_address
from flowgauge.feature_extractor.base.compiled import inner
from flowgauge.feature_extractor.base.services import UDP, is_icmp
from flowgauge.feature_extractor.capture.frames import SECOND
from flowgauge.feature_extractor.decode.packet import Endpoint

SYN_ERROR, REJ_ERROR, FAILED = 1, 2, 4  # an outcome's bits
SETTLING_NS = 5 * SECOND  # after its first packet, a connection's outcome is fixed


@inner
def outcome_of(
    protocol: int, state: int, dst: Endpoint, sent: float, answered: bool, half_open: bool
) -> int:
    """`half_open`: the originator never completed the handshake."""
    if is_icmp(protocol):
        return 0
    if protocol == UDP:
        return 0 if answered or is_group_address(dst.high, dst.low) else FAILED
    answered |= sent > 0  # only a one-sided capture misses the answer before TCP data
    failed = FAILED if half_open or not answered or state in (flag.REJ, flag.RSTRH) else 0
    if state in (flag.S0, flag.SH) or (half_open and state in (flag.S1, flag.S2, flag.S3)):
        return SYN_ERROR | failed
    if state in (flag.REJ, flag.RSTO, flag.RSTR, flag.RSTOS0):
        return REJ_ERROR | failed
    return failed
