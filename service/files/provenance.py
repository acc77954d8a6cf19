"""Tells where an input came from, so that nobody tests on a model's own network unawares.

`origins.npz` holds, for each public data set, the smallest hashes of its rows: a random sample
that gives no row away.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.classifier.model import TrainingSource
from flowgauge.service.detector.origins import origin_of, row_hashes

SKETCHES = Path(__file__).parent.parent / "data" / "origins.npz"
_SKETCH_SIZE = 4096
_ROWS_A_BATCH, _MOST_ROWS = 12_000, 320_000
_FEWEST_MATCHES, _LEAST_SHARE = 3, 0.05  # less may be chance


def sketch(records: Records) -> Array:
    """What `origins.npz` holds of a data set."""
    return np.unique(_hashes(records))[:_SKETCH_SIZE]


def _hashes(records: Records) -> Array:
    return (row_hashes(records) >> np.uint64(32)).astype(np.uint32)


class Provenance:
    """Looks at a fixed number of rows, however long the input."""

    def __init__(self) -> None:
        self._samples, self._rows = [np.empty(0, np.uint32)], 0

    def watching(self, batches: Iterable[Records]) -> Iterator[Records]:
        """Passes the batches on. One without labels gives no error rate, and is not hashed."""
        for records in batches:
            if self._rows < _MOST_ROWS and records.is_labelled.any():
                self._samples.append(_hashes(records[:: len(records) // _ROWS_A_BATCH + 1]))
                self._rows += len(self._samples[-1])
            yield records

    def shares(self) -> dict[str, float]:
        """By public data set that it comes from, the share of its distinct rows that are in it."""
        if not self._rows:
            return {}
        fewest = np.clip(len(self._distinct()), 1, _FEWEST_MATCHES)
        return {
            name: float(found.mean())
            for name, found in self._matches().items()
            if found.sum() >= fewest and found.mean() >= _LEAST_SHARE
        }

    def origins(self) -> set[str]:
        """The networks of those data sets."""
        return set(map(origin_of, self.shares()))

    def source_name(self, files: str) -> str:
        """For a model's list of sources, where `overlap_warning` will look for it."""
        origins = sorted(self.origins())
        return f"{files} (from {', '.join(origins)})" if origins else files

    def share_in(self, trained_on: Sequence[TrainingSource]) -> float | None:
        """None unless every real source of the model has a sketch, as the starter's have."""
        names = {source.name for source in trained_on if not source.name.startswith("synthetic")}
        matches = self._matches()
        if not names or not names <= matches.keys():
            return None
        return min(sum(float(matches[name].mean()) for name in names if matches[name].any()), 1.0)

    def _distinct(self) -> Array:
        return np.unique(np.concatenate(self._samples))

    def _matches(self) -> dict[str, Array]:
        """For each data set, whether it has each row whose hash its sketch would have kept."""
        hashes = self._distinct()
        with np.load(SKETCHES) as sketches:
            return {
                name: np.isin(hashes[hashes <= kept[-1]], kept) for name, kept in sketches.items()
            }
