"""The one loop: recover, read, apply, commit, and now and then snapshot."""

import functools
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import ValidationError

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.log.interface import Log, LogError
from flowgauge.service.sensor.sensor import Defaults
from flowgauge.service.sensor.shard import Shard
from flowgauge.service.state.codec import first_fault
from flowgauge.service.state.messages.base import Remove, Wake
from flowgauge.service.state.messages.message import Entry
from flowgauge.service.state.messages.traffic import Begin, End
from flowgauge.service.state.outbox import Outbox

_SNAPSHOT_WORK_SECONDS = 5  # between snapshots; a recovery does that work again
_WORK_PER_SNAPSHOT_TIME = 20  # a large state waits longer, so that snapshots take a small share
_LONGEST_UNSAVED_SECONDS = 60
_RETRY_SECONDS = 3
_WAKE_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass
class _Owned:
    shard: Shard
    configured_by: Defaults | None = None
    work_seconds: float = 0  # since the last snapshot
    snapshot_seconds: float = 0  # that the last one took
    has_journal: bool = False  # of the messages before the last snapshot
    saved_at: float = field(default_factory=time.monotonic)

    @property
    def is_due_a_snapshot(self) -> bool:
        is_old = time.monotonic() - self.saved_at > _LONGEST_UNSAVED_SECONDS
        enough = max(_SNAPSHOT_WORK_SECONDS, _WORK_PER_SNAPSHOT_TIME * self.snapshot_seconds)
        # Messages hold paths and user names, which must leave the journal of a quiet sensor too.
        return self.work_seconds > (0 if is_old else enough) or (is_old and self.has_journal)


class Worker:
    """Owns the shards that its log assigns. Any thread may replace its `defaults`."""

    def __init__(self, log: Log, defaults: Defaults, publishes_scores: bool = False) -> None:
        self.sensors: dict[str, int] = {}  # those owned, and their shards
        self._log, self.defaults, self._publishes_scores = log, defaults, publishes_scores
        self._owned: dict[int, _Owned] = {}
        self._woken: dict[str, float] = {}
        self._failed: dict[int, tuple[float, str]] = {}  # by shard: when, and why
        self._trouble: str | None = "starting"

    @property
    def trouble(self) -> str | None:
        """Why it is not working."""
        return next((why for _, why in self._failed.copy().values()), self._trouble)

    def run(self, stop: threading.Event) -> None:
        """Outlasts any fault of the log, and takes a last snapshot when it is stopped."""
        while not stop.is_set():
            try:
                self.step()
            except LogError as error:
                self._trouble = str(error)
                logger.warning("%s; retrying in %d s", error, _RETRY_SECONDS)
                for number in list(self._owned):  # what was being read may be lost
                    self._let_go(number)
                stop.wait(_RETRY_SECONDS)
        self._hand_over(set(self._owned))

    def step(self, timeout: float = 0.2) -> None:
        """One turn of the loop."""
        assigned = self._log.assigned()
        self._hand_over(self._owned.keys() - assigned)
        self._failed = {n: failure for n, failure in self._failed.items() if n in assigned}
        for number in sorted(assigned - self._owned.keys()):
            if time.time() > self._failed.get(number, (0, ""))[0] + _RETRY_SECONDS:
                self._try(self._recover, number)
        for number, owned in list(self._owned.items()):
            if owned.configured_by is not self.defaults:
                self._try(self._configure, number)
        self._trouble = None
        for number, entries in self._log.read(timeout).items():
            self._try(functools.partial(self._process, entries=entries), number)
        for number in [number for number, owned in self._owned.items() if owned.is_due_a_snapshot]:
            self._try(self._snapshot, number)
        self._wake_those_due()

    def _try(self, action: Callable[[int], None], number: int) -> None:
        """After a failure the shard's state may be ahead of the log, so it is recovered anew."""
        try:
            action(number)
            self._failed.pop(number, None)
        except LogError as error:
            logger.warning("%s; retrying in %d s", error, _RETRY_SECONDS, extra={"shard": number})
            self._failed[number] = time.time(), str(error)
            self._let_go(number)

    def _recover(self, number: int) -> None:
        began, claim = time.monotonic(), self._log.claim(number)
        try:
            shard = Shard(self.defaults, claim.snapshot)
        except ValueError as error:
            fault = first_fault(error) if isinstance(error, ValidationError) else str(error)
            raise InputError(claim.source, f"the sensors cannot be read: {fault}") from error
        self._owned[number] = _Owned(shard)
        shard.redo(claim.history)
        if claim.is_view_lost:
            shard.restate(outbox := Outbox())
            self._log.commit(number, outbox)
        self._list_sensors()
        if sensors := sorted(shard.sensors):
            facts = {"sensors": sensors, "seconds": round(time.monotonic() - began, 2)}
            logger.info("recovered", extra=facts)

    def _configure(self, number: int) -> None:
        """Follows each recovery, so its snapshot also ends a migration or a repair."""
        owned = self._owned[number]
        owned.configured_by = self.defaults
        owned.shard.configure(owned.configured_by)
        if owned.shard.sensors:
            self._snapshot(number)

    def _process(self, number: int, entries: list[Entry]) -> None:
        owned, began = self._owned[number], time.monotonic()
        outbox, known = Outbox(wants_scores=self._publishes_scores), len(owned.shard.sensors)
        owned.shard.apply(entries, outbox)
        owned.shard.report({entry.message.sensor for entry in entries}, outbox)
        self._list_sensors()
        self._log.commit(number, outbox)
        owned.work_seconds += time.monotonic() - began
        for refusal in outbox.refusals[:10]:
            sensor = entries[refusal.position].message.sensor
            logger.warning("refused a message: %s", refusal.reason, extra={"sensor": sensor})
        # A new sensor depends on today's defaults, and an ended run's packets should go.
        is_new = len(owned.shard.sensors) > known
        if is_new or any(isinstance(entry.message, Begin | End | Remove) for entry in entries):
            self._snapshot(number)

    def _snapshot(self, number: int) -> None:
        owned, began = self._owned[number], time.monotonic()
        self._log.snapshot(number, owned.shard.snapshot())
        owned.has_journal = owned.work_seconds > 0
        owned.work_seconds, owned.saved_at = 0, time.monotonic()
        owned.snapshot_seconds = owned.saved_at - began

    def _hand_over(self, numbers: set[int]) -> None:
        for number in numbers:
            try:
                if self._owned[number].work_seconds:
                    self._snapshot(number)
            except LogError as error:
                logger.info("no last snapshot, so the next owner will redo more: %s", error)
            self._let_go(number)

    def _let_go(self, number: int) -> None:
        self._owned.pop(number, None)
        self._list_sensors()
        self._log.release(number)

    def _list_sensors(self) -> None:
        self.sensors = {name: n for n, owned in self._owned.items() for name in owned.shard.sensors}

    def _wake_those_due(self) -> None:
        now = time.time()
        for name, number in self.sensors.items():
            is_due = self._owned[number].shard.sensors[name].deadline <= now
            if is_due and now - self._woken.get(name, 0) > _WAKE_SECONDS:
                self._woken[name] = now
                self._log.append(Wake(sensor=name))
