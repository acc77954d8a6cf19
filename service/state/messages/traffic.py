"""Messages that carry records or packets to a sensor."""

import ipaddress
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from flowgauge.eval.metrics.policies import Probability
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.labels.rules import Rules
from flowgauge.feature_extractor.sources.flow_logs import LogChunk
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.codec import ByState, PackedFrames, PackedRecords, Sealable
from flowgauge.service.state.counts import Count, Counts
from flowgauge.service.state.messages.base import BaseMessage, Id, Text

RECORDS_A_MESSAGE = 12_000  # under the size limit even if nothing compresses
_Name = Annotated[str, Field(max_length=100)]
Shares = Annotated[dict[_Name, Probability], Field(max_length=100)]
_Network = Annotated[_Name, AfterValidator(lambda text: str(ipaddress.ip_network(text, False)))]
Networks = Annotated[list[_Network], Field(max_length=1000)]
MOST_WARNINGS = 20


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
    home: Networks = []  # if none, the service's setting holds


class _Numbered(BaseMessage):
    """One that comes twice is applied once."""

    run: Id  # or, on a live link, the sender
    sequence: Count


class Batch(_Numbered, Sealable):
    """Records of a replay. One with none shows that its sender is still there."""

    kind: Literal["batch"] = "batch"
    records: PackedRecords
    counts: Counts | None = None


class Packets(_Numbered):
    """Packets of a replay, and the time that passes after them."""

    kind: Literal["packets"] = "packets"
    frames: PackedFrames
    tick: Annotated[float, Field(ge=0, le=9e9)] | None = None


class End(_Numbered):
    """A replay's last message."""

    kind: Literal["end"] = "end"
    counts: Counts | None = None
    interrupted: bool = False
    origins: Shares = {}  # of its rows, by the public data set that has them
    warnings: Annotated[list[Text], Field(max_length=MOST_WARNINGS)] = []  # of the reading
    label_words: Text = ""  # how each was read


class Live(_Numbered, Sealable):
    """The next part of a link or of a followed feed."""

    kind: Literal["live"] = "live"
    records: PackedRecords = Field(default_factory=lambda: Records.blank(0))
    rows: Annotated[LogChunk, ByState] | None = None  # of logs; the sensor makes their records
    is_caught_up: bool = False  # no more rows are waiting, so those held for sorting can go on
    asks_for_review: bool = False  # the feed has paused: judge behaviour as at an input's end
    counts: Counts = Counts()
    home: Networks = []  # if none, the service's setting holds


class Observed(BaseMessage):
    """Live records from another program. Those without an id get one."""

    kind: Literal["observed"] = "observed"
    records: PackedRecords


Traffic = Begin | Batch | Packets | End | Live | Observed
