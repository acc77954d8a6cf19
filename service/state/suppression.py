"""Rules that silence alerts and findings. They teach nothing, and change no error rate.

The detector's `suppressing` says what a rule matches.
"""

import ipaddress
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from flowgauge.feature_extractor.text.label_words import spelled

_DOMAIN = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")


def _domain(text: str) -> str:
    name = text.strip().removeprefix("*").strip(".").encode("idna").decode().lower()
    if len(name) > 253 or not _DOMAIN.fullmatch(name):
        raise ValueError("give a domain like example.com")
    return name


Network = Annotated[
    str, AfterValidator(lambda text: str(ipaddress.ip_network(text.strip(), False)))
]


class Suppression(BaseModel):
    """An alert or a finding is silenced if it meets every condition that is given."""

    model_config = ConfigDict(extra="forbid")

    network: Network | None = None
    side: Literal["either", "src", "dst"] = "either"
    peer: Network | None = Field(default=None, description="At the other end from `network`")
    port: Annotated[int, Field(ge=0, le=0xFFFF)] | None = None  # the responder's
    activity: Annotated[str, AfterValidator(spelled)] | None = None
    domain: Annotated[str, AfterValidator(_domain)] | None = Field(
        default=None, description="The peer's name, or the one asked about; with its subdomains"
    )

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if self.peer and not self.network:
            raise ValueError("a peer needs a network, for the other end")
        if not (self.network or self.activity or self.domain) and self.port is None:
            raise ValueError("give a network, a port, an activity or a domain")
        return self

    def describe(self) -> str:
        """The conditions, in a few words."""
        words = {"src": ("from ", " to "), "dst": ("to ", " from ")}.get(self.side, ("", " with "))
        network = self.network and words[0] + self.network + (
            words[1] + self.peer if self.peer else ""
        )
        port = None if self.port is None else f"port {self.port}"
        return ", ".join(filter(None, [network, self.domain, port, self.activity]))
