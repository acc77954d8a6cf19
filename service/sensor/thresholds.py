"""A threshold as a stack: the top is in force, and an undo or expiry uncovers the next."""

from flowgauge.eval.metrics.policies import Policy
from flowgauge.service.state.codec import Packable
from flowgauge.service.state.messages.tuning import SetThreshold
from flowgauge.service.state.outbox import RefusedError

_DEEPEST = 100


class Setting(Packable):
    change: str | None = None
    threshold: float
    policy: Policy | None = None
    expires: float | None = None


class Thresholds(Packable):
    stack: list[Setting]

    @property
    def current(self) -> Setting:
        return self.stack[-1]

    @property
    def undoable(self) -> str | None:
        return self.current.change if len(self.stack) > 1 else None

    def push(self, command: SetThreshold) -> None:
        threshold = self.current.threshold if command.threshold is None else command.threshold
        if policy := command.policy:
            threshold = min(max(threshold, policy.floor), policy.ceiling)
        self.stack.append(
            Setting(change=command.id, threshold=threshold, policy=policy, expires=command.expires)
        )
        if len(self.stack) > _DEEPEST:
            del self.stack[0 if self.stack[1].expires is None else 1]  # the bottom never expires

    def undo(self, change: str | None) -> None:
        if not self.undoable:
            raise RefusedError("there is no change to undo")
        if change not in (None, self.undoable):
            raise RefusedError("that change is not the one in force; undo the later ones first")
        self.stack.pop()

    def expire(self, now: float) -> bool:
        """Whether the setting in force was one of those that expired."""
        before = self.current
        self.stack = [s for s in self.stack if s.expires is None or s.expires > now]
        return self.current is not before
