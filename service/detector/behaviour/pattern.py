"""How a pattern is declared. docs/architecture.md walks through an example."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from flowgauge.service.detector.behaviour.context import Role
from flowgauge.service.detector.behaviour.marks import Mark

if TYPE_CHECKING:
    from flowgauge.service.detector.behaviour.subjects import Subject

# For each measure of a channel that matters, its least value, or its least and its most.
Gate = Mapping[str, float | tuple[float, float]]


class Signal(NamedTuple):
    """One piece of evidence: how far it holds, from 0 to about 1, and the same in words."""

    name: str
    value: float
    text: str


class Match(NamedTuple):
    """What a pattern says of a subject."""

    sentence: str
    signals: list[Signal]
    habit: str = ""  # the same wherever a host does the same, with whatever peer
    technique: str | None = None  # if it is more exact than the pattern's


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """One kind of behaviour: when a subject is worth judging for it, and how it is judged."""

    name: str
    match: Callable[["Subject"], Match | None]
    technique: str | None  # of MITRE ATT&CK
    prior: float  # its log odds before any evidence, and before fitting
    priors: Mapping[str, float] = field(default_factory=dict)  # the same for its own signals
    gates: Sequence[Gate] = ()  # a channel that passes one is judged
    # For each kind of fan-out or counting mark, the count from which it is judged.
    fanouts: Mapping[int | str, int] = field(default_factory=dict)
    marks: Sequence[Mark] = ()  # its own
    excused: Sequence[Role] = ()  # the roles whose job it is
    is_ordinary: bool = False  # harmless software does it too, so `high` takes a further sign
    is_routine: bool = False  # administrators do it too, so a host's own past speaks for it
    is_prelude: bool = False  # however harmless, it is remembered for what may follow
    vagueness: float = 0  # the log odds by which it must beat another pattern, to name the finding


def exactly(value: float) -> tuple[float, float]:
    """For a gate."""
    return value, value


def between(value: float, low: float, high: float) -> float:
    """For a signal: 0 at `low` and 1 at `high`, on a logarithmic scale."""
    if value <= low:
        return 0.0
    return 1.0 if value >= high else math.log(value / low) / math.log(high / low)
