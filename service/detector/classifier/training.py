"""A first model, from labelled records."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pydantic

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import OPEN, Records
from flowgauge.service.detector.classifier import tuning
from flowgauge.service.detector.classifier.activities import (
    FIRST_ACTIVITIES,
    MAX_ACTIVITIES,
    UNNAMED_ATTACK,
    fit_forest,
)
from flowgauge.service.detector.classifier.boosting import boost
from flowgauge.service.detector.classifier.head import Head
from flowgauge.service.detector.classifier.inputs import EXACT_DURATION, MISSING, encode
from flowgauge.service.detector.classifier.leaves import PARTITIONS, TRAINED, TREES
from flowgauge.service.detector.classifier.memory import NO_VERDICT, Example, Memory
from flowgauge.service.detector.classifier.model import Fit, Model, ModelInfo, TrainingSource
from flowgauge.service.detector.classifier.partitions import partition
from flowgauge.service.detector.classifier.prototypes import find_prototypes, strangeness
from flowgauge.service.detector.classifier.trees import MAX_LEAVES, stumps

RECORDS_A_LABEL = 500_000  # of one source; more are sampled
_NAMED_RECORDS = 20_000  # of each attack, for the forest


def _rows(columns: Iterable[schema.Column]) -> list[int]:
    return [schema.ROW[column.name] for column in columns]


# What inputs lack, and how often to hide it from the trees so that they learn to do without.
_MASKS = [
    (0.3, [*_rows(schema.CONTENT), schema.WRONG_FRAGMENT, schema.URGENT]),  # flow logs
    (0.1, _rows(schema.MINUTE + schema.PACKETS)),  # tables
    (0.1, _rows(column for column in schema.WINDOW if "rerror" in column.name)),  # Kyoto, BNaT
]
_STRAY_MASK = 0.015


class Recipe(pydantic.BaseModel, frozen=True):
    """The settings of training that an evaluation may vary."""

    learning_rate: float = pydantic.Field(default=0.15, gt=0, le=1)
    leaves: int = pydantic.Field(default=MAX_LEAVES, ge=2, le=MAX_LEAVES)
    trust: float = pydantic.Field(default=tuning.TRUST, gt=0, le=1)


USUAL_RECIPE = Recipe()


@dataclass(frozen=True)
class Lesson:
    """The labelled records of one source."""

    source: TrainingSource
    inputs: Array
    labels: Array
    weights: Array

    @classmethod
    def of(cls, name: str, batches: Iterable[Records]) -> "Lesson":
        """Open connections count too, since they will be scored."""
        random = np.random.default_rng(0)
        kept: dict[str, tuple[Array, Array]] = {}
        counts: dict[str, int] = {}
        source = TrainingSource(name=name, records=0, attacks=0)
        for records in batches:
            inputs, finished = encode(records), records.keys["stage"] != OPEN
            source.records += int((finished & records.is_labelled).sum())
            source.attacks += int((finished & records.is_attack).sum())
            for code in np.unique(records.keys["label"][records.is_labelled]):
                label, new = records.label_names[code], inputs[records.keys["label"] == code]
                old, draws = kept.get(label, (new[:0], np.empty(0)))
                draws = np.append(draws, random.random(len(new)))
                sampled = np.sort(np.argsort(draws)[:RECORDS_A_LABEL])
                kept[label] = np.concatenate([old, new])[sampled], draws[sampled]
                counts[label] = counts.get(label, 0) + len(new)
        if not kept:
            raise InputError(name, "no record has a label; give some with --labels or --label")
        sizes = [len(draws) for _, draws in kept.values()]
        return cls(
            source,
            np.concatenate([inputs for inputs, _ in kept.values()]),
            np.repeat(np.array(list(kept), object), sizes),
            np.repeat(np.divide(list(counts.values()), sizes), sizes),
        )


def train(lessons: Sequence[Lesson], seed: int = 0, recipe: Recipe = USUAL_RECIPE) -> Model:
    """The same lessons and seed give the same model."""
    random = np.random.default_rng(seed)
    inputs = np.concatenate([lesson.inputs for lesson in lessons])
    inputs[:, EXACT_DURATION:] = MISSING
    names, activities = _numbered(np.concatenate([lesson.labels for lesson in lessons]))
    is_attack = activities > 0
    if is_attack.all() or not is_attack.any():
        lacking = "normal connections" if is_attack.all() else "attacks"
        raise InputError(lessons[0].source.name, f"training needs {lacking} too")
    weights = np.concatenate([lesson.weights for lesson in lessons])
    masked = _masked(inputs, random)
    trees = stumps(TREES)
    trees[TRAINED] = _trained_trees(masked, is_attack, weights, len(trees[TRAINED]), seed, recipe)
    source = np.repeat(np.arange(len(lessons)), [len(lesson.labels) for lesson in lessons])
    prototypes = find_prototypes(inputs, source * MAX_ACTIVITIES + activities, random)
    sample = inputs[random.choice(len(inputs), 4096, p=weights / weights.sum())]
    trees[PARTITIONS] = partition(sample, len(trees[PARTITIONS]), random)
    memory = _soften(trees, prototypes, recipe.trust, random)
    named = _at_most(_NAMED_RECORDS, activities, random)
    named = named[is_attack[named]]
    distances = strangeness(sample, prototypes).clip(0, MISSING)
    info = ModelInfo(
        trained_on=[lesson.source for lesson in lessons],
        activities=names,
        familiar_distance=float(np.quantile(distances, 0.99)),
    )
    forest = fit_forest(masked[named], activities[named], seed)
    return Model(info, forest, Fit(trees, memory.examples, memory.inputs))


def _numbered(labels: Array) -> tuple[list[str], Array]:
    names = list(dict.fromkeys([*FIRST_ACTIVITIES, *labels]))[:MAX_ACTIVITIES]
    number = {name: position for position, name in enumerate(names)}
    return names, np.array([number.get(label, UNNAMED_ATTACK) for label in labels])


def _at_most(count: int, kinds: Array, random: np.random.Generator) -> Array:
    each = (random.permutation(np.flatnonzero(kinds == kind))[:count] for kind in np.unique(kinds))
    return np.concatenate(list(each))


def _masked(inputs: Array, random: np.random.Generator) -> Array:
    masked = inputs.copy()
    for share, features in _MASKS:
        masked[np.flatnonzero(random.random(len(inputs)) < share)[:, None], features] = MISSING
    masked[random.random(inputs.shape, np.float32) < _STRAY_MASK] = MISSING
    return masked


def _trained_trees(
    inputs: Array, is_attack: Array, weights: Array, count: int, seed: int, recipe: Recipe
) -> Array:
    return boost(
        inputs,
        is_attack,
        weights,
        count,
        num_leaves=recipe.leaves,
        learning_rate=recipe.learning_rate,
        min_data_in_leaf=int(np.clip(len(inputs) // 100, 1, 20)),
        lambda_l2=min(20, len(inputs) / 1000),
        feature_fraction=0.3,
        seed=seed,
    )


def _soften(trees: Array, prototypes: Array, trust: float, random: np.random.Generator) -> Memory:
    """Scale the trees down, and let the prototypes ask for their old scores back."""
    examples = Example.zeros(len(prototypes))
    examples["verdict"], examples["weight"] = NO_VERDICT, tuning.PROTOTYPE_WEIGHT
    memory = Memory(examples, prototypes)
    confident = Head(trees, memory)
    memory.examples["target"] = 1 / (1 + np.exp(-confident.logits(confident.leaves[: len(memory)])))
    trees["value"] *= trust
    Head(trees, memory).rehearse_all(np.arange(len(memory)), random)
    return memory
