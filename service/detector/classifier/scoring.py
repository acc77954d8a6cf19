"""The loop over records."""

from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import (
    F32,
    F64,
    I8,
    I16,
    I64,
    NONE,
    Array,
    Bytes,
    Flag,
    Floats,
    Struct,
    hot,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.prefetch import ROWS_AHEAD, prefetch_later, prefetch_row
from flowgauge.feature_extractor.base.records import OPEN, Key
from flowgauge.service.detector.classifier.activities import NORMAL_ACTIVITY, name_activity
from flowgauge.service.detector.classifier.asking import decide, novelty, random_draw
from flowgauge.service.detector.classifier.exemptions import DISCOUNT, is_exempt
from flowgauge.service.detector.classifier.head import logit_of, sigmoid
from flowgauge.service.detector.classifier.inputs import WIDTH
from flowgauge.service.detector.classifier.leaves import TREES, LeafSearch, find_leaves
from flowgauge.service.detector.classifier.reach import Base, Reaches, limited
from flowgauge.service.detector.classifier.reasons import REASONS

SAMPLE_SIZE = 1024
_SAMPLE_SPAN = 16 * SAMPLE_SIZE  # records
_CACHE_BITS = 10
_HASH_FACTORS = (np.arange(1, WIDTH + 1) ** 5 * 0x9E3779B1 >> 7 | 1).astype(np.int32)

# The head's index and weights, the naming forest, the exemptions, and the base.
Tables = tuple[Array, Floats, Array, Array, Base]


class Score(Struct):
    """What the classifier says about one record."""

    probability: F64
    novelty: F32
    chance: F32  # of being drawn at random, if it was; else 0
    activity: I16
    reasons: Annotated[list[I8], REASONS]
    alert: Flag
    asked: Flag


class Cached(Struct):
    """What the trees say of one row of inputs. Most rows of a flood or scan are repeats."""

    generation: I64
    probability: F64
    disagreement: F64  # how far from it the head alone would be
    activity: I16  # NONE until an alert needs it
    inputs: Annotated[list[I16], WIDTH]
    leaves: Annotated[Bytes, TREES]


class Scorer(Struct):
    """The loop's state."""

    search: LeafSearch  # first, so that its masks start on a cache line
    threshold: F64
    records: I64  # finished ones
    generation: I64  # grows whenever the weights change, which empties the cache
    has_labels: Flag  # or else the head is the base
    is_given: Flag  # the scores come with another classifier's probabilities
    reaches: Reaches
    sample: Annotated[Array, I16, SAMPLE_SIZE, WIDTH]  # of recent traffic
    cache: Annotated[list[Cached], 1 << _CACHE_BITS]


@inner
def _keep_a_sample(scorer: Scorer, inputs: Array) -> None:
    place = scorer.records
    if place >= SAMPLE_SIZE:
        place = int(random_draw(1, place) * min(place + 1, _SAMPLE_SPAN))
    if place < SAMPLE_SIZE:
        for feature in range(WIDTH):
            scorer.sample[place, feature] = inputs[feature]
    scorer.records += 1


@hot
def _cache_slot(inputs: Array) -> int:
    total = np.int32(0)
    for feature in range(WIDTH):
        total = np.int32(total + inputs[feature] * _HASH_FACTORS[feature])
    return int(np.uint32(total) >> np.uint32(32 - _CACHE_BITS))


@hot
def _replace_inputs(cached: Cached, inputs: Array) -> bool:
    """Returns whether they were others."""
    changes = np.int16(0)
    for feature in range(WIDTH):
        changes = np.int16(changes | cached.inputs[feature] ^ inputs[feature])
        cached.inputs[feature] = inputs[feature]
    return bool(changes)


@hot
def _look_up(scorer: Scorer, tables: Tables, inputs: Array) -> Cached:
    index, weights, _, _, base = tables
    cached = scorer.cache[_cache_slot(inputs)]
    if _replace_inputs(cached, inputs) or cached.generation != scorer.generation:
        find_leaves(index[0], scorer.search, inputs, cached.leaves[:])
        logit = logit_of(weights, cached.leaves[:])
        cached.probability, cached.disagreement = sigmoid(logit), 0
        if scorer.has_labels:
            probability = sigmoid(limited(scorer.reaches, base, inputs, logit))
            cached.probability, cached.disagreement = (
                probability,
                abs(probability - cached.probability),
            )
        cached.generation, cached.activity = scorer.generation, NONE
    return cached


@hot
def _after_exemptions(exemptions: Array, key: Key, inputs: Array, probability: float) -> float:
    if len(exemptions) and is_exempt(exemptions, key, inputs):
        return probability * DISCOUNT
    return probability


@kernel
def score_rows(
    keys: Array,
    inputs: Array,
    scores: Array,
    until: int,
    delay: int,
    state: tuple[Array, Array, Array],
    tables: Tables,
) -> int:
    """Score until so many records are finished, or a label asked for here is due `delay` later.

    Returns the number of rows scored.
    """
    scorer, asker, namer = state[0][0], state[1][0], state[2][0]
    _, _, forest, exemptions, _ = tables
    for row in range(len(keys)):
        if scorer.records >= until:
            return row
        prefetch_later(keys, row)
        prefetch_row(inputs, row + ROWS_AHEAD)
        key, score, cached = keys[row], scores[row], _look_up(scorer, tables, inputs[row])
        probability = score.probability if scorer.is_given else cached.probability
        score.probability = _after_exemptions(exemptions, key, inputs[row], probability)
        score.alert, score.activity = score.probability >= scorer.threshold, NORMAL_ACTIVITY
        if score.alert:
            if cached.activity == NONE:
                cached.activity = name_activity(namer, forest, inputs[row], cached.leaves[:])
            score.activity = cached.activity
        if key.stage != OPEN:
            _keep_a_sample(scorer, inputs[row])
            score.novelty = novelty(asker, inputs[row])
            score.asked, score.chance = decide(
                asker,
                key,
                inputs[row],
                cached.leaves[:],
                score.probability,
                cached.disagreement,
                score.novelty,
            )
            if score.asked:
                until = min(until, scorer.records + delay)
    return len(keys)


@kernel
def find_probabilities(
    keys: Array, inputs: Array, found: Floats, state: Array, tables: Tables
) -> None:
    """As `score_rows` would give them, with no effect on what is sampled or asked."""
    scorer: Scorer = state[0]
    for row in range(len(keys)):
        if not scorer.is_given:
            found[row] = _look_up(scorer, tables, inputs[row]).probability
        found[row] = _after_exemptions(tables[3], keys[row], inputs[row], found[row])
