"""The route that tells a client what its token may do."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from flowgauge.service.api.context import Who
from flowgauge.service.config import Right

router = APIRouter(tags=["access"])


class Caller(BaseModel):
    """The one who is asking."""

    who: str = Field(description="As the audit record has it")
    rights: list[Right]
    has_token: bool = True


@router.get("/whoami")
async def whoami(who: Who, request: Request) -> Caller:
    """Any valid token may ask."""
    return Caller(who=who, rights=sorted(request.scope["rights"]))
