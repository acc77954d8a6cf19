"""A service in another process, as a sender sees it."""

import math
from typing import Protocol

from flowgauge.service.ingest.client import PATIENCE, Client
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.message import Message, is_farewell


class Destination(Protocol):
    def send(self, message: Message) -> object: ...

    def peers(self) -> list[tuple[str, int]]:
        """The hosts and ports that sending talks to."""

    def close(self) -> None: ...


class HttpDestination:
    def __init__(self, client: Client, never_gives_up: bool) -> None:
        self._client, self._patience = client, math.inf if never_gives_up else PATIENCE

    def send(self, message: Message) -> object:
        return self._client.send(pack(message), 0 if is_farewell(message) else self._patience)

    def peers(self) -> list[tuple[str, int]]:
        return [self._client.peer]

    def close(self) -> None:
        self._client.close()
