"""Bounds the `alerts` topic sensor by sensor.

Kafka can only limit a whole partition, where one sensor's flood would delete the alerts of the
others, and tell nobody. So that topic has no size limit, and each sensor has a token bucket.
"""

import logging
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.service.state.codec import Packable

_REFILL_S = 7 * 86400  # from empty to full
_FRAMING_BYTES = 100  # that Kafka adds to a line, with its key
_HIGH_PRIORITY = '"priority":"high"'  # as eve.py writes it; in any text the quotes are escaped
_RESERVED_SHARE = 0.1  # of a bucket, which only lines of high priority may use
_WARNING_PAUSE_S = 60

logger = logging.getLogger(__name__)


class Allowance(Packable):
    """One sensor's."""

    used_bytes: float = 0  # as of `time`
    time: float = 0
    dropped_lines: int = 0
    warned_at: float = 0

    def take(self, lines: pa.Array, full_bytes: float, now: float) -> pa.Array:
        """The lines that fit, in their order."""
        refilled = max(now - self.time, 0) * full_bytes / _REFILL_S
        self.used_bytes, self.time = max(min(self.used_bytes, full_bytes) - refilled, 0), now
        sizes = pc.binary_length(lines).to_numpy() + _FRAMING_BYTES
        fits = np.ones(len(lines), bool)
        left, reserved = full_bytes - self.used_bytes, _RESERVED_SHARE * full_bytes
        if sizes.sum() > left - reserved:
            is_high = pc.match_substring(lines, _HIGH_PRIORITY).to_numpy(zero_copy_only=False)
            order = np.argsort(~is_high, kind="stable")
            fits[order] = sizes[order].cumsum() <= left - reserved * ~is_high[order]
        self.used_bytes += int(sizes[fits].sum())
        self.dropped_lines += int((~fits).sum())
        return lines.filter(fits)


class Allowances(Packable):
    """Of a partition's sensors. They are committed with the lines, so no crash resets them."""

    sensors: dict[str, Allowance] = {}

    def admit(self, sensor: str, lines: pa.Array, full_bytes: float, now: float) -> pa.Array:
        """The lines that may be published. The others are counted."""
        own = self.sensors.setdefault(sensor, Allowance())
        admitted = own.take(lines, full_bytes, now)
        if len(admitted) < len(lines) and now >= own.warned_at + _WARNING_PAUSE_S:
            own.warned_at = now
            message = "a sensor is over its share of the alerts topic; %s lines dropped so far"
            logger.warning(message, f"{own.dropped_lines:,}", extra={"sensor": sensor})
        return admitted

    def keep_only(self, sensors: Collection[str]) -> None:
        """Forget those that were removed."""
        self.sensors = {name: own for name, own in self.sensors.items() if name in sensors}

    @property
    def dropped_lines(self) -> dict[str, int]:
        """By sensor. Any thread may ask."""
        return {name: own.dropped_lines for name, own in self.sensors.copy().items()}
