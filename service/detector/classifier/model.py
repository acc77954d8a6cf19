"""A model: trees, the examples that weigh their leaves, and where they came from."""

import functools
from dataclasses import asdict, dataclass, field, replace
from typing import Any, BinaryIO, Self

import numpy as np

from flowgauge.feature_extractor.base.columns import columns_of, rows_from
from flowgauge.feature_extractor.base.compiled import Array, Struct
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.text.label_names import LONGEST_NAME
from flowgauge.service.detector.classifier import archive, prototypes
from flowgauge.service.detector.classifier.activities import FIRST_ACTIVITIES, MAX_ACTIVITIES
from flowgauge.service.detector.classifier.head import Head
from flowgauge.service.detector.classifier.inputs import INPUT_NAMES, MISSING, WIDTH, aligned
from flowgauge.service.detector.classifier.leaves import TREES
from flowgauge.service.detector.classifier.memory import CAPACITY, EXAMPLES_A_CLASS, Example, Memory
from flowgauge.service.detector.classifier.trees import NODES, Node, align_trees, are_sound

_FITS = ("fit", "base", "before_verdicts")


@dataclass
class TrainingSource:
    """One input that a model was trained on."""

    name: str
    records: int
    attacks: int


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """All of a model that is not an array."""

    trained_on: list[TrainingSource]
    labels_learned: int = 0  # since training
    learned_from: list[int] = field(default_factory=list)  # the marks of those labels' inputs
    activities: list[str]
    familiar_distance: float  # 99% of training records are this near a prototype


@dataclass(frozen=True)
class Fit:
    """Trees and the examples that weigh their leaves: all that a probability takes."""

    trees: Array
    examples: Array  # prototypes, and the labels learned since training
    inputs: Array  # theirs

    @functools.cached_property
    def shared_head(self) -> Head:
        """For those who only read it."""
        return Head(self.trees, Memory(self.examples, self.inputs))

    def head(self) -> Head:
        """A head with a memory of its own."""
        return self.shared_head.copy()

    @classmethod
    def of(cls, head: Head) -> Self:
        """A copy of what a head holds now."""
        return cls(head.trees, head.memory.examples.copy(), head.memory.inputs.copy())


@dataclass(frozen=True)
class Model:
    """It holds no address."""

    info: ModelInfo
    forest: Array  # names attacks
    fit: Fit
    base: Fit | None = None  # the fit before any label, if there have been labels
    before_verdicts: Fit | None = None  # if the last that it learned was a sensor's verdicts

    def with_info(self, **changes: Any) -> "Model":
        """A copy in which these fields of `info` differ."""
        return replace(self, info=replace(self.info, **changes))

    def state(self) -> dict[str, Any]:
        """`info`, which names the inputs, and an array for each column of each table."""
        state: dict[str, Any] = {"info": asdict(self.info) | {"inputs": INPUT_NAMES}}
        state |= columns_of(self.forest, "forest.")
        for name in _FITS:
            if fit := getattr(self, name):
                state |= columns_of(fit.trees, f"{name}.trees.")
                state |= columns_of(fit.examples, f"{name}.examples.")
                state[f"{name}.inputs"] = fit.inputs
        return state

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        """From a `state`, perhaps written when the features were others."""
        info = dict(state["info"])
        names = info.pop("inputs")
        info["trained_on"] = [TrainingSource(**source) for source in info["trained_on"]]
        fits = {name: _fit(state, name, names) for name in _FITS if f"{name}.inputs" in state}
        return cls(ModelInfo(**info), stored_trees(state, "forest.", names), **fits)

    def to_bytes(self) -> bytes:
        """The content of its file."""
        return archive.packed(self.state())

    def save(self, file: BinaryIO) -> None:
        """Write its file."""
        file.write(self.to_bytes())

    @classmethod
    def from_bytes(cls, content: bytes, name: object = "the model") -> Self:
        """From the content of a file, which is not trusted. Errors begin with `name`."""
        try:
            model = cls.restored(archive.unpacked(content, name))
        except archive.UNREADABLE as error:
            raise InputError(name, "not a flowgauge model, or a damaged one") from error
        if not _is_sound(model):
            raise InputError(name, "the model is damaged")
        return model


def stored_trees(state: dict[str, Any], prefix: str, input_names: list[str]) -> Array:
    """The trees whose columns begin with `prefix`, with today's numbers for their features."""
    trees = _table(state, prefix, Node)
    align_trees(trees, input_names)
    return trees


def _fit(state: dict[str, Any], name: str, input_names: list[str]) -> Fit:
    inputs = state[f"{name}.inputs"]
    if inputs.ndim != 2 or len(inputs) > CAPACITY:
        raise ValueError("more examples than a memory holds")
    trees = stored_trees(state, f"{name}.trees.", input_names)
    return Fit(trees, _table(state, f"{name}.examples.", Example), aligned(inputs, input_names))


def _table(state: dict[str, Any], prefix: str, kind: type[Struct]) -> Array:
    columns = {
        name.removeprefix(prefix): column
        for name, column in state.items()
        if name.startswith(prefix)
    }
    return rows_from(columns, kind.dtype, np.shape(next(iter(columns.values()))))


def _is_sound(model: Model) -> bool:
    """The scorer trusts these arrays, so nothing in them may point outside another."""
    fits = [fit for name in _FITS if (fit := getattr(model, name))]
    return (
        _info_is_sound(model.info)
        and are_sound(model.forest)
        and len(model.forest) <= TREES
        and _within(model.forest["value"], 0, len(model.info.activities) - 1)
        and all(_fit_is_sound(fit, len(model.info.activities)) for fit in fits)
    )


def _info_is_sound(info: ModelInfo) -> bool:
    names, sources = info.activities, info.trained_on
    if not (isinstance(names, list) and isinstance(info.learned_from, list)):
        return False
    counts = [info.labels_learned, *info.learned_from]
    counts += [count for source in sources for count in (source.records, source.attacks)]
    return (
        all(isinstance(count, int) and 0 <= count < 2**62 for count in counts)
        and all(isinstance(source.name, str) for source in sources)
        and all(isinstance(name, str) and len(name) <= LONGEST_NAME for name in names)
        and tuple(names[:2]) == FIRST_ACTIVITIES
        and len(names) <= MAX_ACTIVITIES
        and isinstance(info.familiar_distance, float | int)
        and info.familiar_distance >= 0
    )


def _fit_is_sound(fit: Fit, activities: int) -> bool:
    examples = fit.examples
    targets = examples["target"][examples["arrival"] > 0]
    return bool(
        fit.trees.shape == (TREES, NODES)
        and are_sound(fit.trees)
        and examples.ndim == 1
        and fit.inputs.dtype == np.int16
        and fit.inputs.shape == (len(examples), WIDTH)
        and _within(fit.inputs, 0, MISSING)
        and _within(examples["activity"], 0, activities - 1)
        and _within(examples["arrival"], 0, 2**62)
        and _within(examples["target"], 0, 1)
        and _within(examples["weight"], 0, 100)
        and _within(examples["pull"], -100, 100)
        and len(examples) - len(targets) <= prototypes.MOST
        and max((targets != 0).sum(), (targets != 1).sum()) <= EXAMPLES_A_CLASS
    )


def _within(values: Array, low: float, high: float) -> bool:
    return bool(((values >= low) & (values <= high)).all())
