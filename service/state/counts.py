"""What a sender has read and skipped, which messages bring and reports repeat."""

from collections import Counter
from typing import Annotated

from pydantic import Field

from flowgauge.service.state.codec import Packable
from flowgauge.service.state.soundness import LATEST_TIME

Count = Annotated[int, Field(ge=0, lt=2**53)]
Moment = Annotated[float, Field(ge=0, le=LATEST_TIME)]
MOST_REASONS = 32
Reasons = Annotated[
    dict[Annotated[str, Field(max_length=100)], Count], Field(max_length=MOST_REASONS)
]
Kinds = Annotated[list[Annotated[str, Field(max_length=20)]], Field(max_length=32)]

# Why a follower passed something over.
TOO_OLD, NULS, UNUSED_FILES = "older than --since", "NULs", "in files that are not used"


class Counts(Packable):
    """What a sender has seen since it began."""

    packets: Count = 0
    dropped: Count = 0  # by the kernel
    skipped: Reasons = {}
    events: Reasons = {}
    lost_records: Count = 0  # dropped from a full send buffer
    rows: Count = 0  # read from followed logs
    skipped_rows: Reasons = {}
    left_out_rows: Reasons = {}  # by stream: those of no use; or `TOO_OLD`
    skipped_bytes: Reasons = {}  # that are in no row
    late_rows: Count = 0  # that came after rows which began later had been scored
    shows: Kinds = []  # the kinds of event that its feed can show
    # Of a followed feed, as of its last message. These two do not add up.
    lag_seconds: Moment | None = None
    last_read_at: Moment | None = None  # when it last had something new

    def passed_over(self) -> str:
        """All of a feed that was not used, in words; empty if there is none."""
        rows = Counter(self.skipped_rows)
        for stream, count in self.left_out_rows.items():
            rows[stream if stream == TOO_OLD else f"of {stream}"] = count
        return "; ".join(
            f"{counts.total():,} {unit}: "
            + ", ".join(f"{count:,} {cause}" for cause, count in counts.most_common())
            for unit, counts in (("rows", rows), ("bytes", Counter(self.skipped_bytes)))
            if counts.total()
        )
