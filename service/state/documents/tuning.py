"""What applying a tuning file changed, and how to take that back."""

from typing import Literal

from pydantic import Field

from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.base import Document


class Difference(Packable):
    """One threshold, rule or verdict that changes."""

    action: Literal["add", "change", "remove"]
    kind: Literal["threshold", "suppress", "verdict"]
    text: str = Field(description="It may hold text from the network")


class AppliedTuning(Document):
    """The audit record of one `tuning apply` or `tuning undo`."""

    kind = "tuning"

    who: str
    reason: str
    differences: list[Difference]
    undoes: str | None = None  # the id of the change that this one took back
    inverse: bytes = b""  # a packed `Retuning`
