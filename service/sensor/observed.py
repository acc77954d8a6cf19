"""Makes another program's JSON records fit to score: each once, with an id, a time and windows."""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.windows.stage import WindowStage
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.counts import Counts

_BLOCK_VALUES, _BLOCKS = 50_000, 20
_FIRST_SPARE_ID = 1 << 41  # above what senders count to, and below the ids of a forwarded link
_RESERVED_IDS = 1 << 40  # for followed logs
_WINDOWS = slice(schema.FIRST_WINDOW, schema.SRC_PACKETS)
_LATEST_START = 9e9  # the windows count in nanoseconds
_IDENTITY = ("id", "src_high", "src_low", "dst_high", "dst_low", "src_port", "dst_port")


class RecentValues(Packable):
    """The last million or so whole numbers that were added, as sorted blocks."""

    blocks: list[Array] = []
    highest_forgotten: int = -1

    def add(self, values: Array) -> Array:
        """Returns which of them are new."""
        is_new = np.zeros(len(values), bool)
        is_new[np.unique(values, return_index=True)[1]] = True
        for block in self.blocks:
            is_new &= block.take(np.searchsorted(block, values), mode="clip") != values
        if is_new.any():
            has_room = self.blocks and len(self.blocks[-1]) < _BLOCK_VALUES
            kept = [self.blocks.pop()] if has_room else []
            self.blocks.append(np.sort(np.concatenate([*kept, values[is_new]]), kind="stable"))
        if len(self.blocks) > _BLOCKS:
            self.highest_forgotten = max(self.highest_forgotten, int(self.blocks.pop(0)[-1]))
        return is_new


class Observations(Packable):
    """What a sensor remembers of the JSON records that it has had."""

    numbered: int = 0
    repeats: int = 0
    ids: RecentValues = RecentValues()
    hashes: RecentValues = RecentValues()
    windows: Annotated[WindowStage, ByState] | None = None

    def counts(self) -> Counts:
        """The records that were repeats, and those that came late."""
        late = self.windows.late if self.windows else 0
        return Counts(skipped_rows={"sent before": self.repeats}, late_rows=late)

    def reserve_ids(self) -> int:
        """Leaves a range of ids to another source of the same sensor, and returns its first."""
        first = _RESERVED_IDS if self.numbered else 0
        self.ids.highest_forgotten = max(self.ids.highest_forgotten, first + _RESERVED_IDS - 1)
        return first

    def admit(self, records: Records, now: float) -> Records:
        """Without repeats. A record keeps its id unless another has had it."""
        keys = records.keys
        # Without a time, and an id or a port, two real connections can look the same.
        is_distinct = ~np.isnan(keys["ts"]) & ((keys["id"] >= 0) | (keys["src_port"] >= 0))
        is_new = ~is_distinct
        is_new[is_distinct] = self.hashes.add(_hashes(records)[is_distinct])
        self.repeats += int((~is_new).sum())
        records = records[is_new]  # a copy, so that the journal's message stays as it came
        keys = records.keys
        numbers = self.numbered + np.arange(len(keys))
        self.numbered += len(keys)
        wanted = np.where(keys["id"] < 0, numbers, keys["id"])
        is_free = (wanted > self.ids.highest_forgotten) & self.ids.add(wanted)
        keys["id"] = np.where(is_free, wanted, _FIRST_SPARE_ID + numbers)
        is_timeless = np.isnan(keys["completed"])
        keys["ts"][is_timeless] = keys["completed"][is_timeless] = now
        self._fill_windows(records)
        return records

    def _fill_windows(self, records: Records) -> None:
        """Of those that have their ends and no window feature at all."""
        keys = records.keys
        has_ends = (keys["src_high"] != NO_ADDRESS) & (keys["dst_high"] != NO_ADDRESS)
        has_ends &= (keys["ip_protocol"] != 0) & (keys["ts"] < _LATEST_START)
        if (is_bare := has_ends & np.isnan(records.features[_WINDOWS]).all(axis=0)).any():
            bare = records[is_bare]
            for port in ("src_port", "dst_port"):
                bare.keys[port] = bare.keys[port].clip(0)
            self.windows = self.windows or WindowStage()
            self.windows.fill(bare)
            records.features[_WINDOWS, is_bare] = bare.features[_WINDOWS]


def _hashes(records: Records) -> Array:
    """The same in every process, since they are stored."""
    keys = records.keys
    times = [np.nan_to_num(keys[name] * 1e6).astype(np.int64) for name in ("ts", "completed")]
    hashes = np.zeros(len(keys), np.uint64)
    for column in (*(keys[name] for name in (*_IDENTITY, "ip_protocol")), *times):
        hashes = (hashes ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes.view(np.int64)
