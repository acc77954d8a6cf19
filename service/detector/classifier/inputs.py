"""What the model sees: each feature as a small whole number.

Amounts go on a log scale, exact up to 127 and within 1.6% above. That makes distances between
records mean something, and lets a table look-up stand in for a search among thresholds.
"""

from collections.abc import Sequence

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Floats, hot, inner, kernel
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DURATION, FEATURES, Column

# Trained models leave these two out: KDD has neither, and a port means little elsewhere.
LOCAL_INPUTS = (
    Column("duration", "seconds", FEATURES[DURATION].meaning),
    Column("dst_port", "category", "responder port"),
)
INPUTS = FEATURES + LOCAL_INPUTS
WIDTH = len(INPUTS)
EXACT_DURATION, PORT = range(len(FEATURES), WIDTH)
# Whatever stores inputs stores these with them.
INPUT_NAMES = [*(column.name for column in FEATURES), "exact_duration", "dst_port"]

MISSING = 4095
CODES = MISSING + 1 + 32  # padded, or tables by feature and code would share one cache set
OCTAVE = 64
IS_CATEGORY = np.array([column.kind == "category" for column in INPUTS])
CATEGORY_DISTANCE = 6 * OCTAVE  # what a different category is worth, as is a rate from 0 to 1
_IS_RATE = np.array([column.kind == "rate" for column in INPUTS])
_EXACT_CATEGORIES = 1024


def encode(records: Records) -> Array:
    """The inputs of each record, one row a record."""
    inputs = np.empty((len(records), WIDTH), np.int16)
    _encode(records.keys, np.ascontiguousarray(records.features), inputs)
    return inputs


def aligned(stored: Array, names: Sequence[str], absent: int = MISSING) -> Array:
    """Stored inputs, whose last axis has these names, as today's. An absent one is missing."""
    if stored.shape[-1] != len(names):
        raise ValueError("the inputs do not match their names")
    inputs = np.full((*stored.shape[:-1], WIDTH), absent, stored.dtype)
    for column, name in enumerate(names):
        if name in INPUT_NAMES:
            inputs[..., INPUT_NAMES.index(name)] = stored[..., column]
    return inputs


@hot
def distance(first: Array, second: Array) -> float:
    """How unlike two records are. Each input that both have adds at most 1."""
    total = np.int32(0)
    for feature in range(WIDTH):  # without branches, so that it is SIMD
        a, b = first[feature], second[feature]
        gap = np.int32(min(abs(a - b), CATEGORY_DISTANCE))
        gap = np.int32((gap != 0) * CATEGORY_DISTANCE) if IS_CATEGORY[feature] else gap
        total = np.int32(total + gap * ((a != MISSING) & (b != MISSING)))
    return float(total / CATEGORY_DISTANCE)


@inner
def _amount(value: float) -> int:
    # A float's exponent and first six bits of mantissa are its logarithm, nearly.
    return min(int(np.float64(value + 1).view(np.int64) >> 46) - 1023 * OCTAVE, MISSING - 1)


@inner
def _category(code: int) -> int:
    shared = MISSING - _EXACT_CATEGORIES
    return code if code < _EXACT_CATEGORIES else _EXACT_CATEGORIES + code % shared


@hot
def _code(feature: int, value: float) -> int:
    if np.isnan(value):
        return MISSING
    if IS_CATEGORY[feature]:
        return _category(int(value))
    if _IS_RATE[feature]:
        return int(min(value, 1.0) * CATEGORY_DISTANCE + 0.5)
    return _amount(np.floor(value))


@hot
def _encode_column(feature: int, values: Floats, inputs: Array) -> None:
    for row in range(len(values)):
        inputs[row, feature] = _code(feature, values[row])


@kernel
def _encode(keys: Array, features: Floats, inputs: Array) -> None:
    for block in range(0, len(keys), 256):  # so that the rows being written stay in the cache
        end = min(block + 256, len(keys))
        for feature in range(len(features)):
            _encode_column(feature, features[feature, block:end], inputs[block:end])
        for row in range(block, end):
            seconds, port = features[DURATION, row], keys[row].dst_port
            inputs[row, EXACT_DURATION] = (
                MISSING if np.isnan(seconds) else _amount(20 * seconds) // 2
            )
            inputs[row, PORT] = MISSING if port < 0 else _category(port)


def for_fitting(inputs: Array) -> Array:
    """As LightGBM and scikit-learn take them."""
    return np.where(inputs == MISSING, np.float32(np.nan), inputs)
