"""Which records of normal verdicts have their like at enough hosts to hold for every host."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, kernel
from flowgauge.service.detector.classifier import tuning
from flowgauge.service.detector.classifier.inputs import WIDTH
from flowgauge.service.detector.classifier.reach import is_near

HOSTS_TO_WIDEN = 3  # with the same normal verdict, from when it holds for every host
_AGREEMENT = tuning.REACHES[0][1]  # two normal verdicts are the same if one would reach the other


@dataclass(frozen=True, eq=False)
class Opinion:
    """That these records are normal for this host."""

    host: tuple[int, int]
    inputs: Array


Shared = Mapping[Opinion, Array]  # for each of its records, whether enough hosts agree


def shared_rows(opinions: Sequence[Opinion], former: Shared) -> Shared:
    """`former` is any earlier answer. Only records like those that came or went are tried again."""
    sizes, inputs = [len(one.inputs) for one in opinions], _inputs_of(opinions)
    is_new = np.array([one not in former for one in opinions], bool).repeat(sizes)
    is_shared = np.zeros(len(inputs), bool)
    if kept := [former[one] for one in opinions if one in former]:
        is_shared[~is_new] = np.concatenate(kept)

    is_in_doubt, gone = is_new.copy(), _inputs_of(former.keys() - opinions)
    _mark_near(inputs, np.flatnonzero(~is_shared & ~is_new), inputs[is_new], is_in_doubt)
    _mark_near(inputs, np.flatnonzero(is_shared), gone, is_in_doubt)

    numbers: dict[tuple[int, int], int] = {}
    hosts = np.array([numbers.setdefault(one.host, len(numbers)) for one in opinions], np.int64)
    agreeing = np.zeros(HOSTS_TO_WIDEN, np.int64)
    _find_shared(inputs, hosts.repeat(sizes), np.flatnonzero(is_in_doubt), agreeing, is_shared)
    spans = pairwise(np.cumsum([0, *sizes]).tolist())
    return {one: is_shared[start:end] for one, (start, end) in zip(opinions, spans, strict=True)}


def _inputs_of(opinions: Iterable[Opinion]) -> Array:
    return np.concatenate([np.empty((0, WIDTH), np.int16), *(one.inputs for one in opinions)])


@kernel
def _mark_near(inputs: Array, rows: Array, others: Array, marks: Array) -> None:
    """Marks those of the rows that have their like among the others."""
    for row in rows:
        for other in range(len(others)):
            if is_near(inputs[row], _AGREEMENT, others[other], 0):
                marks[row] = True
                break


@kernel
def _find_shared(
    inputs: Array, hosts: Array, rows: Array, agreeing: Array, is_shared: Array
) -> None:
    """Notes whether each of the rows has its like at as many hosts as `agreeing` can hold."""
    for row in rows:
        agreeing[0], count = hosts[row], 1
        for other in range(len(inputs)):
            is_new = True
            for known in agreeing[:count]:
                is_new &= known != hosts[other]
            if is_new and is_near(inputs[row], _AGREEMENT, inputs[other], 0):
                agreeing[count], count = hosts[other], count + 1
                if count == len(agreeing):
                    break
        is_shared[row] = count == len(agreeing)
