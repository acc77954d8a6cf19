"""Measures a run's drift now and then, since each time costs as much as scoring thousands."""

from collections.abc import Callable

from flowgauge.service.state.codec import Packable

_INTERVAL = 256  # connections


class Drift(Packable):
    """The share of recent connections that are unlike the training data."""

    share: float | None = None
    connections: int = 0  # when it was measured
    time: float = 0

    def update(
        self,
        measure: Callable[[], float | None],
        connections: int,
        now: float,
        pause_s: float | None,
    ) -> bool:
        """Whether it measured again. Without a pause, any new connection is enough."""
        is_stale = connections > min(2 * self.connections, self.connections + _INTERVAL)
        is_due = (
            is_stale and now >= self.time + pause_s if pause_s else connections > self.connections
        )
        if is_due:
            self.share, self.connections, self.time = measure(), connections, now
        return is_due
