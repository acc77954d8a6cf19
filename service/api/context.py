"""What every route can ask for."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, HTTPException, Path, Query, Request
from pydantic import BaseModel, ConfigDict

from flowgauge.service.config import Config
from flowgauge.service.context.detections import RuleFiles, RuleSet
from flowgauge.service.context.files import ContextFiles, Known
from flowgauge.service.log.folder import StateFolder
from flowgauge.service.log.interface import BusyError, Log
from flowgauge.service.outputs.delivery import Deliveries
from flowgauge.service.state.documents.base import Outcome
from flowgauge.service.state.documents.sensors import RunReport, Status
from flowgauge.service.state.messages.base import Text
from flowgauge.service.state.messages.message import Message, is_answered
from flowgauge.service.state.names import SENSOR_PATTERN
from flowgauge.service.store.sensors import run_of, sensor_called
from flowgauge.service.store.store import NotFoundError, Store
from flowgauge.service.tuning.check import Checker
from flowgauge.service.worker import Worker

_WAIT_SECONDS = 50  # of a request, for its command to be applied

Item = TypeVar("Item")


class PendingError(Exception):
    """The message is safe in the log, but has not been applied yet."""

    def __init__(self, message: Message) -> None:
        self.outcome = f"/api/v1/sensors/{message.sensor}/outcomes/{message.id}"


@dataclass(frozen=True)
class Service:
    """The parts of a running service."""

    config: Config
    folder: StateFolder
    store: Store
    log: Log
    worker: Worker
    files: ContextFiles = field(default_factory=ContextFiles)
    rule_files: RuleFiles = field(default_factory=RuleFiles)
    checker: Checker = field(default_factory=Checker)
    settled: dict[str, float] = field(default_factory=dict)  # verdicts' times; see `settling`
    deliveries: dict[str, Deliveries] = field(default_factory=dict)  # by `recipient_label`

    def known(self) -> Known:
        """What the asset file and the indicator lists say now."""
        return self.files.read(self.config.assets, self.config.indicators)

    def rules(self) -> RuleSet:
        """What the files of Sigma rules say now."""
        return self.rule_files.read(self.config.detections)

    def trouble(self) -> str | None:
        """Why it is not ready."""
        return self.worker.trouble or self.log.health().trouble

    def apply(self, message: Message) -> Outcome:
        """Logs a message and waits until it has been applied."""
        self.log.append(message)
        return self._outcome(message)

    def apply_all(self, messages: Iterable[Message]) -> None:
        """Logs them all before waiting, so that one absent worker does not hold back the rest."""
        messages = list(messages)
        for message in messages:
            self.log.append(message)
        for message in messages:
            self._outcome(message)

    def _outcome(self, message: Message) -> Outcome:
        outcome = self.store.wait_for(
            lambda: self.store.find(Outcome, message.sensor, message.id), _WAIT_SECONDS
        )
        if not outcome:
            raise PendingError(message)
        return accepted(outcome)

    def feed(self, message: Message) -> None:
        """For a replay in this process. The log waits a while before it says that it is busy."""
        while True:
            with contextlib.suppress(BusyError):
                (self.apply if is_answered(message) else self.log.append)(message)
                return

    def change(self, message: Message) -> Status:
        """Applies a command, and gives its sensor as it then is."""
        self.apply(message)
        return sensor_called(self.store, message.sensor)


def accepted(outcome: Outcome) -> Outcome:
    """A refusal becomes the answer 409."""
    if outcome.refusal:
        raise HTTPException(409, outcome.refusal)
    return outcome


class Page(BaseModel, Generic[Item]):
    """A list, in an object so that it can gain fields."""

    items: list[Item]


class CountedPage(Page[Item], Generic[Item]):
    """Part of a longer list."""

    total: int


class Body(BaseModel):
    """Of a request. A misspelt field is refused."""

    model_config = ConfigDict(extra="forbid")


class Reasoned(Body):
    """For the audit record."""

    reason: Text = ""


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _who(request: Request) -> str:
    return str(request.scope["who"])


TheService = Annotated[Service, Depends(_service)]
Who = Annotated[str, Depends(_who)]
Name = Annotated[str, Path(pattern=SENSOR_PATTERN)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**7)]


def _sensor(service: TheService, sensor: Name) -> Status:
    return sensor_called(service.store, sensor)


TheSensor = Annotated[Status, Depends(_sensor)]


def _run(
    service: TheService,
    sensor: TheSensor,
    run: Annotated[str | None, Query(description="The current one unless given")] = None,
) -> RunReport:
    if not (report := run_of(service.store, sensor, run)):
        raise NotFoundError(f"{sensor.sensor} has had no traffic yet")
    return report


TheRun = Annotated[RunReport, Depends(_run)]
