"""Any message: how it is read, and how the log treats it."""

from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from flowgauge.service.state.codec import UnreadableError, first_fault, unpack_versioned
from flowgauge.service.state.messages.base import (
    LARGEST_UNPACKED,
    Gap,
    Remove,
    Wake,
)
from flowgauge.service.state.messages.context import SetContext
from flowgauge.service.state.messages.detections import SetDetections
from flowgauge.service.state.messages.learning import Judge, ModelCommand, Review
from flowgauge.service.state.messages.retuning import ApplyTuning
from flowgauge.service.state.messages.traffic import (
    Batch,
    Begin,
    End,
    Live,
    Observed,
    Packets,
    Traffic,
)
from flowgauge.service.state.messages.triage import TriageCommand
from flowgauge.service.state.messages.tuning import TuningCommand

Command = (
    Wake
    | Remove
    | TuningCommand
    | ApplyTuning
    | Judge
    | Review
    | ModelCommand
    | TriageCommand
    | SetContext
    | SetDetections
)
Message = Traffic | Command | Gap
_MESSAGE: TypeAdapter[Message] = TypeAdapter(
    Annotated[Message, Field(discriminator="kind")], config={"defer_build": True}
)


class Entry(NamedTuple):
    """A message in the log."""

    time: float  # at which it was appended
    message: Message


def is_farewell(message: Message) -> bool:
    """From a sender that is being stopped, and must not be kept waiting."""
    return isinstance(message, End) and message.interrupted


def is_answered(message: Message) -> bool:
    """Whether its sender waits for an `Outcome`."""
    # A live link waits for its first answer alone, to hear if its sensor is of the other kind.
    is_greeting = isinstance(message, Live) and message.sequence == 0
    return (is_greeting or isinstance(message, Begin | End | Command)) and not is_farewell(message)


def weight_of(message: Message) -> int:
    """Roughly the work that it takes, in records."""
    if isinstance(message, Live) and message.rows is not None:
        return 100 + message.rows.rows
    if isinstance(message, Batch | Live | Observed):
        return 100 + len(message.records)
    return 100 + len(message.frames) // 5 if isinstance(message, Packets) else 100


def read_message(packed: bytes) -> Message:
    """Unpack and check a message of any format version, which may come from anyone."""
    try:
        return unpack_versioned(packed, LARGEST_UNPACKED).validated(_MESSAGE.validate_python)
    except ValidationError as error:
        raise UnreadableError(first_fault(error)) from error


def read_traffic(packed: bytes) -> Traffic:
    """Whoever may send traffic may not, for that, give commands."""
    if not isinstance(message := read_message(packed), Traffic):
        raise UnreadableError("it is a command, not traffic")
    return message
