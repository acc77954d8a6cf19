"""What every document has, and the two that are about the log itself."""

from typing import ClassVar

from pydantic import Field

from flowgauge.service.state.codec import Packable


class Document(Packable):
    """It replaces any earlier one of the same kind, sensor and id."""

    kind: ClassVar[str]

    sensor: str
    id: str
    time: float = Field(description="When it last changed, by the service's clock")


class Removal(Document):
    """Takes back all that its sensor has published so far."""

    kind = "removal"

    who: str


class Outcome(Document):
    """The answer to the message with this id."""

    kind = "outcome"

    refusal: str | None = None
    version: int | None = None
