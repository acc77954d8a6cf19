"""Routes for hosts, for looking back, and for what the user's files say."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from flowgauge.feature_extractor.base.errors import printable
from flowgauge.feature_extractor.base.writers import csv_cell
from flowgauge.service.api.context import CountedPage, Limit, Offset, TheService
from flowgauge.service.context.files import FileReport
from flowgauge.service.detector.hosts import Host
from flowgauge.service.store import channels
from flowgauge.service.store.channel_models import (
    Channel,
    ChannelInFull,
    ChannelQuery,
    ChannelSearch,
    FoundChannels,
    Order,
)
from flowgauge.service.store.host_search import hosts_matching
from flowgauge.service.store.ranking import hosts_at, ranked_hosts, standings
from flowgauge.service.store.sensors import all_sensors, sensor_called
from flowgauge.service.store.stories import Story, story_of
from flowgauge.service.store.terms import read_terms

router = APIRouter(tags=["hosts"])

_EXPORTED_FIELDS = [*(n for n in Channel.model_fields if n not in ("id", "one_sided")), "one_sided"]


class ChannelExport(ChannelSearch):
    """A search, and how its results are written."""

    format: Literal["csv", "json"] = "csv"
    order: Order = "earliest"


class ContextReport(BaseModel):
    """How many entries are in force, and any trouble with their files."""

    assets: int
    indicators: int
    files: list[FileReport]


@router.get("/hosts")
def list_hosts(
    service: TheService,
    sensor: str | None = None,
    search: Annotated[
        str, Query(max_length=300, description="As for incidents, and a host's name, user or role")
    ] = "",
    limit: Limit = 100,
    offset: Offset = 0,
) -> CountedPage[Host]:
    """The home hosts that have unresolved incidents, the riskiest first."""
    if sensor:
        sensor_called(service.store, sensor)
    terms = read_terms(search, has_hardware=True)
    store, known, page = service.store, service.known(), slice(offset, offset + limit)
    if terms:
        found = hosts_matching(store, ranked_hosts(store, known, sensor or None), terms)
        return CountedPage(items=found[page], total=len(found))
    with standings(store, known, sensor or None) as ranked:
        shown, total = list(islice(ranked, page.start, page.stop)), len(ranked)
    return CountedPage(items=hosts_at(store, known, shown), total=total)


@router.get("/hosts/{host}")
def get_host(
    service: TheService,
    host: Annotated[str, Path(max_length=100, description="An address, an asset's name or a key")],
    sensor: Annotated[str | None, Query(description="Where it is riskiest, unless given")] = None,
) -> Story:
    """One host's story, whether or not it has any incident."""
    sensors = [sensor_called(service.store, sensor)] if sensor else all_sensors(service.store)
    return story_of(service.store, service.known(), host, [status.sensor for status in sensors])


@router.get("/channels")
def list_channels(service: TheService, query: Annotated[ChannelQuery, Query()]) -> FoundChannels:
    """Who talked to an address, network, name or port, whether it alerted or not."""
    return channels.search(service.store, query)


@router.get("/channels/export", response_class=StreamingResponse)
def export_channels(
    service: TheService, query: Annotated[ChannelExport, Query()]
) -> StreamingResponse:
    """All the channels that match, as a file."""
    channels.conditions_of(query)  # so that a fault in it is answered before the file begins
    write, kind = (_csv, "text/csv") if query.format == "csv" else (_json, "application/json")
    headers = {"content-disposition": f'attachment; filename="channels.{query.format}"'}
    pieces = channels.exported(service.store, query, query.order)
    return StreamingResponse(write(pieces), 200, headers, kind)


@router.get("/channels/{channel}")
def get_channel(
    service: TheService, channel: Annotated[str, Path(max_length=2000)]
) -> ChannelInFull:
    """With its hourly summaries."""
    return channels.channel_called(service.store, channel)


@router.get("/context")
def get_context(service: TheService) -> ContextReport:
    """What this worker has read from the asset file and the indicator lists."""
    known = service.known()
    indicators = len(known.bad_networks) + len(known.bad_domains)
    return ContextReport(assets=len(known.assets), indicators=indicators, files=known.files)


def _csv(pieces: Iterable[list[Channel]]) -> Iterator[str]:
    yield ",".join(_EXPORTED_FIELDS) + "\n"
    for piece in pieces:
        columns = [_cells(name, [getattr(c, name) for c in piece]) for name in _EXPORTED_FIELDS]
        yield "".join([",".join(row) + "\n" for row in zip(*columns, strict=True)])


def _cells(name: str, values: list[str | float | None]) -> list[str]:
    """Most columns have few distinct values."""
    spelt = {value: _cell(name, value) for value in set(values)}
    return [spelt[value] for value in values]


def _cell(name: str, value: str | float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return csv_cell(printable(value).strip())
    if name.endswith("_seen"):
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return str(round(value, 3))


def _json(pieces: Iterable[list[Channel]]) -> Iterator[str]:
    yield "["
    for number, piece in enumerate(filter(None, pieces)):
        yield "," * bool(number) + ",".join(f"\n{c.model_dump_json()}" for c in piece)
    yield "\n]\n"
