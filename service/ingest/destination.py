"""A service, as a sender sees it."""

from collections.abc import Callable
from typing import Protocol

from flowgauge.service.ingest.client import Client
from flowgauge.service.ingest.retries import Retries
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import Message, is_farewell

Sink = Callable[[Message], object]  # returns once the message is safe


class Destination(Protocol):
    """Sending waits out faults for as long as `retries` allows."""

    retries: Retries

    def send(self, message: Message) -> object:
        """Returns once the message is safe. Its sensor applies it once, however often it comes."""

    def peers(self) -> list[tuple[str, int]]:
        """The hosts and ports that sending talks to."""

    def close(self) -> None:
        """Release its connections."""


class HttpDestination:
    """A service in another process."""

    def __init__(self, client: Client, retries: Retries) -> None:
        self._client, self.retries = client, retries

    def send(self, message: Message) -> object:
        if is_farewell(message):
            self.retries.end()
        return self._client.send(pack(message), self.retries)

    def peers(self) -> list[tuple[str, int]]:
        return [self._client.peer]

    def close(self) -> None:
        self._client.close()


class OwnDestination:
    """The service that this process runs."""

    def __init__(self, append: Sink, retries: Retries) -> None:
        self._append, self.retries = append, retries

    def send(self, message: Message) -> object:
        if is_farewell(message):
            self.retries.end()
        return self.retries.retry(lambda: self._append(message))

    def peers(self) -> list[tuple[str, int]]:
        return []

    def close(self) -> None:
        pass
