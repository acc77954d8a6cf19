"""A model, and its file: a NumPy archive of plain arrays and one JSON text. Never a pickle."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
import pydantic

from flowgauge.feature_extractor.base.compiled import Array, with_zeroed_padding
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.text.label_names import LONGEST_NAME
from flowgauge.service.detector.classifier import prototypes
from flowgauge.service.detector.classifier.activities import FIRST_ACTIVITIES, MAX_ACTIVITIES
from flowgauge.service.detector.classifier.inputs import MISSING, WIDTH
from flowgauge.service.detector.classifier.leaves import TREES
from flowgauge.service.detector.classifier.memory import EXAMPLES_A_CLASS, Example
from flowgauge.service.detector.classifier.trees import NODES, Node, are_sound

FORMAT_VERSION = 1
STARTER = Path(__file__).parents[2] / "data" / "starter.model"
LARGEST_FILE = 64 << 20  # unpacked
_ARRAYS = ("trees", "forest", "examples", "inputs")
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    ValueError,
    MemoryError,
    RuntimeError,
)


class TrainingSource(pydantic.BaseModel):
    name: str
    records: int
    attacks: int


class ModelInfo(pydantic.BaseModel):
    format_version: int = FORMAT_VERSION
    trained_on: list[TrainingSource]
    labels_learned: pydantic.NonNegativeInt = 0  # since training
    learned_from: list[int] = []  # the marks of the inputs that those labels belonged to
    activities: list[Annotated[str, pydantic.Field(max_length=LONGEST_NAME)]]
    # 99% of training records are this near a prototype.
    familiar_distance: pydantic.NonNegativeFloat


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    trees: Array
    forest: Array
    examples: Array  # prototypes, and the labels learned since training
    inputs: Array  # theirs

    def save(self, file: BinaryIO) -> None:
        info = np.frombuffer(self.info.model_dump_json().encode(), np.uint8)
        arrays: dict[str, Any] = {
            name: with_zeroed_padding(getattr(self, name)) for name in _ARRAYS
        }
        np.savez_compressed(file, info=info, **arrays)

    def to_bytes(self) -> bytes:
        self.save(file := io.BytesIO())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, name: str = "the model") -> "Model":
        return cls._checked(io.BytesIO(content), name)

    @classmethod
    def load(cls, path: Path = STARTER) -> "Model":
        return cls._checked(path, path)

    @classmethod
    def _checked(cls, file: Path | BinaryIO, name: object) -> "Model":
        try:
            model = cls._read(file, name)
        except OSError as error:
            raise InputError(name, (error.strerror or "cannot be read").lower()) from error
        except _UNREADABLE as error:
            raise InputError(name, "not a flowgauge model, or a damaged one") from error
        if not model._is_sound():
            raise InputError(name, "the model is damaged")
        return model

    @classmethod
    def _read(cls, file: Path | BinaryIO, source: object) -> "Model":
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_FILE:
                raise InputError(source, f"a model unpacks to at most {LARGEST_FILE >> 20} MB")

            def array(name: str) -> Array:
                stored = np.lib.format.read_array(archive.open(f"{name}.npy"), allow_pickle=False)
                # The file drops a type's alignment flag, without which kernels compile again.
                ours = (kind for kind in (Node.dtype, Example.dtype) if kind == stored.dtype)
                return np.ascontiguousarray(stored).view(next(ours, stored.dtype))

            info = json.loads(array("info").tobytes())
            if isinstance(info, dict) and (found := info["format_version"]) != FORMAT_VERSION:
                raise InputError(
                    source, f"its format is version {found}; upgrade flowgauge to read it"
                )
            return cls(ModelInfo.model_validate(info), *map(array, _ARRAYS))

    def _is_sound(self) -> bool:
        """The scorer trusts these arrays, so nothing in them may point outside another."""
        examples, names = self.examples, self.info.activities
        if examples.dtype != Example.dtype or examples.ndim != 1 or self.inputs.dtype != np.int16:
            return False
        targets = examples["target"][examples["arrival"] > 0]
        return bool(
            self.trees.shape == (TREES, NODES)
            and are_sound(self.trees)
            and are_sound(self.forest)
            and len(self.forest) <= TREES
            and tuple(names[:2]) == FIRST_ACTIVITIES
            and len(names) <= MAX_ACTIVITIES
            and _within(self.forest["value"], 0, len(names) - 1)
            and self.inputs.shape == (len(examples), WIDTH)
            and _within(self.inputs, 0, MISSING)
            and _within(examples["activity"], 0, len(names) - 1)
            and _within(examples["target"], 0, 1)
            and _within(examples["weight"], 0, 100)
            and _within(examples["pull"], -100, 100)
            and len(examples) - len(targets) <= prototypes.MOST
            and max((targets != 0).sum(), (targets != 1).sum()) <= EXAMPLES_A_CLASS
        )


def _within(values: Array, low: float, high: float) -> bool:
    return bool(((values >= low) & (values <= high)).all())
