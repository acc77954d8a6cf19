"""Which model a sensor's runs start from, and the versions that it has kept."""

from feature_extractor.errors import InputError
from service.documents import ModelFile, Version
from service.learner.model import Model
from service.packing import Packable
from service.sensor.outbox import Outbox, RefusedError
from service.sensor.shadow import Shadow

CHECKPOINT_DELAY = 600  # seconds from a verdict until what it taught is kept as a version


def opened(content: bytes) -> Model:
    try:
        return Model.from_bytes(content)
    except InputError as error:
        raise RefusedError(str(error)) from error


class Models(Packable):
    sensor: str
    versions: int = 0
    promoted: tuple[int, bytes] = (0, b"")
    candidate: tuple[int, bytes] | None = None
    frozen: bool = False
    checkpoint_due: float | None = None

    def keep(self, model: Model, origin: str, who: str, now: float, out: Outbox) -> int:
        self.versions += 1
        key = {"sensor": self.sensor, "id": str(self.versions), "time": now}
        facts = {"origin": origin, "who": who, "labels_learned": model.info.labels_learned}
        out.put(
            Version.model_validate(key | facts | {"number": self.versions}),
            ModelFile.model_validate(key | {"content": model.to_bytes()}),
        )
        return self.versions

    def note_learning(self, now: float) -> None:
        self.checkpoint_due = self.checkpoint_due or now + CHECKPOINT_DELAY

    def new_shadow(self) -> Shadow | None:
        return Shadow.of(*self.candidate) if self.candidate else None
