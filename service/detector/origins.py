"""Warns when a model is tested on what taught it, or on its like."""

from collections.abc import Mapping

import numpy as np

from flowgauge.eval.metrics.overlap import fingerprints
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import KDD_FEATURES
from flowgauge.service.detector.pipeline import Pipeline

_ONE_SIMULATION = ("DARPA", "KDD Cup 99", "NSL-KDD")


def origin_of(data_set: str) -> str:
    """The network that a public data set was recorded on."""
    return "DARPA's 1998 simulation" if data_set.startswith(_ONE_SIMULATION) else data_set


def row_hashes(records: Records) -> Array:
    """Floods look alike everywhere, so a connection with a time is known by when and who."""
    keys = records.keys
    if np.isnan(keys["ts"]).any():
        return fingerprints(records.features[: len(KDD_FEATURES)])
    ends = ("src_low", "src_port", "dst_low", "dst_port")
    return fingerprints([np.floor(keys["ts"]), *(keys[name] for name in ends)])


def overlap_warning(shares: Mapping[str, float], pipeline: Pipeline) -> str | None:
    """For a scored input with these `Provenance.shares`, unless it seems new to the model."""
    trained_on, tested = pipeline.learner.info.trained_on, pipeline.evaluator.run.confusion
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
    """A warning, for this reason."""
    return f"{reason}; expect worse error rates on another network"
