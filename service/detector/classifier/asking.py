"""Chooses, record by record, which to ask an analyst about.

The budget fills a token bucket. The fuller it is, the less interesting a record need be, so
quiet hours save up for whatever comes next. A new kind of alert always gets a token if there is
one, since only a label near it can end a false alarm. A share is drawn at random besides, with a
known chance, from which error rates can be estimated without bias.
"""

import math
from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.compiled import F32, F64, I16, I64, Array, Struct, hot, inner
from flowgauge.feature_extractor.base.hashing import scramble
from flowgauge.feature_extractor.base.records import Key
from flowgauge.service.detector.classifier import tuning
from flowgauge.service.detector.classifier.inputs import CODES, IS_CATEGORY, WIDTH, distance
from flowgauge.service.detector.classifier.leaves import PARTITIONS, TREES
from flowgauge.service.detector.classifier.trees import NODES
from flowgauge.service.state.budget import Budget

_ADVANCE_RECORDS, _ADVANCE_SECONDS = 500, 6 * 3600  # their budget is there from the start
_DAY_S = 86400
_COMMON = 32  # times seen, from when a value adds nothing to novelty
_MOST_TOKENS = 24  # questions
_HIGHEST_BAR, _LOWEST_BAR = 3.0, 0.003  # of interest; each question saved divides it by e
_REMEMBERED_ALERTS = 64
_SAME_KIND = tuning.REACHES[0][1]  # of alert: a normal label on the one would reach the other
_FORGETTING_INTERVAL = 100_000  # records, after which what was seen counts half
_FIRST_PARTITION, _PARTITION_COUNT = PARTITIONS.start, PARTITIONS.stop - PARTITIONS.start
_COARSENESS = np.where(IS_CATEGORY, 0, 6)  # amounts are alike within a doubling


class Asker(Struct):
    """The budget, and what has been seen and asked."""

    share: F64
    per_second: F64
    seed: I64
    tokens: F64  # a question takes one
    owed: F64  # of the advance
    time_s: F64
    mean_gap_s: F64  # between records
    records: I64
    alerts_asked: I64
    alerts: Annotated[Array, I16, _REMEMBERED_ALERTS, WIDTH]  # the inputs of the latest; a ring
    unasked: Annotated[Array, F32, TREES, NODES]  # 1 in a leaf never asked about, then falling
    awaited: Annotated[Array, F32, TREES, NODES]  # 1 in a leaf whose last question is unanswered
    seen: Annotated[Array, F32, WIDTH, CODES]


def new_asker(budget: Budget, seed: int) -> Array:
    """One `Asker`, whose bucket holds the advance."""
    state = Asker.zeros(1)
    asker = Asker.within(state)
    asker.share, asker.per_second, asker.seed = budget.share, budget.per_day / _DAY_S, seed
    asker.tokens = asker.owed = asker.share * _ADVANCE_RECORDS + asker.per_second * _ADVANCE_SECONDS
    asker.time_s = math.nan
    return state


def recount(state: Array, answered: Array, awaited: Array) -> None:
    """For new trees, given the leaves of all that has been asked about."""
    places = np.concatenate([answered, awaited]) + np.arange(TREES) * NODES
    counts = np.bincount(places.ravel(), minlength=TREES * NODES).reshape(TREES, NODES)
    state["unasked"], state["awaited"] = 1 / (1 + counts) ** 2, 0
    state["awaited"][0, np.arange(TREES), awaited] = 1


def note_answer(state: Array, leaves: Array) -> None:
    """Records with these leaves are no longer copies of an open question."""
    state["awaited"][0, np.arange(TREES), leaves] = 0


@inner
def random_draw(seed: int, number: int) -> float:
    """Uniform in [0, 1), and the same whenever this number meets this seed."""
    mixed = np.uint64(number + 1) * np.uint64(0xD6E8FEB86659FD93) + np.uint64(seed * 0x632BE5AB)
    return scramble(mixed * np.uint64(scramble(mixed) | 1)) / 2**32


@hot
def novelty(asker: Asker, inputs: Array) -> float:
    """From 0 to 1: how many of this record's values have hardly been seen. Needs no labels."""
    rare = np.float32(0)
    for feature in range(WIDTH):
        band = np.uint16(inputs[feature] >> _COARSENESS[feature])
        times = asker.seen[feature, band] = asker.seen[feature, band] + np.float32(1)
        if times < _COMMON:
            rare += np.float32(1) / (times * times)
    return float(rare / (rare + 3.0))


@hot
def _mean_over_partitions(by_leaf: Array, leaves: Array) -> float:
    a = b = c = d = np.float32(0)  # four sums, so that each addition need not wait for the last
    for tree in range(_FIRST_PARTITION, _FIRST_PARTITION + _PARTITION_COUNT, 4):
        a += by_leaf[tree, leaves[tree]]
        b += by_leaf[tree + 1, leaves[tree + 1]]
        c += by_leaf[tree + 2, leaves[tree + 2]]
        d += by_leaf[tree + 3, leaves[tree + 3]]
    return float(((a + b) + (c + d)) / _PARTITION_COUNT)


@hot
def _is_new_kind_of_alert(asker: Asker, inputs: Array) -> bool:
    for age in range(1, min(asker.alerts_asked, _REMEMBERED_ALERTS) + 1):
        asked = asker.alerts[(asker.alerts_asked - age) % _REMEMBERED_ALERTS]
        if distance(asked, inputs) <= _SAME_KIND:
            return False
    return True


@inner
def _interest(
    asker: Asker, leaves: Array, probability: float, disagreement: float, novel: float
) -> float:
    """Doubt, a kind not asked about, a high score and novelty all count. Copies do not."""
    fresh = _mean_over_partitions(asker.unasked, leaves)
    answered = 1 - _mean_over_partitions(asker.awaited, leaves)
    doubt = 4 * probability * (1 - probability) * (answered + 7 * fresh) / 8
    # Where no label reaches, the head and the base may disagree, and only a label can settle it.
    return max(doubt, disagreement * answered) + 0.5 * fresh * (1 + probability / 2) + 0.2 * novel


@inner
def _earn(asker: Asker, time: float) -> float:
    """Pay one record's budget into the bucket, and return it."""
    # A stray timestamp must neither pay out years at once nor stop the clock until its date.
    gap = min(time - asker.time_s, _DAY_S) if time > asker.time_s else 0.0
    if not asker.time_s - _DAY_S < time < asker.time_s:
        asker.time_s = time
    asker.mean_gap_s += (gap - asker.mean_gap_s) / 64
    income = asker.share + asker.per_second * asker.mean_gap_s
    repaid = min(income, asker.owed)
    asker.owed -= repaid
    asker.tokens = min(asker.tokens + income - repaid, _MOST_TOKENS)
    return income


@inner
def _forget_by_half(asker: Asker) -> None:
    for feature in range(WIDTH):
        for band in range(CODES):
            asker.seen[feature, band] = np.floor(asker.seen[feature, band] / 2)


@inner
def _note_question(asker: Asker, inputs: Array, leaves: Array, is_alert: bool) -> None:
    asker.tokens -= 1
    for tree in range(_FIRST_PARTITION, _FIRST_PARTITION + _PARTITION_COUNT):
        asked_and_one = 1 / math.sqrt(asker.unasked[tree, leaves[tree]])
        asker.unasked[tree, leaves[tree]] = 1 / (asked_and_one + 1) ** 2
        asker.awaited[tree, leaves[tree]] = 1
    if is_alert:
        for feature in range(WIDTH):
            asker.alerts[asker.alerts_asked % _REMEMBERED_ALERTS, feature] = inputs[feature]
        asker.alerts_asked += 1


@inner
def decide(
    asker: Asker,
    key: Key,
    inputs: Array,
    leaves: Array,
    probability: float,
    disagreement: float,
    novel: float,
) -> tuple[bool, float]:
    """Whether to ask and, if the record was drawn at random, what its chance was."""
    asker.records += 1
    if asker.records % _FORGETTING_INTERVAL == 0:
        _forget_by_half(asker)
    income = _earn(asker, key.completed)
    chance = min(income * max(tuning.RANDOM_SHARE, asker.share), 1.0)
    drawn = random_draw(asker.seed, key.id) < chance
    is_alert = probability >= 0.5  # not the threshold, which must have no say in what is learned
    if not drawn:
        if asker.tokens < 1:
            return False, 0.0
        bar = max(_HIGHEST_BAR * math.exp(-asker.tokens), _LOWEST_BAR)
        is_dull = _interest(asker, leaves, probability, disagreement, novel) < bar
        if is_dull and not (is_alert and _is_new_kind_of_alert(asker, inputs)):
            return False, 0.0
    _note_question(asker, inputs, leaves, is_alert)
    return True, chance if drawn else 0.0
