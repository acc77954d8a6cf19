"""Turns a run's messages into records, each message once."""

from collections import Counter
from typing import Annotated

import numpy as np

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.flows.extractor import Extractor
from flowgauge.feature_extractor.labels.rules import Rules
from flowgauge.service.state.codec import ByState, Packable
from flowgauge.service.state.messages.traffic import (
    RECORDS_A_MESSAGE,
    Batch,
    Begin,
    Counts,
    End,
    Live,
    Observed,
    Packets,
)
from flowgauge.service.state.outbox import RefusedError

_REMEMBERED_SENDERS = 64
_MOST_REASONS = 32


class _Sender(Packable):
    next_sequence: int = 0
    counts: Counts = Counts()


def grown(total: Counts, new: Counts, old: Counts) -> Counts:
    """The total, plus what `new` has over `old`."""

    def reasons(name: str) -> dict[str, int]:
        growth = Counter(getattr(new, name)) - Counter(getattr(old, name))
        return dict(list((Counter(getattr(total, name)) + growth).items())[:_MOST_REASONS])

    return Counts(
        packets=total.packets + max(new.packets - old.packets, 0),
        dropped=total.dropped + max(new.dropped - old.dropped, 0),
        skipped=reasons("skipped"),
        events=reasons("events"),
    )


class Intake(Packable):
    senders: dict[str, _Sender] = {}
    counts: Counts = Counts()
    lost: int = 0
    numbered: int = 0
    rules: Annotated[Rules, ByState] | None = None
    extractor: Annotated[Extractor, ByState] | None = None

    @classmethod
    def of(cls, begin: Begin) -> "Intake":
        return cls(
            rules=begin.rules,
            extractor=Extractor(batch_rows=RECORDS_A_MESSAGE) if begin.packets else None,
        )

    def take(self, message: Batch | Packets | End | Live) -> list[Records]:
        sender = self.senders[message.run] = self.senders.pop(message.run, _Sender())
        if len(self.senders) > _REMEMBERED_SENDERS:
            del self.senders[next(iter(self.senders))]
        if message.sequence < sender.next_sequence:
            return []
        self.lost += message.sequence - sender.next_sequence
        sender.next_sequence = message.sequence + 1
        batches, counts = self._open(message)
        if counts:
            self.counts, sender.counts = grown(self.counts, counts, sender.counts), counts
        return batches

    def next_sequence(self, sender: str) -> int:
        return self.senders.get(sender, _Sender()).next_sequence

    def complete(self, message: Observed, now: float) -> Records:
        """Fill in the ids and times that another program left out."""
        keys = message.records.keys
        nameless, timeless = keys["id"] < 0, np.isnan(keys["completed"])
        keys["id"][nameless] = self.numbered + np.flatnonzero(nameless)
        keys["ts"][timeless] = keys["completed"][timeless] = now
        self.numbered += len(keys)
        return message.records

    def _open(self, message: Batch | Packets | End | Live) -> tuple[list[Records], Counts | None]:
        if isinstance(message, Batch | Live):
            return [message.records], message.counts
        if not (extractor := self.extractor):
            if isinstance(message, Packets):
                raise RefusedError("its run did not begin as one of packets")
            return [], message.counts
        if isinstance(message, Packets):
            batches = list(extractor.feed(message.frames))
            batches += extractor.flush() if message.tick is None else extractor.tick(message.tick)
        else:
            batches = list(extractor.finish())
        counts = Counts(
            packets=extractor.packets, skipped=extractor.skipped, events=extractor.events
        )
        try:
            return [self.rules.apply(batch) if self.rules else batch for batch in batches], counts
        except InputError as error:
            raise RefusedError(str(error)) from error
