"""Documents about verdicts and model versions."""

from flowgauge.eval.metrics.rates import Rates
from flowgauge.service.state.codec import Packable, PackedRecords
from flowgauge.service.state.documents.base import Document

MOST_VERSIONS = 200  # of a sensor's model


class Contender(Packable):
    threshold: float
    alerts: int
    rates: Rates


class Comparison(Packable):
    """The candidate's threshold is the lowest that raises no more alerts than were raised."""

    version: int
    connections: int
    shared_alerts: int
    current: Contender
    candidate: Contender


class Verdict(Document):
    """Has its subject as its id."""

    kind = "verdict"

    run: str
    label: str
    who: str
    learned: bool
    probability: float
    alert: bool
    chance: float
    moment: float  # when its traffic was
    records: PackedRecords


class Version(Document):
    kind = "version"

    number: int
    kept: float
    origin: str
    who: str
    labels_learned: int


class ModelFile(Document):
    """Has its version's id."""

    kind = "model"

    content: bytes
