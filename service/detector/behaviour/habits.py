"""What the site teaches without labels: which of its hosts have long done a thing."""

from collections.abc import Iterator

from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.behaviour.pattern import Signal, between
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S

_MOST_HABITS, _MOST_HOSTS = 2000, 32
_SETTLED_DAYS = 4  # on which a host has shown a habit, before it speaks for the site
_FORGOTTEN_DAYS = 8


class Habits(Stored):
    """For each habit and machine, the last day on which it showed, and on how many it has."""

    is_bare = True
    _days: dict[str, dict[str, list[int]]]

    def __init__(self) -> None:
        self._days = {}

    def note(self, habit: str, machine: str, time: float) -> None:
        """The machine has shown it."""
        today, hosts = int(time // DAY_S), self._days.pop(habit, {})
        if hosts and today - min(hosts.values())[0] >= _FORGOTTEN_DAYS:
            hosts = {one: seen for one, seen in hosts.items() if today - seen[0] < _FORGOTTEN_DAYS}
        if machine in hosts or len(hosts) < _MOST_HOSTS:
            last, count = hosts.get(machine, (today - 1, 0))
            hosts[machine] = [max(today, last), count + (today > last)]
        self._days[habit] = hosts
        if len(self._days) > _MOST_HABITS:
            del self._days[next(iter(self._days))]

    def signals(self, habit: str, machine: str, is_routine: bool) -> Iterator[Signal]:
        """A host's own past speaks for it only in what may be an administrator's routine."""
        hosts = self._days.get(habit, {})
        settled = [host for host, seen in hosts.items() if seen[1] >= _SETTLED_DAYS]
        if others := len(settled) - (machine in settled):
            text = f"{others} other hosts have long done so"
            yield Signal("site_habit", between(others, 1, 6), text)
        if is_routine and machine in hosts:
            days = hosts[machine][1]
            yield Signal("host_habit", between(days, 2, 5), f"it has done so on {days} recent days")
