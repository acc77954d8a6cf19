"""Puts the routes together, and turns errors into answers."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.api import (
    detections,
    hosts,
    intake,
    intrusions,
    models,
    review,
    sensors,
    thresholds,
    triage,
    tuning,
    verdicts,
    whoami,
)
from flowgauge.service.api.context import PendingError, Service
from flowgauge.service.api.guard import Guard
from flowgauge.service.api.metrics import WithoutAddresses, registry_for
from flowgauge.service.log.interface import BusyError, LogError
from flowgauge.service.state.codec import UnreadableError, describe_fault
from flowgauge.service.store.store import NotFoundError
from flowgauge.service.store.summaries.engine import HistoryError

_CONSOLE = Path(__file__).parent.parent / "console"
_RETRY = {"retry-after": "1"}


class Problem(BaseModel):
    """The body of every answer that is not what was asked for."""

    detail: str


_ANSWERS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        202: "Logged but not yet applied; `Location` will have the outcome",
        400: "The input cannot be used",
        401: "A token is needed",
        403: "The token, origin or host is not allowed",
        404: "Not found",
        409: "The sensor refused it",
        413: "The body is too large",
        422: "A parameter is wrong",
        429: "Try again in a moment",
        503: "The log cannot be written",
    }.items()
}


def create_app(service: Service) -> FastAPI:
    """The API, the probes and the console's files."""
    # The usual documentation pages load scripts from the internet.
    app = FastAPI(title="flowgauge", version=version("flowgauge"), docs_url=None, redoc_url=None)
    app.state.service, registry = service, registry_for(service)
    app.add_middleware(Guard, config=service.config, state=service.folder.path)
    token = Depends(HTTPBearer(auto_error=False))  # only describes what the guard enforces
    for routes in (
        intrusions,
        hosts,
        review,
        triage,
        verdicts,
        sensors,
        thresholds,
        tuning,
        detections,
        models,
        intake,
        whoami,
    ):
        app.include_router(
            routes.router, prefix="/api/v1", responses=_ANSWERS, dependencies=[token]
        )
    for kind, answer in _ERROR_ANSWERS.items():
        app.add_exception_handler(kind, lambda _, error, answer=answer: answer(error))

    @app.get("/healthz", tags=["probes"])
    async def health() -> Problem:
        """The process ends if one of its threads dies, so to answer is to be alive."""
        return Problem(detail="alive")

    @app.get("/readyz", tags=["probes"], responses={503: _ANSWERS[503]})
    def readiness() -> Problem:
        """A service that recovered from damage is ready, and says what it lost."""
        if trouble := service.trouble():
            raise LogError(trouble)
        damage = service.folder.damage()
        return Problem(detail=f"ready, but {'; '.join(damage)}" if damage else "ready")

    @app.get("/metrics", tags=["probes"], response_class=Response)
    def metrics(request: Request) -> Response:
        """If no token is set, a request without one gets all but the series with addresses."""
        shown = registry if "read" in request.scope["rights"] else WithoutAddresses(registry)
        return Response(generate_latest(shown), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/", include_in_schema=False)
    async def console() -> Response:
        return FileResponse(_CONSOLE / "index.html")

    app.mount("/console", StaticFiles(directory=_CONSOLE))
    return app


def _problem(status: int, detail: object, **headers: str) -> Response:
    return JSONResponse({"detail": str(detail).encode(errors="replace").decode()}, status, headers)


_ERROR_ANSWERS: dict[type[Exception], Callable[[Any], Response]] = {
    PendingError: lambda error: _problem(
        202, "logged, but not yet applied", location=error.outcome
    ),
    InputError: lambda error: _problem(400, error),
    UnreadableError: lambda error: _problem(400, f"the message cannot be read: {error}"),
    NotFoundError: lambda error: _problem(404, error),
    RequestValidationError: lambda error: _problem(422, describe_fault(error.errors()[0])),
    BusyError: lambda _: _problem(429, "there is a backlog", **{"retry-after": "0"}),
    OSError: lambda error: _problem(503, f"the disk cannot be used: {error.strerror}", **_RETRY),
    HistoryError: lambda error: _problem(503, error),
    LogError: lambda error: _problem(503, error, **_RETRY),
}
