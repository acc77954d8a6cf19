"""What the model sees: each feature as a small whole number.

Amounts go on a log scale, exact up to 127 and within 1.6% above. That makes distances between
records mean something, and lets a table look-up stand in for a search among thresholds.
"""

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

MISSING = 4095
CODES = MISSING + 1 + 32  # padded, or tables by feature and code would share one cache set
OCTAVE = 64
IS_CATEGORY = np.array([column.kind == "category" for column in INPUTS])
CATEGORY_DISTANCE = 6 * OCTAVE  # what a different category is worth, as is a rate from 0 to 1
_IS_RATE = np.array([column.kind == "rate" for column in INPUTS])
_EXACT_CATEGORIES = 1024


def encode(records: Records) -> Array:
    """One row a record."""
    inputs = np.empty((len(records), WIDTH), np.int16)
    _encode(records.keys, np.ascontiguousarray(records.features), inputs)
    return inputs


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
