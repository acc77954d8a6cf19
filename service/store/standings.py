"""The hosts' standings, kept as their incidents come and go and as those age."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from flowgauge.service.detector.hosts import Placed, RaisedSteps, Share, Standing, standing_of
from flowgauge.service.detector.intrusions.acts import Act
from flowgauge.service.detector.intrusions.suspicion import raised_steps
from flowgauge.service.state.priorities import Priority

_Key = tuple[str, str]  # a sensor, and a host's key there


class _Entry(NamedTuple):
    priority: Priority | None
    standing: Standing
    clocks: Mapping[str, float]  # as they were when it was worked out


class Standings:
    """Iterates from the riskiest host down.

    Risk fades with time, so a standing by earlier clocks ranks its host too high, if anything.
    It is worked out again only once that host is next in line.
    """

    def __init__(self) -> None:
        self.placed: dict[str, Placed] = {}  # by the incident's id; the longest here first
        self._runs = Counter[tuple[str, str]]()
        self._shares: dict[_Key, dict[str, list[Share]]] = defaultdict(dict)  # likewise
        self._firm: dict[str, dict[str, list[Act]]] = defaultdict(dict)  # by sensor, and likewise
        self._raised: dict[str, RaisedSteps] = defaultdict(dict)  # by sensor
        self._clocks: Mapping[str, float] = {}
        self._entries: dict[_Key, _Entry] = {}
        self._in_order: list[tuple[int, float, str, str]] = []  # their standings' `order`
        self._changed: set[_Key] = set()  # their entries say nothing any more
        self._may_rise: set[_Key] = set()

    @property
    def runs(self) -> list[tuple[str, str]]:
        """Of the incidents, each with its sensor."""
        return list(self._runs)

    def replace(self, ids: Iterable[str], placed: Iterable[Placed]) -> None:
        """Takes out those of the incidents that are here, and puts these in."""
        gone, new = [self.placed.pop(key) for key in ids if key in self.placed], list(placed)
        for one in gone:
            self._take_out(one)
        for one in new:
            self._put_in(one)
        self._runs = +self._runs
        for sensor in {one.incident["sensor"] for one in (*gone, *new) if one.firm}:
            raised = raised_steps([act for own in self._firm[sensor].values() for act in own])
            changes = raised.items() ^ self._raised[sensor].items()
            self._changed.update((sensor, host.key) for (_, host), _ in changes)
            self._raised[sensor] = raised

    def set_clocks(self, clocks: Mapping[str, float]) -> None:
        """The traffic's latest time in each of `runs`. Call it after `replace`."""
        if clocks != self._clocks:
            earlier = ((run, self._clocks[run]) for _, run in self._runs if run in self._clocks)
            went_back = any(clocks.get(run, 0) < then for run, then in earlier)
            self._changed.update(self._entries if went_back else self._may_rise)
            self._clocks = clocks
        while self._changed:
            self._work_out(self._changed.pop())

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Standing]:
        at = 0
        while at < len(self._in_order):
            entry = self._entries[key := self._in_order[at][2:]]
            if entry.clocks is self._clocks:
                yield entry.standing
                at += 1
            else:
                self._work_out(key)  # which may move it down

    def of(self, sensor: str, key: str) -> Standing | None:
        """One host's, if it has an incident here."""
        self._work_out((sensor, key))
        return entry.standing if (entry := self._entries.get((sensor, key))) else None

    def by_priority(self) -> Counter[Priority | None]:
        """How many hosts have each as their highest."""
        return Counter([entry.priority for entry in self._entries.values()])

    def _put_in(self, one: Placed) -> None:
        name, sensor = one.incident["id"], one.incident["sensor"]
        self.placed[name] = one
        self._runs[sensor, one.incident["run"]] += 1
        if one.firm:
            self._firm[sensor][name] = one.firm
        for share in one.shares:
            self._shares[sensor, share.host.key].setdefault(name, []).append(share)
            self._changed.add((sensor, share.host.key))

    def _take_out(self, one: Placed) -> None:
        name, sensor = one.incident["id"], one.incident["sensor"]
        self._runs[sensor, one.incident["run"]] -= 1
        self._firm[sensor].pop(name, None)
        for share in one.shares:
            self._shares[sensor, share.host.key].pop(name, None)
            self._changed.add((sensor, share.host.key))

    def _work_out(self, key: _Key) -> None:
        self._may_rise.discard(key)
        if former := self._entries.pop(key, None):
            del self._in_order[bisect.bisect_left(self._in_order, former.standing.order)]
        # The latest to be placed come first, since they know their hosts best.
        if shares := [share for own in reversed(self._shares[key].values()) for share in own]:
            standing = standing_of(shares, self._raised[key[0]], self._clocks)
            self._entries[key] = _Entry(standing.priority, standing, self._clocks)
            bisect.insort(self._in_order, standing.order)
            if len(shares) > 1 and not standing.only_fades:
                self._may_rise.add(key)
        else:
            del self._shares[key]
