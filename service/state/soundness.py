"""Checks batches that came from another program, since kernels trust what they are given."""

import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.event_table import sound_events
from flowgauge.feature_extractor.base.records import (
    APPLICATIONS,
    BOTH_SEEN,
    CLOSED,
    DNS_QUERIES,
    LOGIN_SUCCEEDED,
    NO_LOGIN,
    ORIGINATOR_UNSEEN,
    WHOLE,
    Key,
    Records,
)
from flowgauge.feature_extractor.base.schema import FEATURES, ROW, VOCABULARY
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, TCP, UDP
from flowgauge.feature_extractor.capture.frames import LONGEST_FRAME, Frame, Frames
from flowgauge.feature_extractor.text.label_names import LONGEST_NAME, checked_names

LATEST_TIME = 1e11  # the year 5138
LARGEST_FEATURE = 2.0**62


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"unsound {what}")


def _within(values: Array, low: float, high: float) -> bool:
    """NaN, which is missing, passes."""
    return not values.size or not (
        np.fmin.reduce(values, axis=None) < low or np.fmax.reduce(values, axis=None) > high
    )


def sound_records(records: Records) -> Records:
    """Returns them, or raises `ValueError`."""
    keys, features = records.keys, records.features
    _require(keys.dtype == Key.dtype and keys.ndim == 1, "keys")
    _require(features.dtype == float and features.shape == (len(FEATURES), len(keys)), "shape")
    _require(_within(features, 0, LARGEST_FEATURE), "features")
    _require(_within(keys["label"], 0, len(checked_names(records.label_names)) - 1), "labels")
    _require(_within(keys["stage"], WHOLE, CLOSED), "stages")
    _require(np.isin(keys["ip_protocol"], (0, ICMP, TCP, UDP, ICMPV6)).all(), "protocols")
    for port, time in (("src_port", "ts"), ("dst_port", "completed")):
        _require(_within(keys[port], NONE, 0xFFFF), "ports")
        _require(_within(keys[time], -LATEST_TIME / 10, 2 * LATEST_TIME), "times")
    names = records.category_names
    _require(all(isinstance(n, str) and len(n) <= LONGEST_NAME for n in names.values()), "names")
    for feature, known in VOCABULARY.items():
        codes = features[ROW[feature]]
        _require(names.keys() >= set(codes[codes >= len(known)].tolist()), "categories")
    _require(_within(keys["unseen"], BOTH_SEEN, ORIGINATOR_UNSEEN), "directions")
    _require(_within(keys["login"], NO_LOGIN, LOGIN_SUCCEEDED), "logins")
    _require(_within(keys["application"], 0, len(APPLICATIONS) - 1), "applications")
    if records.metadata is not None:
        _require(records.metadata.num_rows == len(keys), "metadata")
        _require(set(records.metadata.schema.types) == {pa.string()}, "metadata")
    if records.dns is not None:
        _require(records.dns.schema == DNS_QUERIES, "DNS queries")
        _require(not any(column.null_count for column in records.dns.columns), "DNS queries")
        rows = records.dns["row"].to_numpy()
        _require(_within(np.diff(rows, prepend=0, append=len(keys)), 0, len(keys)), "DNS queries")
        _require(_within(records.dns["ts"].to_numpy(), -LATEST_TIME, 2 * LATEST_TIME), "times")
    if records.events is not None:
        rows = sound_events(records.events)["row"].to_numpy()
        _require(_within(np.diff(rows, prepend=0, append=len(keys)), 0, len(keys)), "events")
    return records


def sound_frames(frames: Frames) -> Frames:
    """Returns them, or raises `ValueError`."""
    data, index = frames.data, frames.index
    _require(data.dtype == np.uint8 and data.ndim == 1, "packets")
    _require(index.dtype == Frame.dtype and index.ndim == 1, "index")
    _require(_within(index["captured"], 0, LONGEST_FRAME), "lengths")
    _require(_within(index["start"], 0, len(data)), "offsets")
    _require(_within(index["start"] + index["captured"], 0, len(data)), "offsets")
    _require(_within(index["link_type"], 0, 0xFFFF), "link types")
    _require(_within(index["label"], 0, len(checked_names(frames.label_names)) - 1), "labels")
    return frames
