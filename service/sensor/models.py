"""Which model a sensor's runs start from, and the versions that it has kept."""

import functools

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.learning import MOST_VERSIONS, ModelFile, Version
from flowgauge.service.state.outbox import Outbox, RefusedError

_RESTATEMENT_INTERVAL_S = 43200


@functools.lru_cache(4)
def opened(content: bytes) -> Model:
    """A model that came in a message."""
    try:
        return Model.from_bytes(content)
    except InputError as error:
        raise RefusedError(str(error)) from error


class Models(Packable):
    """Verdicts are no part of this: they are taught to whichever version is promoted."""

    sensor: str
    versions: dict[int, Version] = {}  # the latest, and the promoted one
    promoted: tuple[int, bytes] = (0, b"")
    restatement_due: float = 0
    candidate: tuple[int, bytes] | None = None
    frozen: bool = False
    # What a live run had learned under format version 1. It stands in until the next promotion.
    inherited: bytes | None = None

    @property
    def in_use(self) -> bytes:
        """The file of the model that verdicts are taught to."""
        return self.inherited or self.promoted[1]

    def keep(self, model: Model, origin: str, who: str, now: float, out: Outbox) -> int:
        """Publish it as the next version, and return its number."""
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
        """Later runs start from it."""
        if number not in self.versions:
            raise RefusedError(f"version {number} is no longer kept")
        self.promoted, self.inherited = (number, content), None

    def restate(self, now: float, out: Outbox) -> None:
        """So that the promoted version, and with it an idle sensor's status, outlives retention."""
        self.restatement_due = now + _RESTATEMENT_INTERVAL_S
        self._publish(*self.promoted, now, out)

    def _publish(self, number: int, content: bytes, now: float, out: Outbox) -> None:
        out.put(
            self.versions[number].model_copy(update={"time": now}),
            ModelFile(sensor=self.sensor, id=str(number), time=now, content=content),
        )
