"""All that the extractor knows about one link."""

from typing import Annotated

from flowgauge.feature_extractor.base.compiled import I32, I64, Flag, Struct
from flowgauge.feature_extractor.content.ordering import Stashes
from flowgauge.feature_extractor.decode.packet import SKIP_REASONS, Packet
from flowgauge.feature_extractor.flows.clock import Clock
from flowgauge.feature_extractor.flows.fragments import Fragments
from flowgauge.feature_extractor.flows.table import MAX_FLOWS, FlowTable
from flowgauge.feature_extractor.flows.timers import Timers
from flowgauge.feature_extractor.windows.sliding import Windows


class Link(Struct):
    clock: Clock
    packet: Packet  # the one in hand
    ended: Flag
    flow_limit: I64
    next_id: I64
    next_to_settle: I64
    written: I64  # records in the batch being filled
    evicted: I64
    labelled_frames: I64  # those with a label of their own that reached a connection
    skipped: Annotated[list[I64], len(SKIP_REASONS)]
    unsettled: Annotated[list[I32], MAX_FLOWS]  # a ring of slots, by id
    table: FlowTable
    timers: Timers
    windows: Windows
    fragments: Fragments
    stashes: Stashes
