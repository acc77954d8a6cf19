"""Counts distinct values in a bitmap: Whang's linear counting."""

import functools
import math

import numpy as np

from flowgauge.feature_extractor.base.compiled import I64, inner

WORD_BITS = 64


@inner
def _mixed(word: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64. It has no secret key, since results depend on it."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@inner
def add_distinct(bitmap: list[I64], high: int, low: int) -> bool:
    """Whether the value set a new bit."""
    hashed = _mixed(np.uint64(low) + _mixed(np.uint64(high) + np.uint64(1)))
    position = int(np.int64(hashed >> np.uint64(32))) % (WORD_BITS * len(bitmap))
    word, bit = position // WORD_BITS, 1 << position % WORD_BITS
    is_new = not bitmap[word] & bit
    bitmap[word] |= bit
    return is_new


@functools.cache
def estimate(bits_set: int, words: int) -> int:
    """A full bitmap gives the most that it can tell."""
    size = WORD_BITS * words
    return round(-size * math.log(max(size - bits_set, 1) / size))
