"""Signs requests with the token that this user's own service made."""

from collections.abc import Generator

import httpx

from flowgauge.service.log.access import secret_at
from flowgauge.service.state.names import is_loopback


class OwnToken(httpx.Auth):
    """It looks for each request, since a sender may start before its service or outlast it."""

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        was_signed = "authorization" in request.headers or _sign(request)
        answer = yield request
        if answer.status_code == httpx.codes.UNAUTHORIZED and not was_signed and _sign(request):
            yield request  # the service came up while the request was on its way


def _sign(request: httpx.Request) -> bool:
    url = request.url
    if not is_loopback(url.host):
        return False
    is_plain = url.scheme == "http"
    for host in ("127.0.0.1", "::1") if url.host == "localhost" else (url.host,):
        if secret := secret_at(host, url.port or (80 if is_plain else 443)):
            request.headers["authorization"] = f"Bearer {secret}"
            if is_plain:  # another user may have this port at localhost's other address
                request.url = url.copy_with(host=host)
            return True
    return False
