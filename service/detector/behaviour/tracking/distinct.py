"""Counts distinct values in a bitmap: Whang's linear counting."""

import math

import numpy as np

from flowgauge.feature_extractor.base.compiled import I64, inner
from flowgauge.feature_extractor.base.hashing import scramble

WORD_BITS = 64


@inner
def mark(bitmap: list[I64], high: int, low: int) -> bool:
    """Whether the value set a new bit. The hash has no secret key, since results depend on it."""
    mixed = scramble(np.uint64(low) + np.uint64(high) * np.uint64(0xC2B2AE3D27D4EB4F))
    position = scramble(np.uint64(mixed) << np.uint64(20)) % (WORD_BITS * len(bitmap))
    word, bit = position // WORD_BITS, 1 << position % WORD_BITS
    is_new = not bitmap[word] & bit
    bitmap[word] |= bit
    return is_new


def estimate(bits_set: int, words: int) -> int:
    """A full bitmap gives the most that it can tell."""
    size = WORD_BITS * words
    return round(-size * math.log(max(size - bits_set, 1) / size))
