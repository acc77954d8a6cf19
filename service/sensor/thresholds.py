"""A sensor's two thresholds. Each is a stack: an undo or an expiry uncovers the one beneath."""

from flowgauge.eval.metrics.policies import Policy
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.documents.thresholds import FINDING_THRESHOLD, Scope, SetBy
from flowgauge.service.state.messages.tuning import SetThreshold
from flowgauge.service.state.outbox import RefusedError

SCOPES: tuple[Scope, ...] = ("connections", "findings")
_DEEPEST = 100


class Setting(Packable):
    """One change of a threshold. A policy moves `threshold` in place."""

    change: str | None = None  # the id of the command that made it
    threshold: float
    policy: Policy | None = None
    expires: float | None = None  # seconds since 1970, by the service's clock
    set_by: SetBy | None = None


class Thresholds(Packable):
    """One for connections and one for findings, so that quieting probes hides no beacon."""

    stack: list[Setting]  # for connections
    finding_stack: list[Setting] = [Setting(threshold=FINDING_THRESHOLD)]

    @classmethod
    def starting_at(cls, connections: float, findings: float) -> "Thresholds":
        """For a new sensor."""
        return cls(
            stack=[Setting(threshold=connections)], finding_stack=[Setting(threshold=findings)]
        )

    @property
    def current(self) -> Setting:
        """The one in force for connections."""
        return self.stack[-1]

    @property
    def has_policy(self) -> bool:
        """Whether either threshold follows one."""
        return any(self.in_force(scope).policy for scope in SCOPES)

    @property
    def expiries(self) -> list[float]:
        """When the timed settings end, those that are covered too."""
        return [s.expires for s in self.stack + self.finding_stack if s.expires is not None]

    def in_force(self, scope: Scope) -> Setting:
        """The top of a stack."""
        return self._stack(scope)[-1]

    def latest_change(self, scope: Scope) -> str | None:
        """The id of the change that an undo would take back."""
        return self.in_force(scope).change if len(self._stack(scope)) > 1 else None

    def push(self, command: SetThreshold, now: float) -> None:
        """Put a new setting in force."""
        stack, policy = self._stack(command.scope), command.policy
        if command.threshold is None and not policy and not stack[-1].policy:
            raise RefusedError("there is no policy to end")
        if policy and policy.goal == "fp_rate" and command.scope == "findings":
            raise RefusedError(
                "findings are not sampled at random, so they have no false-positive rate to follow"
            )
        if policy and policy.goal == "false_incidents_a_day" and command.scope != "findings":
            raise RefusedError("a rate of false incidents is a goal for the findings' threshold")
        setting = Setting(
            change=command.id,
            threshold=command.starting_from(stack[-1].threshold),
            policy=policy,
            expires=command.expires,
            set_by=SetBy(who=command.who, time=command.given or now, reason=command.reason),
        )
        stack.append(setting)
        if len(stack) > _DEEPEST:
            del stack[0 if stack[1].expires is None else 1]  # the bottom never expires

    def undo(self, scope: Scope, change: str | None) -> None:
        """Take back the setting in force, which must be `change` if that is given."""
        if not (latest := self.latest_change(scope)):
            raise RefusedError("there is no change to undo")
        if change not in (None, latest):
            raise RefusedError("that change is not the one in force; undo the later ones first")
        self._stack(scope).pop()

    def take_back(self, scope: Scope, change: str | None) -> bool:
        """Drop a setting wherever it lies, and say whether it was the one in force."""
        stack, before = self._stack(scope), self.in_force(scope)
        stack[1:] = [setting for setting in stack[1:] if setting.change != change]
        return stack[-1] is not before

    def expire(self, scope: Scope, now: float) -> bool:
        """Drop what has expired, and say whether the setting in force was among it."""
        stack, before = self._stack(scope), self.in_force(scope)
        stack[:] = [s for s in stack if s.expires is None or s.expires > now]
        return stack[-1] is not before

    def _stack(self, scope: Scope) -> list[Setting]:
        return self.finding_stack if scope == "findings" else self.stack
