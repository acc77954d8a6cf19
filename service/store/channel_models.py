"""What a look back asks, and what it answers."""

import math
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from flowgauge.service.store.terms import Moment

MOST_EXAMINED = 2_000_000  # summaries, which bounds the time that a search takes


Order = Literal["latest", "earliest", "largest"]


class ChannelSearch(BaseModel):
    """Every condition must hold. With a period, figures are for the hours that overlap it."""

    search: Annotated[str, Field(max_length=300)] = Field(
        default="",
        description="Addresses, networks, ports, domains (with their subdomains) and words",
    )
    sensor: str | None = None
    since: Moment | None = None
    until: Moment | None = None

    @property
    def period(self) -> tuple[float, float]:
        return (
            -math.inf if self.since is None else self.since,
            math.inf if self.until is None else self.until,
        )


class ChannelQuery(ChannelSearch):
    """One page of a search."""

    order: Order = "latest"
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    offset: Annotated[int, Field(ge=0, le=MOST_EXAMINED)] = 0


class Figures(BaseModel):
    """What a channel carried."""

    first_seen: float
    last_seen: float
    connections: int = Field(description="One that is still open is not counted yet")
    unanswered: int = Field(description="Connections in which the responder sent no payload")
    one_sided: int = Field(description="Those with a direction whose bytes were not captured")
    queries: int = Field(description="To the DNS server `dst`, about `name`")
    src_bytes: int
    dst_bytes: int
    duration_s: float


class _Ends(BaseModel):
    id: str
    sensor: str
    run: str
    src: str
    dst: str
    port: int | None
    protocol: str | None
    name: str | None = Field(description="Text from the network")


class Channel(Figures, _Ends):
    """What one host did with one peer, port and name, in one run."""


class Hour(Figures):
    """A channel's connections that began in one hour."""

    hour: int


class ChannelInFull(Channel):
    """With its hours, the oldest first."""

    hours: list[Hour]


class Coverage(BaseModel):
    """The traffic that an answer is about. It says nothing of any other."""

    sensors: list[str]
    since: float | None = Field(default=None, description="None if nothing of the period is kept")
    until: float | None = None
    evicted_until: float | None = Field(
        description="Summaries of the period, up to this time, have gone for want of space"
    )
    too_wide: bool = Field(
        description=f"The period was shortened, to about {MOST_EXAMINED:,} matching summaries. "
        "An export looks at all"
    )


class FoundChannels(BaseModel):
    """A page of the channels that match."""

    items: list[Channel]
    total: int
    complete: bool = Field(description="False if any of the period was evicted or left out")
    coverage: Coverage
    omitted: int = Field(description="Connections and queries past the caps, and so in no channel")
