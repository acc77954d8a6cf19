"""Where messages go."""

from collections.abc import Callable

from service.log.interface import BusyError
from service.messages import Message

Sink = Callable[[Message], object]  # returns once the message is safe


def patiently(send: Sink, message: Message) -> None:
    """For a log in this process, which waits a while itself before it says that it is busy."""
    while True:
        try:
            send(message)
        except BusyError:
            continue
        return
