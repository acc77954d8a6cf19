"""Talks to a running service over HTTP."""

import logging
import time
from typing import Any

import httpx

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.state.names import is_loopback

PATIENCE = 60  # seconds for which a replay outlasts a service that went away

logger = logging.getLogger(__name__)


class Client:
    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        headers = {b"authorization": f"Bearer {token}".encode()} if token else {}
        try:
            is_near = is_loopback(httpx.URL(self.url).host)  # then no proxy should see the token
            self._http = httpx.Client(
                base_url=self.url, headers=headers, timeout=60, trust_env=not is_near
            )
        except httpx.InvalidURL as error:
            raise InputError(url, f"not a URL: {error}") from error
        self._has_answered = False

    @property
    def peer(self) -> tuple[str, int]:
        url = self._http.base_url
        return url.host, url.port or (443 if url.scheme == "https" else 80)

    def get(self, path: str, **parameters: Any) -> Any:
        return self.request("GET", path, params=_given(parameters)).json()

    def change(self, method: str, path: str, **body: Any) -> Any:
        return self.applied(method, path, json=_given(body))

    def applied(self, method: str, path: str, **options: Any) -> Any:
        answer = self.request(method, path, **options)
        if answer.status_code == httpx.codes.ACCEPTED:
            raise InputError(
                self.url, "the change is logged, and will apply once the sensor's worker is back"
            )
        return answer.json()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._checked(self._http.request(method, f"/api/v1{path}", **options))
        except httpx.TransportError as error:
            raise self._unreachable(error) from error

    def send(self, packed: bytes, patience: float = PATIENCE) -> Any:
        """Deliver a message of traffic. That is safe to repeat, so it outlasts a restart."""
        headers, lost_at = {"content-type": "application/octet-stream"}, None
        while True:
            try:
                answer = self._http.post("/api/v1/traffic", content=packed, headers=headers)
            except httpx.TransportError as error:
                waited = time.time() - lost_at if lost_at else 0
                if not self._has_answered or waited >= patience:
                    raise self._unreachable(error) from error
                if not lost_at:
                    logger.warning("%s; retrying", self._unreachable(error))
                lost_at = lost_at or time.time()
                time.sleep(0.5)
                continue
            self._has_answered = True
            if answer.status_code not in (httpx.codes.ACCEPTED, httpx.codes.TOO_MANY_REQUESTS):
                return self._checked(answer).json()

    def close(self) -> None:
        self._http.close()

    def _checked(self, answer: httpx.Response) -> httpx.Response:
        is_json = answer.headers.get("content-type") == "application/json"
        if answer.is_success and (
            is_json or answer.headers.get("content-type") == "application/octet-stream"
        ):
            return answer
        if not is_json:
            raise InputError(
                self.url, f"it answered {answer.status_code}, and not as flowgauge does"
            )
        advice = "; set FLOWGAUGE_TOKEN" if answer.status_code == httpx.codes.UNAUTHORIZED else ""
        raise InputError(self.url, f"{answer.json().get('detail')}{advice}")

    def _unreachable(self, error: httpx.TransportError) -> InputError:
        # The text of a protocol error can quote a header, and so the token.
        cause = "an invalid token" if isinstance(error, httpx.LocalProtocolError) else error
        return InputError(self.url, f"no flowgauge service answers ({cause})")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
