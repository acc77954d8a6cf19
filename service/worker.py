"""The one loop: recover, read, apply, commit, and now and then snapshot."""

import functools
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from flowgauge.service.log.interface import Log, LogError
from flowgauge.service.sensor.sensor import Defaults
from flowgauge.service.sensor.shard import Shard
from flowgauge.service.state.messages.base import Remove, Wake
from flowgauge.service.state.messages.message import Entry
from flowgauge.service.state.messages.traffic import Begin, End
from flowgauge.service.state.outbox import Outbox

_WORK_A_SNAPSHOT = 5  # seconds, which is then also the most that a recovery must do again
_LONGEST_UNSAVED = 60  # seconds
_RETRY_DELAY = 3
_WAKE_INTERVAL = 5

logger = logging.getLogger(__name__)


@dataclass
class _Owned:
    shard: Shard
    work: float = 0  # since the last snapshot
    saved_at: float = field(default_factory=time.monotonic)

    @property
    def is_due_a_snapshot(self) -> bool:
        is_old = time.monotonic() - self.saved_at > _LONGEST_UNSAVED
        return self.work > (0 if is_old else _WORK_A_SNAPSHOT)


class Worker:
    def __init__(self, log: Log, defaults: Defaults, publishes_scores: bool = False) -> None:
        self.sensors: dict[str, int] = {}  # those owned, and their shards
        self._log, self._defaults, self._publishes_scores = log, defaults, publishes_scores
        self._owned: dict[int, _Owned] = {}
        self._woken: dict[str, float] = {}
        self._failed: dict[int, tuple[float, str]] = {}  # by shard: when, and why
        self._trouble: str | None = "starting"

    @property
    def trouble(self) -> str | None:
        return next((why for _, why in self._failed.copy().values()), self._trouble)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self.step()
            except LogError as error:
                self._trouble = str(error)
                logger.warning("%s; retrying in %d s", error, _RETRY_DELAY)
                for number in list(self._owned):  # what was being read may be lost
                    self._let_go(number)
                stop.wait(_RETRY_DELAY)
        self._hand_over(set(self._owned))

    def step(self, timeout: float = 0.2) -> None:
        assigned = self._log.assigned()
        self._hand_over(self._owned.keys() - assigned)
        self._failed = {n: failure for n, failure in self._failed.items() if n in assigned}
        for number in sorted(assigned - self._owned.keys()):
            if number not in self._failed or time.time() > self._failed[number][0] + _RETRY_DELAY:
                self._try(self._recover, number)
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
            logger.warning("%s; retrying in %d s", error, _RETRY_DELAY, extra={"shard": number})
            self._failed[number] = time.time(), str(error)
            self._let_go(number)

    def _recover(self, number: int) -> None:
        began, claim = time.monotonic(), self._log.claim(number)
        owned = self._owned[number] = _Owned(Shard(self._defaults, claim.snapshot))
        for entries in claim.history:
            owned.shard.apply(entries, Outbox(wants_alerts=False))
            owned.work = time.monotonic() - began
        self._list_sensors()
        if sensors := sorted(owned.shard.sensors):
            facts = {"sensors": sensors, "seconds": round(time.monotonic() - began, 2)}
            logger.info("recovered", extra=facts)

    def _process(self, number: int, entries: list[Entry]) -> None:
        owned, began = self._owned[number], time.monotonic()
        outbox, known = Outbox(wants_scores=self._publishes_scores), len(owned.shard.sensors)
        owned.shard.apply(entries, outbox)
        owned.shard.report({entry.message.sensor for entry in entries}, outbox)
        self._list_sensors()
        self._log.commit(number, outbox)
        owned.work += time.monotonic() - began
        for refusal in outbox.refusals[:10]:
            sensor = entries[refusal.position].message.sensor
            logger.warning("refused a message: %s", refusal.reason, extra={"sensor": sensor})
        # A new sensor depends on today's defaults, and an ended run's packets should go.
        is_new = len(owned.shard.sensors) > known
        if is_new or any(isinstance(entry.message, Begin | End | Remove) for entry in entries):
            self._snapshot(number)

    def _snapshot(self, number: int) -> None:
        owned = self._owned[number]
        self._log.snapshot(number, owned.shard.snapshot())
        owned.work, owned.saved_at = 0, time.monotonic()

    def _hand_over(self, numbers: set[int]) -> None:
        for number in numbers:
            try:
                if self._owned[number].work:
                    self._snapshot(number)
            except LogError as error:
                logger.info("no parting snapshot, so the next owner will redo more: %s", error)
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
            if is_due and now - self._woken.get(name, 0) > _WAKE_INTERVAL:
                self._woken[name] = now
                self._log.append(Wake(sensor=name))
