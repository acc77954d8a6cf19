"""Keyed hashing, so that whoever chooses the addresses cannot choose the buckets.

No output depends on a bucket, so a secret key costs no repeatability.
"""

import secrets

import numpy as np

from flowgauge.feature_extractor.base.compiled import I64, Array, inner

KEY_WORDS = 10


def rekey(key: list[I64]) -> None:
    """Fill a key with secret random words."""
    key[:] = [secrets.randbits(64) - 2**63 for _ in range(KEY_WORDS)]


@inner
def keyed(key: list[I64], position: int, word: int) -> np.uint64:
    """One word's term of a pair-multiply-shift hash, which is universal."""
    low = np.uint64(word & 0xFFFFFFFF) + np.uint64(key[2 * position])
    high = np.uint64((word >> 32) & 0xFFFFFFFF) + np.uint64(key[2 * position + 1])
    return low * high


@inner
def scramble(value: np.uint64) -> int:
    """32 well-mixed bits."""
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64(value >> np.uint64(32)))


def hash_of_columns(*columns: Array) -> Array:
    """A 64-bit hash of each row. It has no key, for what must be the same in every run."""
    value = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        value = (value + column.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(32)
    return value
