"""Decides, alert by alert, which incident each belongs to.

An alert joins the incident of its source, or else the crowd at its target. A source that stands
out keeps an incident of its own, so that neither a flood nor false alarms can swallow it.
"""

from dataclasses import dataclass

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.service.detector.incidents.keys import Signatures
from flowgauge.service.state.codec import Packable

MOST_OPEN = 10_000
_LONGEST_LIFE = 24 * 12  # slots: a day
_MOST_RIVALS = 3  # sources with their own incidents at one service; further ones are a crowd


@dataclass(slots=True)
class Group:
    number: int
    source: int
    host: int
    service: int
    first_slot: int
    slot: int
    last_source: int
    rivals: int
    is_apart: bool  # it left a crowd, which is still open to others
    alerts: int = 0
    streak: int = 0  # alerts in a row from the last source
    is_crowd: bool = False
    has_many_targets: bool = False

    def is_over(self, slot: int) -> bool:
        return slot > self.slot + 1 or slot > self.first_slot + _LONGEST_LIFE

    def welcomes_at_its_service(self) -> bool:
        may_grow = self.alerts == 1 or self.rivals >= _MOST_RIVALS
        return self.is_crowd or (may_grow and not self.has_many_targets)

    def welcomes_at_any_port(self) -> bool:
        return self.alerts == 1 or (self.is_crowd and self.has_many_targets)

    def is_left_by(self, source: int, service: int) -> bool:
        """One that has come to outnumber all the others, or that is scanning."""
        stands_out = 2 * self.streak >= self.alerts or service != self.service
        return source == self.last_source and stands_out


class Grouping(Packable):
    groups: dict[int, Group] = {}  # those still open, oldest first
    opened: int = 0

    def assign(self, signatures: Signatures, slots: Array) -> Array:
        """Each alert's incident number. Numbers count from 1, in order of opening."""
        by_source = {g.source: g for g in self.groups.values()}
        by_service = {g.service: g for g in self.groups.values() if not g.is_apart}
        by_host = {g.host: g for g in self.groups.values() if not g.is_apart}
        numbers = []
        columns = (signatures.source, signatures.host, signatures.service, slots)
        for source, host, service, slot in zip(*(c.tolist() for c in columns), strict=True):
            group = by_source.get(source)
            if not group or group.is_crowd or group.is_over(slot):
                rival = by_service.get(service)
                group = _crowd(rival, by_host.get(host), slot)
                if group and not group.is_left_by(source, service):
                    group.is_crowd = True
                else:
                    group = by_source[source] = self._open(
                        source, host, service, slot, rival, group
                    )
                    if not group.is_apart:
                        by_service[service] = by_host[host] = group
            group.has_many_targets |= service != group.service
            group.streak = group.streak + 1 if source == group.last_source else 1
            group.slot, group.last_source, group.alerts = slot, source, group.alerts + 1
            numbers.append(group.number)
        return np.array(numbers, np.int64)

    def close_finished(self, slot: int) -> None:
        still_open = [g for g in self.groups.values() if not g.is_over(slot)]
        self.groups = {g.number: g for g in still_open[-MOST_OPEN:]}

    def _open(
        self,
        source: int,
        host: int,
        service: int,
        slot: int,
        rival: Group | None,
        left: Group | None,
    ) -> Group:
        self.opened += 1
        is_rival = rival and not rival.is_over(slot) and not rival.has_many_targets
        rivals = rival.rivals + 1 if rival and is_rival else 0
        group = Group(self.opened, source, host, service, slot, slot, source, rivals, bool(left))
        self.groups[group.number] = group
        return group


def _crowd(at_service: Group | None, at_host: Group | None, slot: int) -> Group | None:
    if at_service and at_service.welcomes_at_its_service() and not at_service.is_over(slot):
        return at_service
    if at_host and at_host.welcomes_at_any_port() and not at_host.is_over(slot):
        return at_host
    return None
