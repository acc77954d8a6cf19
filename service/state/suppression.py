"""Rules that silence alerts. They teach nothing, and change no error rate."""

import ipaddress
from collections.abc import Iterable
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from flowgauge.feature_extractor.base.addresses import NO_ADDRESS, halves, parse_network
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.text.label_names import label_name

Network = Annotated[
    str, AfterValidator(lambda text: str(ipaddress.ip_network(text.strip(), False)))
]


class Suppression(BaseModel):
    """An alert is silenced if it meets every condition that is given."""

    model_config = ConfigDict(extra="forbid")

    network: Network | None = None
    side: Literal["either", "src", "dst"] = "either"
    port: Annotated[int, Field(ge=0, le=0xFFFF)] | None = None  # the responder's
    activity: Annotated[str, AfterValidator(label_name)] | None = None

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not self.network and self.port is None and not self.activity:
            raise ValueError("give a network, a port or an activity")
        return self

    def matches(self, keys: Array, activities: Array, names: tuple[str, ...]) -> Array:
        """`activities` are positions in `names`."""
        matching = np.ones(len(keys), bool)
        if self.network:
            (high, low), (high_mask, low_mask) = map(halves, parse_network(self.network))
            ends = [
                (keys[f"{side}_high"] & high_mask == high)
                & (keys[f"{side}_low"] & low_mask == low)
                & (keys[f"{side}_high"] != NO_ADDRESS)
                for side in self._sides
            ]
            matching &= np.any(ends, axis=0)
        if self.port is not None:
            matching &= keys["dst_port"] == self.port
        if self.activity:
            matching &= activities == (names.index(self.activity) if self.activity in names else -1)
        return matching

    def covers(
        self, ends: dict[str, str | None], port: int | None, activities: Iterable[str]
    ) -> bool:
        """Every alert of an incident, given the networks that hold its `src` and its `dst`."""
        if self.network:
            address, mask = parse_network(self.network)
            spans = [parse_network(span) for side in self._sides if (span := ends[side])]
            if not any(first & mask == address and own >= mask for first, own in spans):
                return False
        return self.port in (None, port) and (
            not self.activity or {self.activity} == set(activities)
        )

    def describe(self) -> str:
        network = self.network and {"src": "from ", "dst": "to "}.get(self.side, "") + self.network
        port = None if self.port is None else f"port {self.port}"
        return ", ".join(filter(None, [network, port, self.activity]))

    @property
    def _sides(self) -> tuple[str, ...]:
        return ("src", "dst") if self.side == "either" else (self.side,)
