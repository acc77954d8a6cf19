"""What a sender has read and skipped, which messages bring and reports repeat."""

from typing import Annotated

from pydantic import Field

from flowgauge.service.state.codec import Packable
from flowgauge.service.state.soundness import LATEST_TIME

Count = Annotated[int, Field(ge=0, lt=2**53)]
Moment = Annotated[float, Field(ge=0, le=LATEST_TIME)]
Reasons = Annotated[dict[Annotated[str, Field(max_length=100)], Count], Field(max_length=32)]
Kinds = Annotated[list[Annotated[str, Field(max_length=20)]], Field(max_length=32)]


class Counts(Packable):
    """What a sender has seen since it began."""

    packets: Count = 0
    dropped: Count = 0  # by the kernel
    skipped: Reasons = {}
    events: Reasons = {}
    lost_records: Count = 0  # dropped from a full send buffer
    rows: Count = 0  # read from followed logs
    skipped_rows: Reasons = {}
    late_rows: Count = 0  # that came after rows which began later had been scored
    shows: Kinds = []  # the kinds of event that its feed can show
    # Of a followed feed, as of its last message. These two do not add up.
    lag_seconds: Moment | None = None
    last_read_at: Moment | None = None  # when it last had something new
