"""The loop over records."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import (
    F32,
    F64,
    I8,
    I16,
    I64,
    Array,
    Bytes,
    Flag,
    Floats,
    Struct,
    inner,
    kernel,
)
from flowgauge.feature_extractor.base.records import OPEN
from flowgauge.service.detector.classifier.activities import NORMAL_ACTIVITY, name_activity
from flowgauge.service.detector.classifier.asking import decide, luck, novelty
from flowgauge.service.detector.classifier.head import logit_of, sigmoid
from flowgauge.service.detector.classifier.inputs import WIDTH
from flowgauge.service.detector.classifier.leaves import TREES, find_leaves
from flowgauge.service.detector.classifier.reasons import REASONS, explain

SAMPLE_SIZE = 1024
_SAMPLE_SPAN = 16 * SAMPLE_SIZE  # records


class Score(Struct):
    probability: F64
    novelty: F32
    chance: F32  # of being drawn at random, if it was; else 0
    activity: I16
    reasons: Annotated[list[I8], REASONS]
    alert: Flag
    asked: Flag


class Scorer(Struct):
    threshold: F64
    records: I64  # finished ones
    explains: Flag
    leaves: Annotated[Bytes, TREES]
    sample: Annotated[Array, I16, SAMPLE_SIZE, WIDTH]  # of recent traffic


@inner
def _keep_a_sample(scorer: Scorer, inputs: Array) -> None:
    place = scorer.records
    if place >= SAMPLE_SIZE:
        place = int(luck(1, place) * min(place + 1, _SAMPLE_SPAN))
    if place < SAMPLE_SIZE:
        for feature in range(WIDTH):
            scorer.sample[place, feature] = inputs[feature]
    scorer.records += 1


@kernel
def score_rows(
    keys: Array,
    inputs: Array,
    scores: Array,
    until: int,
    delay: int,
    state: tuple[Array, ...],
    model: tuple[Array, Array, Floats, Array],
) -> int:
    """Score until so many records are finished, or a label asked for here is due `delay` later.

    Returns the number of rows scored.
    """
    scorer, asker, namer, explainer = state[0][0], state[1][0], state[2][0], state[3][0]
    index, trees, weights, forest = model
    for row in range(len(keys)):
        if scorer.records >= until:
            return row
        key, score, leaves = keys[row], scores[row], scorer.leaves[:]
        find_leaves(index[0], inputs[row], leaves)
        score.probability = sigmoid(logit_of(weights, leaves))
        score.alert = score.probability >= scorer.threshold
        score.activity = NORMAL_ACTIVITY
        if score.alert:
            score.activity = name_activity(namer, forest, inputs[row], leaves)
            if scorer.explains:
                explain(explainer, (trees, weights), leaves, inputs[row], score.reasons)
        if key.stage != OPEN:
            _keep_a_sample(scorer, inputs[row])
            score.novelty = novelty(asker, inputs[row])
            score.asked, score.chance = decide(
                asker, key.id, key.completed, leaves, score.probability, score.novelty
            )
            if score.asked:
                until = min(until, scorer.records + delay)
    return len(keys)
