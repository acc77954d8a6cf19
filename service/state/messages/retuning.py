"""The command that applies a tuning file, or takes that back."""

from typing import Literal

from flowgauge.service.state.codec import Packable, unpack_versioned
from flowgauge.service.state.documents.tuning import Difference
from flowgauge.service.state.messages.base import Explained, Id
from flowgauge.service.state.messages.learning import Judge
from flowgauge.service.state.messages.tuning import SetThreshold, Suppress, Undo, Unsuppress

_LARGEST_VERDICT = 1 << 20  # bytes, unpacked


class Retuning(Packable):
    """Commands that apply together or not at all."""

    taken_back: list[Undo] = []  # wherever in their stacks those changes lie
    thresholds: list[SetThreshold] = []
    removed: list[Unsuppress] = []
    added: list[Suppress] = []
    verdicts: list[bytes] = []  # each a packed `Judge`, as thousands would be large unpacked

    def judgements(self) -> list[Judge]:
        """The verdicts, opened."""
        packed = (unpack_versioned(each, _LARGEST_VERDICT) for each in self.verdicts)
        return [each.validated(Judge.model_validate) for each in packed]


class ApplyTuning(Explained):
    """It carries its own inverse, which the sensor only keeps."""

    kind: Literal["apply_tuning"] = "apply_tuning"
    change: Retuning
    differences: list[Difference]
    inverse: bytes = b""
    undoes: Id | None = None
