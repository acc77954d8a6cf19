"""Documents about a sensor, its runs and what was changed in it."""

from typing import Any, Literal

from pydantic import Field

from flowgauge.eval.metrics.policies import Policy
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.base import Document
from flowgauge.service.state.documents.learning import Comparison
from flowgauge.service.state.messages.traffic import Counts
from flowgauge.service.state.suppression import Suppression


class ActiveRule(Packable):
    id: str
    rule: Suppression
    description: str
    who: str
    reason: str
    time: float
    expires: float | None
    silenced: int = 0


class Totals(Packable):
    """Over all of a sensor's runs. They only grow."""

    counts: Counts = Counts()
    connections: int = 0
    alerts: int = 0
    suppressed: int = 0
    incidents: int = 0
    verdicts: int = 0
    labels_learned: int = 0
    refits: int = 0
    threshold_changes: int = 0
    refused: int = 0
    lost: int = 0  # messages that never came, or expired


class Status(Document):
    kind = "status"

    live: bool
    active: bool = Field(description="It is live, or a replay has not ended")
    threshold: float
    policy: Policy | None
    policy_holds: str | None = Field(description="Why the policy is holding still")
    expires: float | None
    undoes: str | None = Field(description="The change that an undo would take back")
    suppressions: list[ActiveRule]
    promoted: int
    shadow: int | None
    frozen: bool
    run: str | None
    last_traffic: float | None
    last_label: float | None
    totals: Totals


class RunReport(Document):
    kind = "run"

    name: str
    who: str
    state: Literal["live", "running", "finished", "interrupted"]
    began: float
    clock: float | None = Field(description="The traffic's latest time, if it has times")
    counts: Counts
    lost: int
    connections: int
    threshold: float
    alerts: int
    alerts_by_activity: dict[str, int]
    suppressed: int
    incidents: int
    labels_asked: int
    labels_learned: int
    refits_adopted: int
    refits_refused: int
    drift: float | None
    figures: dict[str, Any] | None = Field(description="As `score --json`, if it has labels")
    warning: str | None = Field(None, description="Why those figures may flatter the model")
    shadow: Comparison | None


class Breakdown(Document):
    """A run's labelled connections, by their label."""

    kind = "breakdown"

    steps: dict[str, Array] = {}  # counts on the grid of thresholds
    named: dict[str, dict[str, int]] = {}  # what they were taken for


class Slice(Document):
    """A minute or an hour of a run's traffic."""

    kind = "slice"

    run: str
    span: int
    start: float
    seconds: float = 0
    counts: Array  # as `eval.sweep` lays them out
    outcomes: Array  # tp, fp, fn, tn
    alerts: int = 0
    incidents: int = 0
    refits: int = 0
    threshold: float = 0
    drift: float | None = None


class Change(Document):
    """The audit record."""

    kind = "change"

    subject: Literal["threshold", "suppression", "model"]
    action: str
    who: str
    reason: str = ""
    detail: str = ""
    run: str | None = None
    clock: float | None = Field(None, description="The traffic's time")
    before: float | None = None
    threshold: float | None = None
    policy: Policy | None = None
    expires: float | None = None
    version: int | None = Field(None, description="The model in force from then on")
