"""The sensors that share one log, and are snapshotted and handed over together."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from flowgauge.service.sensor import (
    commands,
    context,
    explaining,
    learning,
    retuning,
    traffic,
    triage,
)
from flowgauge.service.sensor.sensor import Defaults, Sensor
from flowgauge.service.state.codec import FORMAT_VERSION
from flowgauge.service.state.documents.base import Outcome, Removal
from flowgauge.service.state.messages.base import Gap, Remove, Wake
from flowgauge.service.state.messages.context import SetContext
from flowgauge.service.state.messages.detections import SetDetections
from flowgauge.service.state.messages.learning import (
    Freeze,
    Judge,
    Review,
    Save,
    StopShadow,
    UseModel,
)
from flowgauge.service.state.messages.message import Entry, Message, is_answered
from flowgauge.service.state.messages.retuning import ApplyTuning
from flowgauge.service.state.messages.traffic import (
    Batch,
    Begin,
    End,
    Live,
    Observed,
    Packets,
    Traffic,
)
from flowgauge.service.state.messages.triage import Notified, Triage
from flowgauge.service.state.messages.tuning import SetThreshold, Suppress, Undo, Unsuppress
from flowgauge.service.state.outbox import Outbox, Refusal, RefusedError
from flowgauge.service.state.snapshot import Snapshot, join, split

MOST_SENSORS = 256
MOST_EXTRACTORS = 8  # each can grow to 850 MB

_HANDLERS: dict[type, Callable[[Sensor, Any, Outbox], int | None]] = {
    Begin: traffic.begin,
    Batch: traffic.replayed,
    Packets: traffic.replayed,
    End: traffic.replayed,
    Live: traffic.live,
    Observed: traffic.live,
    Wake: lambda *_: None,
    SetThreshold: commands.set_threshold,
    Undo: commands.undo,
    Suppress: commands.suppress,
    Unsuppress: commands.unsuppress,
    ApplyTuning: retuning.apply_tuning,
    Judge: learning.judge,
    Review: explaining.review,
    Freeze: learning.freeze,
    Save: learning.save,
    UseModel: learning.use_model,
    StopShadow: learning.stop_shadow,
    Triage: triage.triage,
    Notified: triage.notified,
    SetContext: context.set_context,
    SetDetections: context.set_detections,
}

logger = logging.getLogger(__name__)


class Shard:
    """Applies each message to the sensor that it names, which it makes if need be."""

    def __init__(self, defaults: Defaults, snapshot: Snapshot | None = None) -> None:
        self._defaults = defaults
        self._packed: dict[str, Snapshot] = {}  # of sensors that have not changed since
        stored = join(snapshot or {})
        self.sensors = {name: one.validated(Sensor.model_validate) for name, one in stored.items()}
        self._is_upgraded = any(one.version < FORMAT_VERSION for one in stored.values())
        for sensor in self.sensors.values():
            sensor.attach(defaults)

    def redo(self, history: Iterable[Sequence[Entry]]) -> None:
        """Apply what was committed after the snapshot. Its outputs have been published."""
        redone: set[str] = set()
        for entries in history:
            self.apply(entries, Outbox(wants_alerts=False))
            redone |= {message.sensor for _, message in entries if isinstance(message, Traffic)}
        if self._is_upgraded:  # the earlier release has put that traffic in incidents of its own
            for name in redone & self.sensors.keys():
                for run in self.sensors[name].active_runs:
                    run.incidents.forget_open_ones()

    def configure(self, defaults: Defaults) -> None:
        """Settings are not journalled, so a snapshot must follow before the next message."""
        self._defaults = defaults
        for sensor in self.sensors.values():
            sensor.configure(defaults)
        self._packed.clear()

    def apply(self, entries: Sequence[Entry], out: Outbox) -> None:
        """A message that cannot be applied is refused, and the others go on."""
        for position, (time, message) in enumerate(entries):
            try:
                self._apply(message, time, out)
            except RefusedError as refusal:
                self._refuse(position, entries[position], str(refusal), out)
            except (ArithmeticError, LookupError, ValueError, TypeError):
                # Our own fault, and it would recur at every restart if the message were retried.
                logger.exception("a message could not be applied", extra={"sensor": message.sensor})
                self._refuse(position, entries[position], "an internal error; see the log", out)

    def report(self, names: set[str], out: Outbox) -> None:
        """Publish the status of these sensors."""
        for name in sorted(names & self.sensors.keys()):
            self.sensors[name].report(out)

    def restate(self, out: Outbox) -> None:
        """Publish again what the sensors still know, for a view that has lost it."""
        for sensor in self.sensors.values():
            sensor.restate(out)
        self._packed.clear()

    def snapshot(self) -> Snapshot:
        """Only sensors that have had a message since the last one are packed again."""
        snapshot: Snapshot = {}
        for name, sensor in self.sensors.items():
            if name not in self._packed:
                self._packed[name] = split(name, sensor)
            snapshot |= self._packed[name]
        return snapshot

    def _apply(self, message: Message, time: float, out: Outbox) -> None:
        if isinstance(message, Gap):
            for sensor in self.sensors.values():
                sensor.totals.lost += message.messages
                sensor.report(out)
            self._packed.clear()
            return
        if isinstance(message, Begin) and message.packets:
            runs = (run for sensor in self.sensors.values() for run in sensor.runs.values())
            if sum(bool(run.intake.extractor) for run in runs) >= MOST_EXTRACTORS:
                raise RefusedError(
                    f"{MOST_EXTRACTORS} runs of packets have not ended; send records"
                )
        sensor = self._sensor(message.sensor, time, out)
        if isinstance(message, Remove):
            del self.sensors[sensor.name]
            key = {"sensor": sensor.name, "id": message.id, "time": time}
            out.put(Removal.model_validate(key | {"who": message.who}), Outcome.model_validate(key))
            return
        sensor.now = max(sensor.now, time)
        commands.pass_time(sensor, out)
        version = _HANDLERS[type(message)](sensor, message, out)
        if isinstance(message, Traffic):
            sensor.last_traffic = time
        if is_answered(message):
            out.put(Outcome(sensor=sensor.name, id=message.id, time=time, version=version))

    def _sensor(self, name: str, time: float, out: Outbox) -> Sensor:
        self._packed.pop(name, None)
        if name not in self.sensors:
            if len(self.sensors) >= MOST_SENSORS:
                raise RefusedError(f"there are {MOST_SENSORS} sensors already, which is the limit")
            self.sensors[name] = Sensor.new(name, self._defaults, time, out)
        return self.sensors[name]

    def _refuse(self, position: int, entry: Entry, reason: str, out: Outbox) -> None:
        time, message = entry
        out.refusals.append(Refusal(position, reason))
        if sensor := self.sensors.get(message.sensor):
            sensor.totals.refused += 1
        if is_answered(message):
            out.put(Outcome(sensor=message.sensor, id=message.id, time=time, refusal=reason))
