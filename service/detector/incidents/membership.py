"""Gives scored records the number of their incident, so that the two tables can be joined."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.records import OPEN
from flowgauge.service.detector.incidents.changes import Changes
from flowgauge.service.detector.incidents.findings import target_of
from flowgauge.service.detector.incidents.truth import pair_ids, subject_id
from flowgauge.service.detector.scored import Scored

_MOST_CHANNELS = 20_000


class Membership:
    """A record belongs to the incident of its alert, or else to the latest on its channel."""

    def __init__(self) -> None:
        self._open: dict[int, int] = {}  # by the id of a connection that alerted while it was open
        self._channels: dict[int, int] = {}  # by pair and port

    def connections(self, rows: Scored, changes: Changes) -> Scored:
        """Those of a batch that have finished, with their `incidents`."""
        keys = rows.records.keys
        numbers, is_open = self._by_findings(keys, changes), keys["stage"] == OPEN
        if changes.alerts:
            at, incidents = changes.alerts.rows["row"], changes.alerts.rows["incident"]
            numbers[at], early = incidents, is_open[at]
            self._open |= zip(
                keys["id"][at[early]].tolist(), incidents[early].tolist(), strict=True
            )
        for row in np.flatnonzero(~is_open & np.isin(keys["id"], list(self._open))).tolist():
            numbers[row] = self._open.pop(int(keys["id"][row]))
        return replace(rows.where(~is_open), incidents=numbers[~is_open])

    def _by_findings(self, keys: Array, changes: Changes) -> Array:
        if not (self._channels or changes.lines.findings):
            return np.zeros(len(keys), np.int64)
        pairs = pair_ids(keys)
        channels = np.stack([pairs ^ NONE, pairs ^ keys["dst_port"]])  # any port, and its own
        known = pa.array(self._channels, pa.int64())
        positions = pc.index_in(channels.ravel(), known).fill_null(len(known)).to_numpy()
        numbers = np.array([*self._channels.values(), 0])[positions].reshape(2, -1)
        for finding, number, *_ in changes.lines.findings:
            if target := target_of(finding):
                channel = subject_id(finding.src, target) ^ (finding.port or NONE)
                is_new = self._channels.get(channel) != number
                if is_new and (channel in self._channels or len(self._channels) < _MOST_CHANNELS):
                    self._channels[channel], later = number, slice(finding.row, None)
                    numbers[:, later][channels[:, later] == channel] = number
        return np.asarray(np.where(numbers[1], numbers[1], numbers[0]))
