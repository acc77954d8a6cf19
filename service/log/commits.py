"""Commits the steps of the local log to the view and the files of alerts and incidents."""

import contextlib
import sqlite3
import time
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

from flowgauge.service.log.interface import LogError
from flowgauge.service.outputs.alert_file import AlertFile
from flowgauge.service.outputs.incident_lines import IncidentLines
from flowgauge.service.state.documents.alert_plan import AlertPlan
from flowgauge.service.state.documents.base import Document, Outcome
from flowgauge.service.state.documents.channels import Channels
from flowgauge.service.state.documents.incidents import Connections, Incident, Participants
from flowgauge.service.state.outbox import Outbox
from flowgauge.service.store.store import Store

# A sensor makes these for the outbox alone. Others, such as slices, it may go on changing.
_NEVER_CHANGED = (Channels, Connections, Incident, Participants)

_ALERTS, _INCIDENTS = "last", "incidents"  # the ids of their plans


@contextlib.contextmanager
def disk_errors() -> Iterator[None]:
    """Turns them into `LogError`."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise LogError(f"the state cannot be written: {cause}") from error


class Commits:
    """One at a time and in order. While the worker scores a step, the last one may be stored."""

    def __init__(
        self, store: Store, alerts: AlertFile, incidents: AlertFile, wording: IncidentLines
    ) -> None:
        self.position = store.position("log")  # the last message whose outputs are stored
        self.failure: str | None = None  # of the last commit
        self._store, self._wording = store, wording
        self._files = {_ALERTS: alerts, _INCIDENTS: incidents}
        self._planned = set(self._files)  # those whose stored plan may have lines
        self._held_answers: list[Document] = []
        self._thread = ThreadPoolExecutor(1, "commits")
        self._running: Future[None] | None = None

    def commit(self, outbox: Outbox, position: int, ends: Collection[str], waits: bool) -> None:
        """`ends` has the ids of the step's `End` messages.

        Unless it `waits`, a failure is raised by the next call of this or of `wait`.
        """
        self.wait()
        documents, lines = list(outbox.documents.values()), [lines for _, lines in outbox.alerts]
        if waits:
            self._write(documents, lines, position, ends)
        else:
            copies = [
                document if isinstance(document, _NEVER_CHANGED) else document.model_copy(deep=True)
                for document in documents
            ]
            self._running = self._thread.submit(self._write, copies, lines, position, ends)

    def wait(self) -> None:
        """Until every step is stored."""
        running, self._running = self._running, None
        if running:
            running.result()

    def recover(self) -> None:
        """Finish what a crash or a failure interrupted."""
        with contextlib.suppress(LogError):  # its step is read again
            self.wait()
        for name, file in self._files.items():
            file.recover(self._store.find(AlertPlan, "", name))
        self._release_answers()

    def close(self) -> None:
        """After the last commit has ended."""
        self._thread.shutdown()

    def _write(
        self, documents: list[Document], lines: list[pa.Array], position: int, ends: Collection[str]
    ) -> None:
        try:
            with disk_errors():
                self._publish(documents, lines, position, ends)
        except LogError as error:
            self.failure = str(error)
            raise
        self.failure = None

    def _publish(
        self, documents: list[Document], lines: list[pa.Array], position: int, ends: Collection[str]
    ) -> None:
        """The lines are committed before they are written, so a recovery need not make them."""
        incidents = [document for document in documents if isinstance(document, Incident)]
        worded = pa.array(self._wording.lines(incidents), pa.string())
        plans = [self._plan(_ALERTS, lines), self._plan(_INCIDENTS, [worded])]
        plans = [
            p for p in plans if len(p.lines) or p.id in self._planned
        ]  # empty retires the last
        # Whoever hears that a run has ended must find all its lines. After a crash in between,
        # the sender has had no answer, and asks again.
        answers: list[Document] = []
        others: list[Document] = []
        for document in documents:
            is_answer = isinstance(document, Outcome) and document.id in ends
            (answers if is_answer else others).append(document)
        self._store.write([*others, *plans], {"log": position})
        self.position, self._planned = position, {plan.id for plan in plans if len(plan.lines)}
        self._wording.note(incidents)
        self._held_answers += answers
        for plan in plans:
            self._files[plan.id].write(plan)
        self._release_answers()
        for name, file in self._files.items():
            if file.is_due_to_rotate:
                self._store.write([self._plan(name, [])], {})
                file.rotate()

    def _plan(self, name: str, lines: list[pa.Array]) -> AlertPlan:
        return self._files[name].plan(lines, time.time()).model_copy(update={"id": name})

    def _release_answers(self) -> None:
        if self._held_answers:
            self._store.write(self._held_answers, {})
            self._held_answers = []
