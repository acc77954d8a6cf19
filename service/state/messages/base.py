"""What every message has, and the limits on its fields."""

import secrets
from typing import Annotated, Literal

from pydantic import Field

from flowgauge.service.state.codec import (
    Packable,
)
from flowgauge.service.state.counts import Count
from flowgauge.service.state.names import SENSOR_PATTERN

LARGEST_MESSAGE = 8 << 20
LARGEST_UNPACKED = 32 << 20

SensorName = Annotated[str, Field(pattern=SENSOR_PATTERN)]
Id = Annotated[str, Field(pattern=r"^[0-9a-z-]{1,40}$")]
Text = Annotated[str, Field(max_length=500)]


def new_id() -> str:
    """Random, so that senders need not agree on anything."""
    return secrets.token_hex(6)


class BaseMessage(Packable):
    """A subclass adds `kind`, the name under which it is stored."""

    sensor: SensorName
    id: Id = Field(default_factory=new_id)
    who: Text = ""


class Gap(BaseMessage):
    """Messages expired before they were read. Any sensor of the shard may have lost them."""

    kind: Literal["gap"] = "gap"
    sensor: SensorName = "any"
    messages: Count


class Wake(BaseMessage):
    """Only tells the time, so that what is due can happen. Also makes a new sensor."""

    kind: Literal["wake"] = "wake"


class Remove(BaseMessage):
    """Deletes a sensor, with all that it has stored."""

    kind: Literal["remove"] = "remove"


class Explained(BaseMessage):
    """A command that goes into the audit record, with its reason."""

    reason: Text = ""

    def attribution(self) -> dict[str, str]:
        """For the audit record."""
        return {"id": self.id, "who": self.who, "reason": self.reason}
