"""Which model a sensor's runs start from, and the versions that it has kept."""

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.sensor.shadow import Shadow
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.learning import MOST_VERSIONS, ModelFile, Version
from flowgauge.service.state.outbox import Outbox, RefusedError

_RESTATEMENT_INTERVAL = 43200
CHECKPOINT_DELAY = 600  # seconds from a verdict until what it taught is kept as a version


def opened(content: bytes) -> Model:
    try:
        return Model.from_bytes(content)
    except InputError as error:
        raise RefusedError(str(error)) from error


class Models(Packable):
    sensor: str
    versions: dict[int, Version] = {}  # the latest, and the promoted one
    promoted: tuple[int, bytes] = (0, b"")
    restatement_due: float = 0
    candidate: tuple[int, bytes] | None = None
    frozen: bool = False
    checkpoint_due: float | None = None

    def keep(self, model: Model, origin: str, who: str, now: float, out: Outbox) -> int:
        number = max(self.versions, default=0) + 1
        self.versions[number] = Version(
            sensor=self.sensor,
            id=str(number),
            time=now,
            kept=now,
            number=number,
            origin=origin,
            who=who,
            labels_learned=model.info.labels_learned,
        )
        for old in set(list(self.versions)[:-MOST_VERSIONS]) - {self.promoted[0]}:
            del self.versions[old]
        self._publish(number, model.to_bytes(), now, out)
        return number

    def promote(self, number: int, content: bytes) -> None:
        if number not in self.versions:
            raise RefusedError(f"version {number} is no longer kept")
        self.promoted = number, content

    def restate_if_due(self, now: float, out: Outbox) -> None:
        """So that the promoted version, and with it an idle sensor's status, outlives retention."""
        if now >= self.restatement_due:
            self.restatement_due = now + _RESTATEMENT_INTERVAL
            self._publish(*self.promoted, now, out)

    def _publish(self, number: int, content: bytes, now: float, out: Outbox) -> None:
        out.put(
            self.versions[number].model_copy(update={"time": now}),
            ModelFile(sensor=self.sensor, id=str(number), time=now, content=content),
        )

    def note_learning(self, now: float) -> None:
        self.checkpoint_due = self.checkpoint_due or now + CHECKPOINT_DELAY

    def new_shadow(self) -> Shadow | None:
        return Shadow.of(*self.candidate) if self.candidate else None
