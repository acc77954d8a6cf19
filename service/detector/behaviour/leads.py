"""Leads: what was last made of each subject of a host, kept so that they can corroborate."""

import math
from dataclasses import dataclass, field
from typing import Any

from flowgauge.feature_extractor.base.stored import Stored
from flowgauge.service.detector.behaviour.pattern import Signal
from flowgauge.service.detector.behaviour.tracking.rows import DAY_S

_MOST_HOSTS, _MOST_A_HOST = 10_000, 12


@dataclass
class Lead:
    """A subject's strongest match, with all that its finding needs."""

    key: str
    pattern: str
    sentence: str
    signals: list[Signal]
    peer: str
    time: float  # when it matched
    log_odds: float = 0  # without the host's other leads
    has_sign: bool = False
    habit: str = ""
    reported: float = -math.inf  # the log odds of its latest finding
    # The fields of a finding that describe the subject. Version 2 stored none.
    facts: dict[str, Any] = field(default_factory=dict)
    artifacts: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.inputs = {name: float(value) for name, value, _ in self.signals if value}

    @property
    def probability(self) -> float:
        return 1 / (1 + math.exp(-self.log_odds))

    @property
    def direction(self) -> str:
        return str(self.facts.get("direction", ""))

    @property
    def first_seen(self) -> float:
        return float(self.facts.get("first_seen", self.time))

    @property
    def is_by_address(self) -> bool:
        """Its peer has no domain."""
        return bool(self.peer) and self.peer in (self.facts.get("src"), self.facts.get("dst"))

    @property
    def is_background(self) -> bool:
        """Every address on the Internet is scanned, so it says nothing about this one."""
        return self.pattern == "scan" and self.direction == "inbound"

    @property
    def is_rare(self) -> bool:
        """Its peer is not one that the world or the site commonly uses."""
        common = ("well_known", "infrastructure", "shared_peer")
        return all(self.inputs.get(name, 0) <= 0.5 for name in common)

    def has(self, name: str) -> bool:
        """Whether that signal holds."""
        return name in self.inputs

    def is_unlike(self, other: "Lead") -> bool:
        """Whether the two are different signs, and not one program seen twice."""
        is_same_way = self.habit and self.habit == other.habit
        return self.direction != other.direction or not (
            self.pattern == other.pattern or is_same_way
        )


class Leads(Stored):
    """Each machine's strongest leads of the last day."""

    is_bare = True
    _by_machine: dict[str, dict[str, Lead]]  # the longest silent first

    def __init__(self) -> None:
        self._by_machine = {}

    def of(self, machine: str, now: float) -> dict[str, Lead]:
        """By key. `keep` takes them back."""
        leads = self._by_machine.get(machine, {}).items()
        return {key: lead for key, lead in leads if abs(now - lead.time) < DAY_S}

    def keep(self, machine: str, leads: dict[str, Lead]) -> None:
        """In place of the machine's former ones."""
        self._by_machine.pop(machine, None)
        if len(leads) > _MOST_A_HOST:
            del leads[min(leads, key=lambda key: leads[key].log_odds)]
        if leads:
            self._by_machine[machine] = leads
        if len(self._by_machine) > _MOST_HOSTS:
            del self._by_machine[next(iter(self._by_machine))]
