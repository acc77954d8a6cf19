"""The route that tells a client what its token may do."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from flowgauge.service.api.context import TheService, Who
from flowgauge.service.config import Right

router = APIRouter(tags=["access"])


class Caller(BaseModel):
    """The one who is asking."""

    who: str = Field(description="As the audit record has it")
    rights: list[Right]
    has_token: bool = Field(description="False if the service needs none")


@router.get("/whoami")
async def whoami(service: TheService, who: Who, request: Request) -> Caller:
    """Any valid token may ask."""
    has_token = bool(service.config.all_tokens)
    return Caller(who=who, rights=sorted(request.scope["rights"]), has_token=has_token)
