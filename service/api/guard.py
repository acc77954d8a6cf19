"""Decides, before any body is read, whether a request may go on."""

import hmac
import ipaddress
import socket
from pathlib import Path

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowgauge.service.config import Config, Right, Token
from flowgauge.service.log.access import own_secret
from flowgauge.service.state.messages.base import LARGEST_MESSAGE
from flowgauge.service.state.messages.learning import LARGEST_MODEL
from flowgauge.service.state.names import is_loopback
from flowgauge.service.tuning.file import LARGEST_FILE

LARGEST_BODY = 64 << 10
_ALL_RIGHTS: set[Right] = {"read", "change", "feed"}
_ANSWER_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; frame-ancestors 'none'; base-uri 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-cache"),
]


class Guard:
    """It reads the settings for each request, so that a reload revokes a token at once."""

    def __init__(self, app: ASGIApp, config: Config, state: Path) -> None:
        self._app, self._config, self._state = app, config, state
        listened = config.address[0]
        own = [] if is_loopback(listened) else [listened, socket.gethostname()]
        self._own_names = ["localhost", *own]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_ANSWER_HEADERS]
            await send(message)

        headers = Headers(scope=scope)
        try:
            self._check_browser(scope, headers)
            scope["who"], scope["rights"] = self._identify(scope, headers)
            receive = _limited(receive, headers, self._largest_body(scope["path"]))
        except HTTPException as error:
            refusal = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
            await refusal(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _check_browser(self, scope: Scope, headers: Headers) -> None:
        """Another site can aim a browser at us, directly or by pointing its own name here."""
        host = headers.get("host", "").lower()
        name = host.partition("]")[0][1:] if host.startswith("[") else host.partition(":")[0]
        allowed = map(str.lower, [*self._own_names, *self._config.allowed_hosts])
        if name not in allowed and not _is_address(name):
            raise HTTPException(403, "this host name is not among the allowed_hosts")
        is_foreign = headers.get("origin", f"//{host}").lower().partition("//")[2] != host
        is_foreign |= headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if is_foreign and _rights_for(scope):
            raise HTTPException(403, "requests from other sites are refused")

    def _identify(self, scope: Scope, headers: Headers) -> tuple[str, set[Right]]:
        tokens, sufficient = self._config.all_tokens, _rights_for(scope)
        is_bare_scrape = scope["path"] == "/metrics" and "authorization" not in headers
        if not sufficient or (is_bare_scrape and not tokens):
            return "nobody", set()
        tokens = tokens or [self._own_token()]
        scheme, _, given = headers.get("authorization", "").partition(" ")
        for token in tokens if scheme.lower() == "bearer" else ():
            if hmac.compare_digest(given.encode(), token.secret.get_secret_value().encode()):
                if not token.rights & sufficient:
                    raise HTTPException(403, f"this token lacks the right to {min(sufficient)}")
                return token.name, token.rights
        raise HTTPException(401, "a valid token is needed", {"www-authenticate": "Bearer"})

    def _own_token(self) -> Token:
        return Token(name="local", secret=SecretStr(own_secret(self._state)), rights=_ALL_RIGHTS)

    def _largest_body(self, path: str) -> int:
        match path.split("/")[3:]:
            case ["traffic"]:
                return LARGEST_MESSAGE
            case ["sensors", _, "models"]:
                return LARGEST_MODEL
            case ["sensors", _, "tuning"] | ["sensors", _, "tuning", "check"]:
                return LARGEST_FILE
            case ["sensors", _, "replays"]:
                return self._config.upload_mb << 20
            case _:
                return LARGEST_BODY


def _rights_for(scope: Scope) -> set[Right]:
    """Any one of them is enough. None is needed for the console's files and the probes."""
    match scope["method"], scope["path"].split("/")[1:]:
        case "GET" | "HEAD", [""] | ["console", *_] | ["healthz" | "readyz" | "openapi.json"]:
            return set()
        case "GET", ["api", "v1", "sensors", _, "outcomes", _] | ["api", "v1", "whoami"]:
            return _ALL_RIGHTS
        case "GET" | "HEAD", _:
            return {"read"}
        case "POST", ["api", "v1", "sensors", _, "tuning", "check" | "losses"]:
            return {"read"}  # they change nothing, and a merge gate should need no more
        case "POST", ["api", "v1", "traffic"] | ["api", "v1", "sensors", _, "replays"]:
            return {"feed"}
        case _:
            return {"change"}


def _is_address(name: str) -> bool:
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _limited(receive: Receive, headers: Headers, most: int) -> Receive:
    too_large, left = HTTPException(413, f"this body is limited to {most:,} bytes"), most
    if int(headers.get("content-length", 0)) > most:
        raise too_large

    async def receive_within_limit() -> Message:
        nonlocal left
        message = await receive()
        if (left := left - len(message.get("body", b""))) < 0:
            raise too_large
        return message

    return receive_within_limit
