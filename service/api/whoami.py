"""The routes that a client asks once: what its token may do, and how things are called."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from flowgauge.service.api.context import Who
from flowgauge.service.config import Right
from flowgauge.service.state.activities import ACTIVITY_WORDS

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


@router.get("/activities", tags=["review"])
async def activities() -> dict[str, str]:
    """What people call each activity whose name, with spaces for underscores, does not say it."""
    return ACTIVITY_WORDS
