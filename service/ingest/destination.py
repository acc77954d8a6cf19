"""A service, as a sender sees it."""

from collections.abc import Callable
from typing import Protocol

from flowgauge.service.ingest.client import Client
from flowgauge.service.ingest.patience import Patience
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import Message, is_farewell

Sink = Callable[[Message], object]  # returns once the message is safe


class Destination(Protocol):
    """Sending waits out faults for as long as `patience` lasts."""

    patience: Patience

    def send(self, message: Message) -> object:
        """Returns once the message is safe. Its sensor applies it once, however often it comes."""

    def peers(self) -> list[tuple[str, int]]:
        """The hosts and ports that sending talks to."""

    def close(self) -> None:
        """Release its connections."""


class HttpDestination:
    """A service in another process."""

    def __init__(self, client: Client, patience: Patience) -> None:
        self._client, self.patience = client, patience

    def send(self, message: Message) -> object:
        if is_farewell(message):
            self.patience.end()
        return self._client.send(pack(message), self.patience)

    def peers(self) -> list[tuple[str, int]]:
        return [self._client.peer]

    def close(self) -> None:
        self._client.close()


class OwnDestination:
    """The service that this process runs."""

    def __init__(self, append: Sink, patience: Patience) -> None:
        self._append, self.patience = append, patience

    def send(self, message: Message) -> object:
        if is_farewell(message):
            self.patience.end()
        return self.patience.retry(lambda: self._append(message))

    def peers(self) -> list[tuple[str, int]]:
        return []

    def close(self) -> None:
        pass
