"""What a look back asks, and what it answers."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from flowgauge.service.store.terms import Moment

MOST_EXAMINED = 100_000  # channels, which bounds the time that a search takes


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
    def has_period(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def period(self) -> tuple[float, float]:
        return (
            -1e18 if self.since is None else self.since,
            1e18 if self.until is None else self.until,
        )


class ChannelQuery(ChannelSearch):
    """One page of a search."""

    order: Literal["latest", "earliest", "largest"] = "latest"
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    offset: Annotated[int, Field(ge=0, le=MOST_EXAMINED)] = 0


class Figures(BaseModel):
    """What a channel carried."""

    first_seen: float
    last_seen: float
    connections: int = Field(description="One that is still open is not counted yet")
    unanswered: int = Field(description="Connections in which the responder sent no payload")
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


class FoundChannels(BaseModel):
    """A page of the channels that match."""

    items: list[Channel]
    total: int
    complete: bool = Field(
        description=f"False if no term narrows the search to {MOST_EXAMINED:,} channels; "
        "only so many were then looked at. An export looks at all"
    )
    omitted: int = Field(description="Connections and queries past the caps, and so in no channel")
