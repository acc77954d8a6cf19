"""Turns a run's messages into records, each message once."""

from collections import Counter
from typing import Annotated, Any

from pydantic import Field

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.events import KINDS
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.labels.rules import Rules
from flowgauge.feature_extractor.names.caps import CAPPED
from flowgauge.feature_extractor.names.stage import Names, without_names
from flowgauge.feature_extractor.sources.logs.copies import LOGGED_TWICE
from flowgauge.feature_extractor.sources.logs.stream import LogStream
from flowgauge.service.sensor.observed import Observations, RecentValues
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.counts import MOST_REASONS, Counts
from flowgauge.service.state.messages.traffic import (
    RECORDS_A_MESSAGE,
    Batch,
    Begin,
    End,
    Live,
    Observed,
    Packets,
)
from flowgauge.service.state.outbox import RefusedError

_REMEMBERED_SENDERS = 1024


class _Sender(Packable):
    next_sequence: int = 0
    counts: Counts = Counts()
    home: list[str] = []


def grown(total: Counts, new: Counts, old: Counts) -> Counts:
    """The total, plus what `new` has over `old`."""

    def reasons(name: str) -> dict[str, int]:
        growth = Counter(getattr(new, name)) - Counter(getattr(old, name))
        return dict(list((Counter(getattr(total, name)) + growth).items())[:MOST_REASONS])

    sums = {
        name: getattr(total, name) + max(getattr(new, name) - getattr(old, name), 0)
        for name in ("packets", "dropped", "lost_records", "rows", "late_rows")
    }
    names = ("skipped", "events", "skipped_rows", "left_out_rows", "skipped_bytes")
    by_reason = {name: reasons(name) for name in names}
    shows = {"shows": sorted(KINDS.keys() & {*total.shows, *new.shows})}
    return (total if new.lag_seconds is None else new).model_copy(update=sums | by_reason | shows)


class Intake(Packable):
    """What a run has had from its senders."""

    senders: dict[str, _Sender] = {}
    counts: Counts = Counts()
    lost: int = 0  # messages
    observations: Observations = Observations()
    rules: Annotated[Rules, ByState] | None = None
    extractor: Annotated[Extractor, ByState] | None = None
    log_stream: Annotated[LogStream, ByState] | None = None
    first_log_id: int = 0
    names: Annotated[Names, ByState] = Field(default_factory=Names)  # for records from packets

    @classmethod
    def from_version1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """It did not keep the ids of JSON records, which `extract` counts from 0."""
        numbered = stored["numbered"]
        used = RecentValues(highest_forgotten=numbered - 1)
        others = {name: value for name, value in stored.items() if name != "numbered"}
        return others | {"observations": Observations(numbered=numbered, ids=used)}

    @classmethod
    def of(cls, begin: Begin) -> "Intake":
        """For the replay that this message begins."""
        return cls(
            rules=begin.rules,
            extractor=Extractor(batch_rows=RECORDS_A_MESSAGE) if begin.packets else None,
        )

    def configure(self, names: bool, max_flows: int) -> None:
        """Follow the service's settings."""
        if names != self.names.enabled:
            self.names = Names(names)
        if self.log_stream:
            self.log_stream.keep_names(names)
        if self.extractor:
            self.extractor.configure(max_flows, names)

    def take(self, message: Batch | Packets | End | Live) -> list[Records]:
        """The records that the message completes; none if it has come before."""
        sender = self.senders[message.run] = self.senders.pop(message.run, _Sender())
        if isinstance(message, Live):
            sender.home = message.home
        if len(self.senders) > _REMEMBERED_SENDERS:
            del self.senders[next(iter(self.senders))]
        if message.sequence < sender.next_sequence:
            return []
        # A replay that is stopped may break off in the middle of sending a message.
        was_stopped = isinstance(message, End) and message.interrupted
        self.lost += max(message.sequence - sender.next_sequence - was_stopped, 0)
        sender.next_sequence = message.sequence + 1
        dropped = self._dropped()
        batches, counts = self._open(message)
        self.counts = grown(self.counts, self._dropped(), dropped)
        if counts:
            self.counts, sender.counts = grown(self.counts, counts, sender.counts), counts
        return batches

    def home_of(self, sender: str) -> list[str]:
        """The networks that its last message named."""
        return self.senders[sender].home if sender in self.senders else []

    def next_sequence(self, sender: str) -> int:
        """The number that its next message should have."""
        return self.senders.get(sender, _Sender()).next_sequence

    def complete(self, message: Observed, now: float) -> Records:
        """Fill in what another program left out, and leave out what it has sent before."""
        before = self.observations.counts()
        records = self.observations.admit(message.records, now)
        self.counts = grown(self.counts, self.observations.counts(), before)
        return records

    def _dropped(self) -> Counts:
        from_logs = self.log_stream.capped if self.log_stream else 0
        copies = self.log_stream.copies if self.log_stream else 0
        return Counts(
            events={CAPPED: self.names.capped + from_logs}, skipped_rows={LOGGED_TWICE: copies}
        )

    def _from_logs(self, message: Live) -> list[Records]:
        if message.rows is not None and not self.log_stream:
            self.log_stream = LogStream(self.names.enabled)
            self.first_log_id = self.observations.reserve_ids()
        if not (stream := self.log_stream):
            return []
        before = Counts(late_rows=stream.late)
        batches = [] if message.rows is None else stream.feed(message.rows)
        batches += stream.flush() if message.is_caught_up else []
        for records in batches:
            records.keys["id"] += self.first_log_id
        self.counts = grown(self.counts, Counts(late_rows=stream.late), before)
        return batches

    def _open(self, message: Batch | Packets | End | Live) -> tuple[list[Records], Counts | None]:
        if isinstance(message, Live):
            return [self.names.apply(message.records), *self._from_logs(message)], message.counts
        if isinstance(message, Batch):
            records = message.records  # their sender has named them
            return [records if self.names.enabled else without_names(records)], message.counts
        if not (extractor := self.extractor):
            if isinstance(message, Packets):
                raise RefusedError("its run did not begin as one of packets")
            return [], message.counts
        if isinstance(message, Packets):
            batches = list(extractor.feed(message.frames))
            batches += extractor.flush() if message.tick is None else extractor.tick(message.tick)
        else:
            batches = list(extractor.finish())
        batches = list(map(self.names.apply, batches))
        counts = Counts(
            packets=extractor.packets,
            skipped=extractor.skipped,
            events=extractor.events,
            shows=extractor.shows,
        )
        try:
            return [self.rules.apply(batch) if self.rules else batch for batch in batches], counts
        except InputError as error:
            raise RefusedError(str(error)) from error
