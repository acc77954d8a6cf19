"""All that can change a sensor: traffic, and commands. Each is logged before it is applied."""

import secrets
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from eval.policies import Policy, Probability
from feature_extractor.labels.names import label_name
from feature_extractor.labels.rules import Rules
from feature_extractor.soundness import LATEST_TIME
from service.budget import Budget
from service.names import SENSOR_PATTERN
from service.packing import (
    ByState,
    Packable,
    PackedFrames,
    PackedRecords,
    UnreadableError,
    first_fault,
    unpack,
)
from service.suppression import Suppression

LARGEST_MESSAGE = 8 << 20
LARGEST_UNPACKED = 32 << 20
LARGEST_MODEL = 4 << 20
RECORDS_A_MESSAGE = 15_000  # under the size limit even if nothing compresses

SensorName = Annotated[str, Field(pattern=SENSOR_PATTERN)]
Id = Annotated[str, Field(pattern=r"^[0-9a-z-]{1,40}$")]
Text = Annotated[str, Field(max_length=500)]
Label = Annotated[str, AfterValidator(label_name)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Moment = Annotated[float, Field(ge=0, le=LATEST_TIME)]
_Name = Annotated[str, Field(max_length=100)]
Reasons = Annotated[dict[_Name, Count], Field(max_length=32)]
Shares = Annotated[dict[_Name, Probability], Field(max_length=100)]


def new_id() -> str:
    return secrets.token_hex(6)


class Counts(Packable):
    """What a sender has seen since it began."""

    packets: Count = 0
    dropped: Count = 0  # by the kernel
    skipped: Reasons = {}
    events: Reasons = {}


class _Message(Packable):
    sensor: SensorName
    id: Id = Field(default_factory=new_id)
    who: Text = ""


class Begin(_Message):
    """Starts a run, which takes this message's id."""

    kind: Literal["begin"] = "begin"
    name: Text = ""
    budget: Budget = Budget()
    label_delay: Count = 100
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    answers: bool = True
    packets: bool = False
    rules: Annotated[Rules, ByState] | None = None  # to label the records of `Packets`


class _Numbered(_Message):
    """One that comes twice is applied once."""

    run: Id  # or, on a live link, the sender
    sequence: Count


class Batch(_Numbered):
    kind: Literal["batch"] = "batch"
    records: PackedRecords
    counts: Counts = Counts()


class Packets(_Numbered):
    kind: Literal["packets"] = "packets"
    frames: PackedFrames
    tick: Annotated[float, Field(ge=0, le=9e9)] | None = None


class End(_Numbered):
    kind: Literal["end"] = "end"
    counts: Counts | None = None
    interrupted: bool = False
    origins: Shares = {}  # of its rows, by the public data set that has them


class Live(_Numbered):
    kind: Literal["live"] = "live"
    records: PackedRecords
    counts: Counts = Counts()


class Observed(_Message):
    """Live records from another program. Those without an id get one."""

    kind: Literal["observed"] = "observed"
    records: PackedRecords


class Gap(_Message):
    """Messages expired before they were read. Any sensor of the shard may have lost them."""

    kind: Literal["gap"] = "gap"
    sensor: SensorName = "any"
    messages: Count


class Wake(_Message):
    """Only tells the time, so that what is due can happen. Also makes a new sensor."""

    kind: Literal["wake"] = "wake"


class Remove(_Message):
    kind: Literal["remove"] = "remove"


class Explained(_Message):
    reason: Text = ""


class SetThreshold(Explained):
    """A threshold, a policy, or a policy that starts from a threshold."""

    kind: Literal["set_threshold"] = "set_threshold"
    threshold: Probability | None = None
    policy: Policy | None = None
    expires: Moment | None = None


class Undo(Explained):
    kind: Literal["undo"] = "undo"
    change: Id | None = None  # refused unless this is the one in force


class Suppress(Explained):
    kind: Literal["suppress"] = "suppress"
    rule: Suppression
    expires: Moment | None = None
    incidents: list[Id] = []  # stored ones that it covers


class Unsuppress(Explained):
    kind: Literal["unsuppress"] = "unsuppress"
    rule: Id
    incidents: list[Id] = []


class Judge(_Message):
    """A verdict. It carries its records, so it may come days late. No label withdraws it."""

    kind: Literal["judge"] = "judge"
    run: Id
    subject: Annotated[str, Field(max_length=60)]  # an incident's id, or `connection_subject`
    label: Label
    records: PackedRecords
    probability: Probability = 0
    alert: bool = False
    chance: Probability = 0


class Freeze(Explained):
    kind: Literal["freeze"] = "freeze"
    frozen: bool


class Save(Explained):
    """Keeps a model as a version: this one, or else the one that is scoring."""

    kind: Literal["save"] = "save"
    model: Annotated[bytes, Field(max_length=LARGEST_MODEL)] | None = None


class UseModel(Explained):
    kind: Literal["use_model"] = "use_model"
    action: Literal["promote", "rollback", "shadow"]
    version: Count
    model: bytes


class StopShadow(Explained):
    kind: Literal["stop_shadow"] = "stop_shadow"


Traffic = Begin | Batch | Packets | End | Live | Observed
ModelCommand = Freeze | Save | UseModel | StopShadow
Command = Wake | Remove | SetThreshold | Undo | Suppress | Unsuppress | Judge | ModelCommand
Message = Traffic | Command | Gap
_MESSAGE: TypeAdapter[Message] = TypeAdapter(
    Annotated[Message, Field(discriminator="kind")], config={"defer_build": True}
)


def connection_subject(run: str, connection: int) -> str:
    return f"{run}.{connection}"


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
    if isinstance(message, Batch | Live | Observed):
        return 100 + len(message.records)
    return 100 + len(message.frames) // 5 if isinstance(message, Packets) else 100


def read_message(packed: bytes) -> Message:
    try:
        return _MESSAGE.validate_python(unpack(packed, LARGEST_UNPACKED))
    except ValidationError as error:
        raise UnreadableError(first_fault(error)) from error


def read_traffic(packed: bytes) -> Traffic:
    """Whoever may send traffic may not, for that, give commands."""
    if not isinstance(message := read_message(packed), Traffic):
        raise UnreadableError("it is a command, not traffic")
    return message
