"""Decides, alert by alert, which incident each belongs to.

An alert joins the incident of its source, or else that of its target. An incident that has one
source and several targets is closed to other sources, and the reverse, so none snowballs.
"""

from dataclasses import dataclass

import numpy as np

from feature_extractor.compiled import Array
from service.packing import Packable
from service.sensor.signatures import Signatures

MOST_OPEN = 10_000
_LONGEST_LIFE = 24 * 12  # slots: a day


@dataclass(slots=True)
class Group:
    number: int
    source: int
    host: int
    service: int
    first_slot: int
    slot: int
    last_source: int
    is_lone: bool = True
    fans_out: bool = False
    fans_in: bool = False
    takes_any_port: bool = False

    def is_over(self, slot: int) -> bool:
        return slot > self.slot + 1 or slot > self.first_slot + _LONGEST_LIFE


class Grouping(Packable):
    groups: dict[int, Group] = {}  # those still open, oldest first
    opened: int = 0

    def assign(self, signatures: Signatures, slots: Array) -> Array:
        """Each alert's incident number. Numbers count from 1, in order of opening."""
        groups = self.groups.values()
        by_source = {g.source: g for g in groups}
        by_service, by_host = {g.service: g for g in groups}, {g.host: g for g in groups}
        numbers = []
        columns = (signatures.source, signatures.host, signatures.service, slots)
        for source, host, service, slot in zip(*(c.tolist() for c in columns), strict=True):
            if (g := by_source.get(source)) and not g.fans_in and not g.is_over(slot):
                g.fans_out |= service != g.service
            elif (g := by_service.get(service)) and not g.fans_out and not g.is_over(slot):
                g.fans_in = True
            elif (g := by_host.get(host)) and _takes_other_port(g, source, slot):
                g.fans_in = g.takes_any_port = True
            else:
                self.opened += 1
                g = Group(self.opened, source, host, service, slot, slot, source)
                self.groups[g.number] = by_source[source] = by_service[service] = by_host[host] = g
                numbers.append(g.number)
                continue
            g.slot, g.last_source, g.is_lone = slot, source, False
            numbers.append(g.number)
        return np.array(numbers, np.int64)

    def close_finished(self, slot: int) -> None:
        still_open = [g for g in self.groups.values() if not g.is_over(slot)]
        self.groups = {g.number: g for g in still_open[-MOST_OPEN:]}


def _takes_other_port(group: Group, source: int, slot: int) -> bool:
    """A flood may spray ports. One source that keeps coming back is a scan, and no part of it."""
    is_open_to_it = group.is_lone or (group.takes_any_port and source != group.last_source)
    return is_open_to_it and not group.is_over(slot)
