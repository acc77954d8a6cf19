"""Talks to a running service over HTTP."""

from typing import IO, TYPE_CHECKING, Any

import httpx

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.ingest.own_token import OwnToken
from flowgauge.service.state.names import is_loopback

if TYPE_CHECKING:
    from flowgauge.service.ingest.retries import Retries

_PASSING_FAULTS = (502, 503, 504)  # of the service, or of a proxy while the service restarts
_TOKEN_ADVICE = (
    "; set FLOWGAUGE_TOKEN to one from the service's settings or, if they have none, to the text "
    "of `token` in its state folder"
)


class Client:
    """Its errors are `InputError`s that name the service. Given no token, it looks for one."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        headers = {b"authorization": f"Bearer {token}".encode()} if token else {}
        try:
            parsed = httpx.URL(self.url)
            self._http = httpx.Client(
                base_url=self.url,
                headers=headers,
                auth=OwnToken(),
                timeout=60,
                trust_env=not is_loopback(parsed.host),  # or a proxy would see the token
                verify=parsed.scheme != "http",  # which has no use for slow-loading certificates
            )
        except httpx.InvalidURL as error:
            raise InputError(url, f"not a URL: {error}") from error
        self._retries: Retries | None = None

    @property
    def peer(self) -> tuple[str, int]:
        """The host and port that it talks to."""
        url = self._http.base_url
        return url.host, url.port or (443 if url.scheme == "https" else 80)

    def get(self, path: str, **parameters: Any) -> Any:
        """The JSON answer. A parameter that is None is left out."""
        return self.request("GET", path, params=_given(parameters)).json()

    def change(self, method: str, path: str, **body: Any) -> Any:
        """Sends the fields as JSON, and returns the answer."""
        return self.applied(method, path, json=_given(body))

    def applied(self, method: str, path: str, **options: Any) -> Any:
        """The JSON answer. A change that is only logged so far is an error."""
        answer = self.request(method, path, **options)
        if answer.status_code == httpx.codes.ACCEPTED:
            raise InputError(
                self.url, "the change is logged, and will apply once the sensor's worker is back"
            )
        return answer.json()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """`path` is under `/api/v1`."""
        try:
            return self._checked(self._http.request(method, f"/api/v1{path}", **options))
        except httpx.TransportError as error:
            raise self._unreachable(error) from error

    def download(self, path: str, file: IO[bytes], **parameters: Any) -> None:
        """Writes an answer of any size to a file, as it comes."""
        try:
            with self._http.stream("GET", f"/api/v1{path}", params=_given(parameters)) as answer:
                if not answer.is_success:
                    answer.read()
                    self._checked(answer)
                for piece in answer.iter_bytes():
                    file.write(piece)
        except httpx.TransportError as error:
            raise self._unreachable(error) from error

    def send(self, packed: bytes, retries: "Retries | None" = None) -> Any:
        """Deliver a message of traffic. That is safe to repeat, so it outlasts a restart."""
        # Only senders pay for these imports, which would slow every other command's start.
        from flowgauge.service.ingest.retries import REPLAY_SECONDS, Retries

        self._retries = retries or self._retries or Retries(0, REPLAY_SECONDS)
        return self._retries.retry(lambda: self._post_traffic(packed))

    def _post_traffic(self, packed: bytes) -> Any:
        from flowgauge.service.ingest.retries import UnreachableError
        from flowgauge.service.log.interface import BusyError, LogError

        headers = {"content-type": "application/octet-stream"}
        try:
            answer = self._http.post("/api/v1/traffic", content=packed, headers=headers)
        except httpx.LocalProtocolError as error:
            raise self._unreachable(error) from error
        except httpx.TransportError as error:
            raise UnreachableError(str(self._unreachable(error))) from error
        # Its own stream refers back to it, which would keep the message until a collection.
        answer.stream = httpx.ByteStream(answer.content)
        if answer.status_code in (httpx.codes.ACCEPTED, httpx.codes.TOO_MANY_REQUESTS):
            raise BusyError
        try:
            return self._checked(answer).json()
        except InputError as error:
            if answer.status_code in _PASSING_FAULTS:
                raise LogError(str(error)) from error
            raise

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
        advice = _TOKEN_ADVICE if answer.status_code == httpx.codes.UNAUTHORIZED else ""
        raise InputError(self.url, f"{answer.json().get('detail')}{advice}")

    def _unreachable(self, error: httpx.TransportError) -> InputError:
        # The text of a protocol error can quote a header, and so the token.
        cause = "an invalid token" if isinstance(error, httpx.LocalProtocolError) else error
        return InputError(self.url, f"no flowgauge service answers ({cause})")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
