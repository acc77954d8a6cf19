"""What a set of verdicts makes of a model. The result depends on nothing else, so it is rebuilt
whenever the set changes, and withdrawing a verdict is exact.

An attack verdict teaches the model. A normal one only exempts the host that it is about, until
enough other hosts have had the same verdict.
"""

import functools
import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS
from flowgauge.feature_extractor.base.compiled import Array, Floats, kernel
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.detector.classifier.activities import number_of
from flowgauge.service.detector.classifier.agreement import Opinion, Shared, shared_rows
from flowgauge.service.detector.classifier.exemptions import Exemption
from flowgauge.service.detector.classifier.head import Head
from flowgauge.service.detector.classifier.inputs import WIDTH, distance, encode
from flowgauge.service.detector.classifier.memory import (
    EXAMPLES_A_CLASS,
    LASTING_VERDICT,
    Example,
    Memory,
)
from flowgauge.service.detector.classifier.model import Fit, Model
from flowgauge.service.detector.classifier.refit import misses_known_attacks, new_trees
from flowgauge.service.detector.classifier.schedule import labels_between_refits

EXAMPLES_A_VERDICT = 8  # they share the weight of one label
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

    @functools.cached_property
    def opinion(self) -> Opinion:
        """However many sources a verdict has, it counts as one host's."""
        first = self.exemptions[0]
        return Opinion((int(first["high"]), int(first["low"])), self.inputs)


Widened = list[tuple[Judged, Array]]  # verdicts, each with the rows of it that hold for every host


class _Refit(NamedTuple):
    trees: Array
    made_from: tuple[int, bytes, bytes]  # how many verdicts, and their examples and inputs


@dataclass(frozen=True)
class Taught:
    """A model, and what verdicts have added to it."""

    model: Model
    exemptions: Array
    lessons: Widened
    refit_was_refused: bool = False  # since the new trees would have missed known attacks
    verdicts: Sequence[Judged] = ()
    # These two spare the next verdict some work.
    shared: Shared = field(default_factory=dict)
    refit: _Refit | None = None


def taught(model: Model, verdicts: Sequence[Judged], former: Taught | None = None) -> Taught:
    """`verdicts` are oldest first. `former` is of the same model, and may spare a refit."""
    if former and list(former.verdicts) == list(verdicts):
        return former
    table = _joined([verdict.exemptions for verdict in verdicts], Exemption.dtype)
    table = table[np.argsort(table["low"], kind="stable")]
    opinions = [verdict.opinion for verdict in verdicts if not verdict.is_general]
    shared = shared_rows(opinions, former.shared if former else {})
    lessons = _lessons(verdicts, shared)
    if former and _are_the_same(former.lessons, lessons):
        return replace(former, exemptions=table, verdicts=verdicts, shared=shared)
    if not lessons:
        return Taught(model, table, lessons, verdicts=verdicts, shared=shared)
    activities = list(model.info.activities)
    memory = _memory_with(model, lessons, activities)
    refit = _refitted(model, memory, len(lessons), former.refit if former else None)
    head, refit_was_refused = _fitted(model, memory, refit)
    count = model.info.labels_learned + len(lessons)
    model = replace(
        model, fit=Fit.of(head), base=model.base or model.fit, before_verdicts=model.fit
    )
    model = model.with_info(activities=activities, labels_learned=count)
    return Taught(model, table, lessons, refit_was_refused, verdicts, shared, refit)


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


def _lessons(verdicts: Sequence[Judged], shared: Shared) -> Widened:
    lessons = []
    for verdict in verdicts:
        if verdict.is_general:
            rows = np.arange(len(verdict.inputs))
        else:
            (rows,) = shared[verdict.opinion].nonzero()
        if len(rows) > EXAMPLES_A_VERDICT:
            rows = rows[_evenly_spread(len(rows))]
        if len(rows):
            lessons.append((verdict, rows))
    return lessons


@functools.cache
def _evenly_spread(count: int) -> Array:
    return np.linspace(0, count - 1, EXAMPLES_A_VERDICT).astype(int)


def _are_the_same(some: Widened, others: Widened) -> bool:
    return len(some) == len(others) and all(
        verdict is other and rows.tolist() == other_rows.tolist()
        for (verdict, rows), (other, other_rows) in zip(some, others, strict=True)
    )


def _memory_with(model: Model, lessons: Widened, activities: list[str]) -> Memory:
    """If a class overflows, the model's least used labels go, and then the oldest verdicts."""
    sizes = np.array([len(rows) for _, rows in lessons])
    labels = Example.zeros(len(lessons))
    labels["verdict"] = [verdict.number for verdict, _ in lessons]
    labels["target"] = [verdict.label != NORMAL for verdict, _ in lessons]
    labels["activity"] = [number_of(verdict.label, activities) for verdict, _ in lessons]
    labels["arrival"] = _last_arrival(model) + 1 + np.arange(len(lessons))
    labels["weight"] = 1 / sizes
    tables = model.fit.examples.astype(Example.dtype), labels.repeat(sizes)
    examples = _joined(tables, Example.dtype)
    inputs = [model.fit.inputs, *(verdict.inputs[rows] for verdict, rows in lessons)]
    is_new = np.arange(len(examples)) >= len(model.fit.examples)
    by_worth = np.lexsort((examples["arrival"], np.abs(examples["pull"]), is_new))
    kept = examples["arrival"] == 0
    for target in (0, 1):
        is_of_class = (examples["arrival"] > 0) & (examples["target"] == target)
        kept[by_worth[is_of_class[by_worth]][-EXAMPLES_A_CLASS:]] = True
    return Memory(examples[kept], np.concatenate(inputs)[kept])


def _last_arrival(model: Model) -> int:
    return int(model.fit.examples["arrival"].max(initial=0))


def _refitted(model: Model, memory: Memory, lessons: int, former: _Refit | None) -> _Refit | None:
    """Trees are made from the labels that there were at the last step of the refit schedule, so
    that most verdicts leave them as they are."""
    used = 0
    while used + (more := labels_between_refits(model.info.labels_learned + used)) <= lessons:
        used += more
    if not used:
        return None
    rows = memory.examples["arrival"] <= _last_arrival(model) + used
    earlier = Memory(memory.examples[rows], memory.inputs[rows])
    made_from = used, earlier.examples.tobytes(), earlier.inputs.tobytes()
    if former and former.made_from == made_from:
        return former
    no_traffic, random = np.empty((0, WIDTH), np.int16), np.random.default_rng(used)
    trees = new_trees(model.fit.trees, earlier, earlier.label_rows(), no_traffic, random)
    return _Refit(trees, made_from)


def _fitted(model: Model, memory: Memory, refit: _Refit | None) -> tuple[Head, bool]:
    """A head for the memory, and whether the new trees were refused."""
    present = functools.cache(lambda: _solved(model.fit.trees, memory))
    if not refit:
        return present(), False
    candidate = _solved(refit.trees, memory)
    if misses_known_attacks(candidate, present, (model.base or model.fit).shared_head):
        return present(), True
    return candidate, False


def _solved(trees: Array, memory: Memory) -> Head:
    head = Head(trees, Memory(memory.examples, memory.inputs))
    head.rehearse_all(np.arange(len(memory)), np.random.default_rng(0))
    return head


@kernel
def _shorten_gaps(inputs: Array, chosen: Array, gaps: Floats) -> None:
    for row in range(len(inputs)):
        gaps[row] = min(gaps[row], distance(inputs[row], chosen))
