"""Messages that carry records or packets to a sensor."""

from typing import Annotated, Literal

from pydantic import Field

from flowgauge.eval.metrics.policies import Probability
from flowgauge.feature_extractor.labels.rules import Rules
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.codec import ByState, Packable, PackedFrames, PackedRecords
from flowgauge.service.state.messages.base import BaseMessage, Count, Id, Text

RECORDS_A_MESSAGE = 15_000  # under the size limit even if nothing compresses
_Name = Annotated[str, Field(max_length=100)]
Reasons = Annotated[dict[_Name, Count], Field(max_length=32)]
Shares = Annotated[dict[_Name, Probability], Field(max_length=100)]


class Counts(Packable):
    """What a sender has seen since it began."""

    packets: Count = 0
    dropped: Count = 0  # by the kernel
    skipped: Reasons = {}
    events: Reasons = {}


class Begin(BaseMessage):
    """Starts a run, which takes this message's id."""

    kind: Literal["begin"] = "begin"
    name: Text = ""
    budget: Budget = Budget()
    label_delay: Count = 100
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    answers: bool = True
    packets: bool = False
    rules: Annotated[Rules, ByState] | None = None  # to label the records of `Packets`


class _Numbered(BaseMessage):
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


class Observed(BaseMessage):
    """Live records from another program. Those without an id get one."""

    kind: Literal["observed"] = "observed"
    records: PackedRecords


Traffic = Begin | Batch | Packets | End | Live | Observed
