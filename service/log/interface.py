"""What the worker needs from a log. A shard is the part of it that one worker owns at a time."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from flowgauge.service.state.messages.message import Entry, Message
from flowgauge.service.state.outbox import Outbox
from flowgauge.service.state.snapshot import Snapshot


class LogError(Exception):
    """The log cannot be used for now. The message says why, to an operator."""


class BusyError(Exception):
    """There is a backlog: send it again in a moment."""


@dataclass(frozen=True)
class Claim:
    """What a new owner needs to go on where the last one stopped."""

    source: str  # where the snapshot lies, for an error message
    snapshot: Snapshot
    history: Iterable[Sequence[Entry]]  # what was committed after the snapshot
    is_view_lost: bool = False


@dataclass(frozen=True)
class Health:
    """For the readiness probe and the metrics."""

    trouble: str | None  # why it should be given no work
    backlog: dict[int, int]  # messages not yet applied, by shard
    is_view_current: bool = True
    expired: int = 0  # messages that were gone before this process could read them
    dead_letters: int = 0
    dropped_lines: dict[str, int] = field(default_factory=dict)  # of alerts, by sensor


class Log(Protocol):
    """Messages in order, and what came of them, committed together."""

    def append(self, message: Message, packed: bytes | None = None) -> None:
        """Durable once it returns. Any thread may call this; only the worker calls the rest."""

    def assigned(self) -> set[int]:
        """The shards that this worker should own now."""

    def claim(self, shard: int) -> Claim:
        """From here on, no earlier owner can commit."""

    def read(self, timeout: float) -> dict[int, list[Entry]]:
        """The next entries of claimed shards. Each list must be committed before the next read."""

    def commit(self, shard: int, outbox: Outbox) -> None:
        """Publish the outbox and mark what was read as applied: both, or neither.

        With a backlog it may return early, and the next commit or snapshot raises its failure.
        """

    def snapshot(self, shard: int, state: Snapshot) -> None:
        """Keep the state as of the last commit, and let go of what came before."""

    def release(self, shard: int) -> None:
        """Give up a claim. What was read and not committed will be read again."""

    def health(self) -> Health:
        """Any thread may ask."""

    def tasks(self) -> list[Callable[[threading.Event], None]]:
        """What must run beside the worker, each until its event is set."""

    def close(self) -> None:
        """After the worker and the tasks have stopped."""
