"""Routes that take traffic."""

import contextlib
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, File, Form, HTTPException, UploadFile
from pydantic import BaseModel, Field

from flowgauge.feature_extractor.base.errors import InputError, printable
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.labels.labeller import Labeller
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.text.label_names import parse_mapping
from flowgauge.service.api.context import Name, TheService, Who, accepted
from flowgauge.service.api.models import BYTES
from flowgauge.service.ingest.destination import OwnDestination
from flowgauge.service.ingest.replay import Replay
from flowgauge.service.ingest.retries import GaveUpError, Retries
from flowgauge.service.state.documents.base import Outcome
from flowgauge.service.state.documents.sensors import RunReport
from flowgauge.service.state.messages.base import Id
from flowgauge.service.state.messages.message import is_answered, read_traffic
from flowgauge.service.state.messages.traffic import Begin, End
from flowgauge.service.store.store import NotFoundError

router = APIRouter(tags=["traffic"])

_UPLOADS = threading.BoundedSemaphore(1)  # each has a flow table of its own
_RETRY_SECONDS = 30  # for which an upload outlasts a full disk
_DEEPEST, _LONGEST_NAME = 12, 255  # folders, and bytes


class Receipt(BaseModel):
    """The message is safe."""

    run: RunReport | None = Field(
        default=None, description="The result, after a replay's last message"
    )


class Uploaded(BaseModel):
    """The run that an upload began."""

    run: str
    connections: int
    warnings: list[str]


@router.post("/traffic")
def send_traffic(
    service: TheService, who: Who, packed: Annotated[bytes, Body(media_type=BYTES)]
) -> Receipt:
    """One message of `flowgauge replay`. Sent twice, it is applied once."""
    message = read_traffic(packed)
    if not is_answered(message):
        service.log.append(message, packed)
        return Receipt()
    service.apply(message.model_copy(update={"who": who}))
    if not isinstance(message, End):
        return Receipt()
    return Receipt(run=service.store.find(RunReport, message.sensor, message.run))


@router.get("/sensors/{sensor}/outcomes/{message}")
def get_outcome(service: TheService, sensor: Name, message: Id) -> Outcome:
    """For a request that was answered with 202."""
    if not (outcome := service.store.find(Outcome, sensor, message)):
        raise NotFoundError("it has not been applied yet")
    return accepted(outcome)


@router.post("/sensors/{sensor}/replays")
def upload_replay(
    service: TheService,
    sensor: Name,
    who: Who,
    capture: Annotated[list[UploadFile], File(description="A name with `/` is in a folder")],
    labels: UploadFile | None = None,
    answers: Annotated[bool, Form(description="Whether the labels answer the learner")] = True,
    label_map: Annotated[str, Form(description="`WORD=LABEL` on each line, as --label-map")] = "",
) -> Uploaded:
    """Replay captures, logs, tables or folders flat out. The files are deleted when it ends."""
    try:
        mapping = dict(parse_mapping(line) for line in label_map.splitlines() if line.strip())
    except ValueError as error:
        raise HTTPException(422, f"label_map: {error}") from error
    if not _UPLOADS.acquire(blocking=False):
        raise HTTPException(429, "another upload is being replayed", {"retry-after": "5"})
    with contextlib.ExitStack() as stack:
        stack.callback(_UPLOADS.release)
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(dir=service.folder.private("scratch"))
        )
        destination = OwnDestination(service.feed, Retries(0, _RETRY_SECONDS))

        def reword(text: str) -> str:
            return text.replace(f"{scratch}/inputs/", "").replace(f"{scratch}/labels/", "")

        try:
            labeller = Labeller(mapping)
            if labels:
                labeller = open_labels(_saved(labels, Path(scratch, "labels")), mapping=mapping)
            inputs = list(dict.fromkeys(_saved(one, Path(scratch, "inputs")) for one in capture))
            name = ", ".join(path.name for path in inputs)[:200]
            begin = Begin(sensor=sensor, who=who, name=name, answers=answers)
            reading = Reading(inputs, labeller, names=service.config.names)
            Replay(destination.send, begin, reword).send_records(reading)
        except GaveUpError as error:
            raise HTTPException(503, str(error)) from error
        except InputError as error:
            raise HTTPException(400, reword(str(error))) from error
    warnings = list(map(reword, reading.summary.warnings))
    return Uploaded(run=begin.id, connections=reading.summary.connections, warnings=warnings)


def _saved(upload: UploadFile, folder: Path) -> Path:
    """Under its own name, which can say what kind of log it is. Returns its outermost folder."""
    parts = printable(upload.filename or "").split("/")
    parts = [part for part in parts if part not in ("", ".", "..")] or ["upload"]
    path = folder.joinpath(*parts)
    if len(parts) > _DEEPEST or max(len(part.encode()) for part in parts) > _LONGEST_NAME:
        raise InputError(f"{parts[-1]:.60}", "its name is too long")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            shutil.copyfileobj(upload.file, file)
    except (FileExistsError, NotADirectoryError):
        raise InputError(path, "two of the files have this name; give their folder") from None
    return folder / parts[0]
