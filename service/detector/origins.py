"""Tells where an input came from, so that nobody tests on a model's own network unawares.

`origins.npz` holds, for each public data set, the smallest hashes of its rows: a random sample
that gives no row away.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from flowgauge.eval.metrics.overlap import fingerprints
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import KDD_FEATURES
from flowgauge.service.detector.classifier.model import TrainingSource
from flowgauge.service.detector.pipeline import Pipeline

SKETCHES = Path(__file__).parent.parent / "data" / "origins.npz"
_SKETCH_SIZE = 4096
_ROWS_A_BATCH, _MOST_ROWS = 12_000, 320_000
_FEWEST_MATCHES, _LEAST_SHARE = 3, 0.05  # less may be chance
_ONE_SIMULATION = ("DARPA", "KDD Cup 99", "NSL-KDD")


def origin_of(data_set: str) -> str:
    return "DARPA's 1998 simulation" if data_set.startswith(_ONE_SIMULATION) else data_set


def sketch(records: Records) -> Array:
    return np.unique(_hashes(records))[:_SKETCH_SIZE]


def _hashes(records: Records) -> Array:
    """Floods look alike everywhere, so a connection with a time is known by when and who."""
    keys = records.keys
    if np.isnan(keys["ts"]).any():
        columns = list(records.features[: len(KDD_FEATURES)])
    else:
        ends = ("src_low", "src_port", "dst_low", "dst_port")
        columns = [np.floor(keys["ts"]), *(keys[name] for name in ends)]
    return (fingerprints(columns) >> np.uint64(32)).astype(np.uint32)


class Provenance:
    """Looks at a fixed number of rows, however long the input."""

    def __init__(self) -> None:
        self._samples, self._rows = [np.empty(0, np.uint32)], 0

    def watching(self, batches: Iterable[Records]) -> Iterator[Records]:
        for records in batches:
            if len(records) and self._rows < _MOST_ROWS:
                self._samples.append(_hashes(records[:: len(records) // _ROWS_A_BATCH + 1]))
                self._rows += len(self._samples[-1])
            yield records

    def shares(self) -> dict[str, float]:
        """By public data set that it comes from, the share of its distinct rows that are in it."""
        fewest = np.clip(len(self._distinct()), 1, _FEWEST_MATCHES)
        return {
            name: float(found.mean())
            for name, found in self._matches().items()
            if found.sum() >= fewest and found.mean() >= _LEAST_SHARE
        }

    def origins(self) -> set[str]:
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


def overlap_warning(shares: Mapping[str, float], pipeline: Pipeline) -> str | None:
    """For a scored input with these `Provenance.shares`, unless it seems new to the model."""
    trained_on, tested = pipeline.model().info.trained_on, pipeline.evaluator.run.confusion
    if not tested.total:
        return None
    if pipeline.has_learned_this_input_before:
        return "the model has learned labels of this same input before; expect worse on new traffic"
    for source in trained_on:
        if source.name in shares:
            return flattered(
                f"about {shares[source.name]:.0%} of the input's distinct rows are in "
                f"{source.name}, on which the model was trained"
            )
        if (source.records, source.attacks) == (tested.total, tested.attacks):
            return flattered(
                f"the input has exactly as many connections and attacks as {source.name}, "
                "on which the model was trained, so they probably share their rows"
            )
    for origin in sorted(map(origin_of, shares)):
        if any(origin in origin_of(source.name) for source in trained_on):
            return flattered(f"the input and the model's training data share an origin, {origin}")
    return None


def flattered(reason: str) -> str:
    return f"{reason}; expect worse error rates on another network"
