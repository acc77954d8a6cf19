"""What verdicts say about single hosts: that this host may do this thing.

Exemptions hold addresses, so they are no part of a model.
"""

from typing import Annotated, Any

from flowgauge.feature_extractor.base.compiled import I16, I64, Array, Flag, Struct, hot, inner
from flowgauge.feature_extractor.base.records import Key
from flowgauge.service.detector.classifier.inputs import WIDTH, aligned, distance
from flowgauge.service.detector.classifier.tuning import EXEMPTION_REACH

DISCOUNT = 0.01  # what is left of an exempt connection's probability
_STORED = ("high", "low", "is_target", "is_normal")


class Exemption(Struct):
    """One record of a verdict. A table of them is sorted by `low`, and then oldest first."""

    high: I64  # the host's address
    low: I64
    is_target: Flag  # the host is the responder, as when a crowd calls one server
    is_normal: Flag  # or else it is an attack, which overrules a normal verdict that is less alike
    inputs: Annotated[list[I16], WIDTH]


def exemptions_state(table: Array) -> dict[str, Any]:
    """Its columns."""
    return {name: table[name] for name in (*_STORED, "inputs")}


def restored_exemptions(state: dict[str, Any], input_names: list[str]) -> Array:
    """From `exemptions_state`, whose inputs had these names."""
    table = Exemption.zeros(len(state["low"]))
    for name in _STORED:
        table[name] = state[name]
    table["inputs"] = aligned(state["inputs"], input_names)
    return table


@hot
def _first_from(table: Array, low: int) -> int:
    start, end = 0, len(table)
    while start < end:
        middle = (start + end) // 2
        start, end = (middle + 1, end) if table[middle].low < low else (start, middle)
    return start


@inner
def _nearest(
    table: Array, host: tuple[int, int], is_target: bool, inputs: Array
) -> tuple[float, bool]:
    """The distance of the host's nearest record within reach, and whether that is normal."""
    nearest, is_normal = EXEMPTION_REACH, False
    for at in range(_first_from(table, host[1]), len(table)):
        row = table[at]
        if row.low != host[1]:
            break
        if row.high == host[0] and row.is_target == is_target:
            gap = distance(row.inputs[:], inputs)
            if gap <= nearest:
                nearest, is_normal = gap, row.is_normal
    return nearest, is_normal


@inner
def is_exempt(table: Array, key: Key, inputs: Array) -> bool:
    """Whether the nearest verdict on one of this connection's hosts calls it normal."""
    gap, by_source = _nearest(table, (key.src_high, key.src_low), False, inputs)
    other_gap, by_target = _nearest(table, (key.dst_high, key.dst_low), True, inputs)
    return by_source if gap <= other_gap else by_target
