"""What a set of verdicts makes of a model. The result depends on nothing else, so it is rebuilt
whenever the set changes, and withdrawing a verdict is exact.

An attack verdict teaches the model. A normal one only exempts the host that it is about, until
enough other hosts have had the same verdict.
"""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import Array, Floats, kernel
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.classifier import tuning
from flowgauge.service.detector.classifier.activities import number_of
from flowgauge.service.detector.classifier.exemptions import Exemption
from flowgauge.service.detector.classifier.head import Head
from flowgauge.service.detector.classifier.inputs import WIDTH, distance, encode
from flowgauge.service.detector.classifier.memory import (
    EXAMPLES_A_CLASS,
    LASTING_VERDICT,
    Example,
    Memory,
    new_examples,
)
from flowgauge.service.detector.classifier.model import Fit, Model
from flowgauge.service.detector.classifier.reach import is_near
from flowgauge.service.detector.classifier.refit import misses_known_attacks, new_trees
from flowgauge.service.detector.classifier.schedule import labels_between_refits

HOSTS_TO_WIDEN = 3  # with the same normal verdict, from when it holds for every host
EXAMPLES_A_VERDICT = 8  # they share the weight of one label
_AGREEMENT = tuning.REACHES[0][1]  # two normal verdicts are the same if one would reach the other
_RECORDS_A_SOURCE = 32
_LARGEST_GROUP = 8  # of sources that are each judged on their own; more are a crowd


def verdict_number(subject: str) -> int:
    """What a model knows a verdict by."""
    return LASTING_VERDICT + int.from_bytes(hashlib.sha256(subject.encode()).digest()[:7])


@dataclass(frozen=True, eq=False)
class Judged:
    """The records of one verdict."""

    number: int
    label: str
    records: Records
    inputs: Array
    exemptions: Array  # one for each record that has addresses
    is_general: bool  # it teaches the model, whatever other verdicts say

    @classmethod
    def of(cls, subject: str, label: str, records: Records, everywhere: bool = False) -> Self:
        """It is about the records' sources or, if a crowd called one host, about that host.

        One that is to hold `everywhere` is about its targets or, if they are many, about any host.
        """
        keys, inputs = records.keys, encode(records)
        sources, targets = (len(_by_host(keys, side)) for side in ("src", "dst"))
        is_crowd = sources > _LARGEST_GROUP and targets == 1
        side = "dst" if is_crowd or (everywhere and targets <= _LARGEST_GROUP) else "src"
        table = Exemption.zeros(len(keys))
        table["high"], table["low"] = keys[f"{side}_high"], keys[f"{side}_low"]
        table["is_target"], table["is_normal"] = side == "dst", label == NORMAL
        table["inputs"] = inputs
        has_address = (table["high"] != NO_ADDRESS) | (table["low"] != NO_ADDRESS)
        is_general = label != NORMAL or not has_address.any() or (everywhere and side == "src")
        return cls(verdict_number(subject), label, records, inputs, table[has_address], is_general)


Widened = list[tuple[Judged, Array]]  # verdicts, each with the rows of it that hold for every host


@dataclass(frozen=True)
class Taught:
    """A model, and what verdicts have added to it."""

    model: Model
    exemptions: Array
    lessons: Widened
    refit_was_refused: bool = False  # since the new trees would have missed known attacks
    verdicts: Sequence[Judged] = ()


def taught(model: Model, verdicts: Sequence[Judged], former: Taught | None = None) -> Taught:
    """`verdicts` are oldest first. `former` is of the same model, and may spare a refit."""
    if former and list(former.verdicts) == list(verdicts):
        return former
    table = _joined([verdict.exemptions for verdict in verdicts], Exemption.dtype)
    table = table[np.argsort(table["low"], kind="stable")]
    lessons = _lessons(verdicts)
    if former and _outline(former.lessons) == _outline(lessons):
        return replace(former, exemptions=table, verdicts=verdicts)
    if not lessons:
        return Taught(model, table, lessons, verdicts=verdicts)
    activities = list(model.info.activities)
    memory = _memory_with(model, lessons, activities)
    head, refit_was_refused = _fitted(model, memory, len(lessons))
    count = model.info.labels_learned + len(lessons)
    model = replace(
        model, fit=Fit.of(head), base=model.base or model.fit, before_verdicts=model.fit
    )
    model = model.with_info(activities=activities, labels_learned=count)
    return Taught(model, table, lessons, refit_was_refused, verdicts)


def without_verdicts(model: Model, numbers: Collection[int]) -> Model:
    """The model as it would be without what it holds of the verdicts with these numbers."""
    held = model.fit.examples["verdict"]
    dropped = np.isin(held, np.fromiter(numbers, np.int64))
    if not dropped.any():
        return model
    if not (fit := model.before_verdicts) or np.isin(fit.examples["verdict"], held[dropped]).any():
        head = Fit(model.fit.trees, model.fit.examples[~dropped], model.fit.inputs[~dropped]).head()
        head.rehearse_all(np.arange(len(head.memory)), np.random.default_rng(0))
        fit = Fit.of(head)
    count = max(model.info.labels_learned - len(np.unique(held[dropped])), 0)
    base = model.base if (fit.examples["arrival"] > 0).any() else None
    return replace(model, fit=fit, base=base, before_verdicts=None).with_info(labels_learned=count)


def evidence_of(records: Records) -> Records:
    """Those of an incident's records that a verdict keeps: a variety from each source."""
    inputs, groups = encode(records), _by_host(records.keys, "src")
    if len(groups) > _LARGEST_GROUP:
        groups = [np.arange(len(records))]
    chosen = [rows[diverse_rows(inputs[rows], _RECORDS_A_SOURCE)] for rows in groups]
    return records[np.sort(np.concatenate(chosen))] if chosen else records


def diverse_rows(inputs: Array, count: int) -> Array:
    """At most so many, each as unlike those before it as can be, in their own order."""
    gaps, chosen = np.full(len(inputs), np.inf), [len(inputs) // 2]
    while len(chosen) < min(count, len(inputs)):
        _shorten_gaps(inputs, inputs[chosen[-1]], gaps)
        gaps[chosen] = -1
        chosen.append(int(gaps.argmax()))
    return np.sort(chosen)


def _joined(tables: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    """As plain bytes, since NumPy would compare the fields of each table with those of the next."""
    return np.frombuffer(bytearray().join([table.tobytes() for table in tables]), dtype)


def _by_host(keys: Array, side: str) -> list[Array]:
    addresses = np.column_stack([keys[f"{side}_high"], keys[f"{side}_low"]])
    hosts, numbers = np.unique(addresses, axis=0, return_inverse=True)
    return [np.flatnonzero(numbers == number) for number in range(len(hosts))]


def _lessons(verdicts: Sequence[Judged]) -> Widened:
    narrow = [v for v in verdicts if not v.is_general]
    sizes = [len(verdict.inputs) for verdict in narrow]
    is_shared = np.zeros(sum(sizes), bool)
    # However many sources a verdict has, it is one opinion, and counts as one host.
    names = [(v.exemptions["high"][0], v.exemptions["low"][0]) for v in narrow]
    if len(set(names)) >= HOSTS_TO_WIDEN:
        hosts = np.repeat(np.unique(names, axis=0, return_inverse=True)[1].ravel(), sizes)
        inputs = np.concatenate([verdict.inputs for verdict in narrow])
        _find_shared(inputs, hosts, np.zeros(HOSTS_TO_WIDEN, np.int64), is_shared)
    shared = dict(zip(narrow, np.split(is_shared, np.cumsum(sizes)), strict=False))
    lessons = []
    for verdict in verdicts:
        rows = shared[verdict].nonzero()[0] if verdict in shared else np.arange(len(verdict.inputs))
        if len(rows) > EXAMPLES_A_VERDICT:
            rows = rows[np.linspace(0, len(rows) - 1, EXAMPLES_A_VERDICT).astype(int)]
        if len(rows):
            lessons.append((verdict, rows))
    return lessons


def _outline(lessons: Widened) -> list[tuple[Judged, list[int]]]:
    return [(verdict, rows.tolist()) for verdict, rows in lessons]


def _memory_with(model: Model, lessons: Widened, activities: list[str]) -> Memory:
    """If a class overflows, the model's least used labels go, and then the oldest verdicts."""
    tables, inputs = [model.fit.examples.astype(Example.dtype)], [model.fit.inputs]
    for arrival, (verdict, rows) in enumerate(lessons, _last_arrival(model) + 1):
        activity = number_of(verdict.label, activities)
        tables.append(new_examples(len(rows), verdict.label != NORMAL, activity, arrival))
        tables[-1]["verdict"] = verdict.number
        inputs.append(verdict.inputs[rows])
    examples = _joined(tables, Example.dtype)
    is_new = np.arange(len(examples)) >= len(model.fit.examples)
    by_worth = np.lexsort((examples["arrival"], np.abs(examples["pull"]), is_new))
    kept = examples["arrival"] == 0
    for target in (0, 1):
        is_of_class = (examples["arrival"] > 0) & (examples["target"] == target)
        kept[by_worth[is_of_class[by_worth]][-EXAMPLES_A_CLASS:]] = True
    return Memory(examples[kept], np.concatenate(inputs)[kept])


def _last_arrival(model: Model) -> int:
    return int(model.fit.examples["arrival"].max(initial=0))


def _fitted(model: Model, memory: Memory, lessons: int) -> tuple[Head, bool]:
    """A head for the memory, and whether new trees were refused.

    Trees are made from the labels that there were at the last step of the refit schedule, so
    that most verdicts leave them as they are.
    """
    present, used = _solved(model.fit.trees, memory), 0
    while used + (more := labels_between_refits(model.info.labels_learned + used)) <= lessons:
        used += more
    if not used:
        return present, False
    rows = memory.examples["arrival"] <= _last_arrival(model) + used
    earlier = Memory(memory.examples[rows], memory.inputs[rows])
    no_traffic, random = np.empty((0, WIDTH), np.int16), np.random.default_rng(used)
    trees = new_trees(model.fit.trees, earlier, earlier.label_rows(), no_traffic, random)
    candidate = _solved(trees, memory)
    if misses_known_attacks(candidate, present, (model.base or model.fit).head()):
        return present, True
    return candidate, False


def _solved(trees: Array, memory: Memory) -> Head:
    head = Head(trees, Memory(memory.examples, memory.inputs))
    head.rehearse_all(np.arange(len(memory)), np.random.default_rng(0))
    return head


@kernel
def _shorten_gaps(inputs: Array, chosen: Array, gaps: Floats) -> None:
    for row in range(len(inputs)):
        gaps[row] = min(gaps[row], distance(inputs[row], chosen))


@kernel
def _find_shared(inputs: Array, hosts: Array, agreeing: Array, is_shared: Array) -> None:
    """Marks the rows that have their like at as many hosts as `agreeing` can hold."""
    for row in range(len(inputs)):
        agreeing[0], count = hosts[row], 1
        for other in range(len(inputs)):
            is_new = True
            for known in agreeing[:count]:
                is_new &= known != hosts[other]
            if is_new and is_near(inputs[row], _AGREEMENT, inputs[other], 0):
                agreeing[count], count = hosts[other], count + 1
                if count == len(agreeing):
                    is_shared[row] = True
                    break
