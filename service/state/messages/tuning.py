"""Commands that change what alerts: thresholds and suppression rules."""

from typing import Annotated, Literal

from pydantic import Field

from flowgauge.eval.metrics.policies import Policy, Probability
from flowgauge.service.state.counts import Moment
from flowgauge.service.state.documents.thresholds import Scope
from flowgauge.service.state.messages.base import Explained, Id
from flowgauge.service.state.suppression import Suppression


class SetThreshold(Explained):
    """A threshold, a policy, or a policy that starts from a threshold.

    With neither, it ends the policy and keeps the threshold that the policy had reached.
    """

    kind: Literal["set_threshold"] = "set_threshold"
    scope: Scope = "connections"
    threshold: Probability | None = None
    policy: Policy | None = None
    expires: Moment | None = None
    given: Moment | None = None  # if not now, as when it comes from a tuning file

    def starting_from(self, former: float) -> float:
        """The threshold that it puts in force."""
        threshold = former if self.threshold is None else self.threshold
        if self.policy:
            return min(max(threshold, self.policy.floor), self.policy.ceiling)
        return threshold


class Undo(Explained):
    """Takes back the latest change of one threshold."""

    kind: Literal["undo"] = "undo"
    scope: Scope = "connections"
    change: Id | None = None  # refused unless this is the one in force


class Suppress(Explained):
    """Adds a suppression rule."""

    kind: Literal["suppress"] = "suppress"
    rule: Suppression
    expires: Moment | None = None
    incidents: list[Id] = []  # stored ones that it covers
    given: Moment | None = None
    origin: Annotated[str, Field(max_length=64)] | None = None


class Unsuppress(Explained):
    """Removes a suppression rule."""

    kind: Literal["unsuppress"] = "unsuppress"
    rule: Id
    incidents: list[Id] = []


TuningCommand = SetThreshold | Undo | Suppress | Unsuppress
