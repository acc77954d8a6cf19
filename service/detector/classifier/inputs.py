"""What the model sees: each feature as a small whole number.

Amounts go on a log scale, exact up to 127 and within 1.6% above. That makes distances between
records mean something, and lets a table look-up stand in for a search among thresholds.
"""

from collections.abc import Sequence

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, Floats, hot, inner, kernel
from flowgauge.feature_extractor.base.prefetch import prefetch_later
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
_BLOCK = 1056  # records that are encoded together; 1024 would put each feature in one cache set


def encode(records: Records) -> Array:
    """The inputs of each record, one row a record."""
    inputs = np.empty((len(records), WIDTH), np.int16)
    codes = np.empty((len(FEATURES), _BLOCK), np.int16)
    _encode(records.keys, np.ascontiguousarray(records.features), codes, inputs)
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
def _encode_column(feature: int, values: Floats, codes: Array) -> None:
    """A loop for each kind, with no branch inside, so that it is SIMD."""
    if IS_CATEGORY[feature]:
        for row in range(len(values)):
            codes[row] = MISSING if np.isnan(values[row]) else _category(int(values[row]))
    elif _IS_RATE[feature]:
        for row in range(len(values)):
            rate = int(min(values[row], 1.0) * CATEGORY_DISTANCE + 0.5)
            codes[row] = MISSING if np.isnan(values[row]) else rate
    else:
        for row in range(len(values)):
            amount = _amount(np.floor(values[row]))
            codes[row] = MISSING if np.isnan(values[row]) else amount


@hot
def _write_rows(keys: Array, seconds_of: Floats, codes: Array, inputs: Array) -> None:
    for row in range(len(inputs)):
        prefetch_later(keys, row)
        seconds, port = seconds_of[row], keys[row].dst_port
        inputs[row, EXACT_DURATION] = MISSING if np.isnan(seconds) else _amount(20 * seconds) // 2
        inputs[row, PORT] = MISSING if port < 0 else _category(port)
        for feature in range(EXACT_DURATION):
            inputs[row, feature] = codes[feature, row]


@kernel
def _encode(keys: Array, features: Floats, codes: Array, inputs: Array) -> None:
    for block in range(0, len(keys), _BLOCK):
        end = min(block + _BLOCK, len(keys))
        for feature in range(len(features)):
            _encode_column(feature, features[feature, block:end], codes[feature])
        _write_rows(keys[block:end], features[DURATION, block:end], codes, inputs[block:end])


def for_fitting(inputs: Array) -> Array:
    """As LightGBM and scikit-learn take them."""
    return np.where(inputs == MISSING, np.float32(np.nan), inputs)
