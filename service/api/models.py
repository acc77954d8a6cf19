"""Routes that manage a sensor's model."""

import tempfile
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi import Body as Content
from pydantic import BaseModel, Field

from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.writers import table_writer
from flowgauge.service.api.context import Page, Reasoned, Service, TheSensor, TheService, Who
from flowgauge.service.state.counts import Count, Moment
from flowgauge.service.state.documents.learning import MOST_VERSIONS, Version
from flowgauge.service.state.documents.sensors import Status
from flowgauge.service.state.messages.base import Text
from flowgauge.service.state.messages.learning import Freeze, Save, StopShadow, UseModel
from flowgauge.service.store import sensors
from flowgauge.service.store.verdicts import labelled_records
from flowgauge.service.store.versions import version_to_roll_back_to

router = APIRouter(prefix="/sensors/{sensor}", tags=["model"])

BYTES = "application/octet-stream"


class Saved(BaseModel):
    """The number of the version that was kept."""

    version: int | None


class Choice(Reasoned):
    """A version to use."""

    version: Count


class Rollback(Reasoned):
    """How far to go back."""

    time: Moment | None = Field(
        None, description="Without it, to before the last promotion that stands"
    )


class Freezing(Reasoned):
    """Whether learning is to stop."""

    frozen: bool


@router.get("/models")
def list_models(service: TheService, sensor: TheSensor) -> Page[Version]:
    """The versions that are kept, the latest first."""
    versions = service.store.latest(Version, sensor.sensor, MOST_VERSIONS)
    return Page(items=sorted(versions, key=lambda version: -version.number))


@router.post("/models")
def save_model(
    service: TheService,
    sensor: TheSensor,
    who: Who,
    file: Annotated[bytes | None, Content(media_type=BYTES)] = None,
    name: Annotated[Text, Query()] = "",
) -> Saved:
    """Keep this model file as a new version or, without one, the model that is scoring now."""
    command = Save(sensor=sensor.sensor, who=who, reason=name, model=file)
    return Saved(version=service.apply(command).version)


@router.get("/models/{version}", response_class=Response)
def export_model(service: TheService, sensor: TheSensor, version: Count) -> Response:
    """A file for `--model`. It holds no address."""
    return Response(sensors.model_file(service.store, sensor.sensor, version), media_type=BYTES)


@router.get("/labelled-records", response_class=Response)
def export_labelled_records(
    service: TheService, sensor: TheSensor, format: Literal["csv", "jsonl", "parquet"] = "csv"
) -> Response:
    """The records behind the verdicts, as `flowgauge train` reads them."""
    table = to_table(labelled_records(service.store, sensor.sensor))
    with tempfile.NamedTemporaryFile(dir=service.folder.private("scratch")) as file:
        with table_writer(path := Path(file.name), table, format) as write:
            write(table)
        return Response(path.read_bytes(), media_type=BYTES)


@router.post("/model/promote")
def promote_model(service: TheService, sensor: TheSensor, who: Who, body: Choice) -> Status:
    """It scores from now on, with the verdicts that stand, and later replays start from it."""
    return _use(service, sensor, "promote", body.version, who, body.reason)


@router.post("/model/rollback")
def roll_model_back(service: TheService, sensor: TheSensor, who: Who, body: Rollback) -> Status:
    """Go back to an earlier version. The verdicts stand."""
    version = version_to_roll_back_to(service.store, sensor.sensor, body.time)
    return _use(service, sensor, "rollback", version, who, body.reason)


@router.put("/model/shadow")
def start_shadow(service: TheService, sensor: TheSensor, who: Who, body: Choice) -> Status:
    """The comparison is in each run's `shadow`."""
    return _use(service, sensor, "shadow", body.version, who, body.reason)


@router.delete("/model/shadow")
def stop_shadow(service: TheService, sensor: TheSensor, who: Who) -> Status:
    """End the comparison with a version."""
    return service.change(StopShadow(sensor=sensor.sensor, who=who))


@router.put("/model/frozen")
def freeze_model(service: TheService, sensor: TheSensor, who: Who, body: Freezing) -> Status:
    """Verdicts that are given while it is frozen are learned when it thaws."""
    return service.change(
        Freeze(sensor=sensor.sensor, who=who, reason=body.reason, frozen=body.frozen)
    )


def _use(
    service: Service,
    sensor: Status,
    action: Literal["promote", "rollback", "shadow"],
    version: int,
    who: str,
    reason: str,
) -> Status:
    model = sensors.model_file(service.store, sensor.sensor, version)
    return service.change(
        UseModel(
            sensor=sensor.sensor,
            who=who,
            reason=reason,
            action=action,
            version=version,
            model=model,
        )
    )
