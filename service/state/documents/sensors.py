"""Documents about a sensor, its runs and what was changed in it."""

from typing import Any, Literal

from pydantic import Field

from flowgauge.eval.metrics.hosts import HostQuality
from flowgauge.eval.metrics.policies import Policy
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.counts import Counts
from flowgauge.service.state.detections import RuleUse
from flowgauge.service.state.documents.base import Document
from flowgauge.service.state.documents.learning import Comparison
from flowgauge.service.state.documents.thresholds import Bounds, InForce, NearFinding, Scope, SetBy
from flowgauge.service.state.suppression import Suppression


class ActiveRule(Packable):
    """A suppression rule in force, and how many alerts it has silenced."""

    id: str
    rule: Suppression
    description: str
    who: str
    reason: str
    time: float
    expires: float | None
    silenced: int = 0
    origin: str | None = None  # the sensor from whose tuning file it came, if that is another


class Totals(Packable):
    """Over all of a sensor's runs. They only grow."""

    counts: Counts = Counts()
    connections: int = 0
    alerts: int = 0
    suppressed: int = 0
    findings: int = 0
    incidents: int = 0
    one_sided: int = 0  # finished connections of which only one direction was seen
    verdicts: int = 0
    labels_learned: int = 0
    refits: int = 0
    threshold_changes: int = 0
    refused: int = 0
    lost: int = 0  # messages that never came, or expired


class Status(Document):
    """A sensor as it stands. `threshold` and the fields after it are those of connections."""

    kind = "status"

    live: bool
    active: bool = Field(description="It is live, or a replay has not ended")
    threshold: float
    policy: Policy | None
    policy_holds: str | None = Field(description="Why the policy is holding still")
    policy_note: str | None = Field(default=None, description="How near its goal the policy is")
    expires: float | None
    undoes: str | None = Field(description="The change that an undo would take back")
    set_by: SetBy | None = None
    findings: InForce = Field(default=InForce(), description="The threshold of behaviour findings")
    suppressions: list[ActiveRule]
    promoted: int
    shadow: int | None
    frozen: bool
    run: str | None
    last_traffic: float | None
    last_label: float | None
    totals: Totals

    def threshold_of(self, scope: Scope) -> float:
        """The one in force."""
        return self.findings.threshold if scope == "findings" else self.threshold


class RunReport(Document):
    """A replay, or a live link's endless run, so far."""

    kind = "run"

    name: str
    who: str
    state: Literal["live", "running", "stalled", "finished", "interrupted"]
    began: float
    clock: float | None = Field(description="The traffic's latest time, if it has times")
    counts: Counts
    lost: int
    connections: int
    threshold: float = Field(description="The latest that its connections were scored at")
    thresholds: dict[Scope, Bounds] = Field(default={}, description="The lowest and the highest")
    alerts: int
    alerts_by_activity: dict[str, int] = Field(description="Without those that were suppressed")
    suppressed: int
    findings: int = Field(default=0, description="Those that reached their threshold")
    suppressed_findings: int = 0
    incidents: int
    incidents_by_priority: dict[str, int] = {}
    home: list[str] = Field(default=[], description="The networks that count as ours")
    home_assumed: bool = Field(default=False, description="They were inferred, not given")
    warnings: list[str] = Field(default=[], description="About the input, such as a cut-off file")
    passed_over: str = Field(default="", description="What of its input was not used, and why")
    detections: list[RuleUse] = Field(default=[], description="The user's own Sigma rules")
    label_words: str = Field(default="", description="How each word of its labels was read")
    labels_asked: int
    labels_learned: int
    refits_adopted: int
    refits_refused: int
    drift: float | None
    figures: dict[str, Any] | None = Field(description="As `score --json`, if it has labels")
    by_host: HostQuality | None = Field(
        default=None, description="From its labels, or else from verdicts on its incidents"
    )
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
    span: int  # seconds: 60 or 3600
    start: float  # seconds since 1970, by the traffic's clock
    seconds: float = 0
    counts: Array  # as `eval.metrics.sweep` lays them out
    findings: Array | None = None  # as `counts`, of behaviour findings; None if there were none
    near_findings: dict[str, NearFinding] = {}  # by key; only an hour's slice has them
    outcomes: Array  # tp, fp, fn, tn
    steps: dict[str, Array] = {}  # by label, as in `Breakdown`
    named: dict[str, dict[str, int]] = {}
    alerts: int = 0
    flagged: int = 0  # finished connections that reached the threshold, suppressed or not
    incidents: int = 0  # opened above low priority
    refits: int = 0
    threshold: float = 0  # the latest
    thresholds: Bounds | None = None
    drift: float | None = None


class Change(Document):
    """The audit record."""

    kind = "change"

    subject: Literal["threshold", "suppression", "model"]
    scope: Scope = Field(default="connections", description="Which threshold")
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
