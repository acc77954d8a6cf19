"""The parts of a sensor's documents that describe its two thresholds."""

from typing import Literal

from pydantic import Field

from flowgauge.eval.metrics.policies import Policy
from flowgauge.service.state.codec import Packable

Scope = Literal["connections", "findings"]
"""What a threshold applies to: the classifier's connections, or behaviour findings."""

Bounds = tuple[float, float]
"""The lowest and the highest threshold that some traffic was scored at."""

FINDING_THRESHOLD = 0.5
STEP_PREFIX = "step-"  # begins the id of each change that a policy makes
MOST_NEAR_FINDINGS = 20  # kept for each hour


def widened(bounds: Bounds | None, threshold: float) -> Bounds:
    """With one more threshold."""
    low, high = bounds or (threshold, threshold)
    return min(low, threshold), max(high, threshold)


class SetBy(Packable):
    """Who set a threshold, when and why."""

    who: str = ""
    time: float | None = None
    reason: str = ""


class InForce(Packable):
    """A threshold as it stands."""

    threshold: float = FINDING_THRESHOLD
    policy: Policy | None = None
    policy_holds: str | None = Field(default=None, description="Why the policy is holding still")
    policy_note: str | None = Field(default=None, description="How near its goal the policy is")
    expires: float | None = None
    undoes: str | None = Field(default=None, description="The change that an undo would take back")
    set_by: SetBy | None = None


class NearFinding(Packable):
    """A finding that stayed under the threshold, which a lower one would have raised."""

    probability: float
    priority: str
    activity: str
    host: str
    summary: str
