"""The records of the state topic: how a snapshot is written, and what a reader makes of them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from flowgauge.service.log.kafka.allowances import Allowances
from flowgauge.service.log.kafka.parts import cut
from flowgauge.service.log.kafka.steps import JournalEntry
from flowgauge.service.state.codec import pack, unpack, unpack_as
from flowgauge.service.state.snapshot import Component, Snapshot, digests_of, from_version1

# The keys. A component's pieces are `component/DIGEST/0` and so on, and a manifest ends a snapshot.
CLAIM, COMPONENT, MANIFEST = b"claim", b"component", b"manifest"
STEP, POSITIONS, ALLOWANCES = b"step", b"positions", b"allowances"
_VERSION1_SNAPSHOT, _VERSION1_CHUNK = b"snapshot", b"chunk"


def snapshot_records(
    snapshot: Snapshot, positions: dict[str, int], stored: set[str]
) -> list[tuple[bytes, bytes]]:
    """Keys and values, leaving out the components whose digests are `stored`."""
    new = {part.digest: part.content for part in snapshot.values() if part.digest not in stored}
    records = [
        (b"%b/%b/%d" % (COMPONENT, digest.encode(), number), piece)
        for digest, content in new.items()
        for number, piece in enumerate(cut(content))
    ]
    return [*records, (MANIFEST, pack({"digests": digests_of(snapshot), "positions": positions}))]


@dataclass
class Recalled:
    """The latest snapshot and what followed it, gathered record by record."""

    steps: list[JournalEntry] = field(default_factory=list)
    positions: dict[str, int] | None = None  # in the input topics
    allowances: Allowances = field(default_factory=Allowances)
    size_bytes: int = 0
    _digests: dict[str, str] | None = None
    _pieces: dict[str, dict[int, bytes]] = field(default_factory=lambda: defaultdict(dict))
    _version1_chunks: list[bytes] | None = None

    def add(self, record: Any) -> None:
        """In the topic's order."""
        kind, *place = (record.key or b"").split(b"/")
        self.size_bytes += len(record.value)
        if kind == COMPONENT:
            self._pieces[place[0].decode()][int(place[1])] = record.value
        elif kind == MANIFEST:
            manifest = unpack(record.value)
            self._digests, self.positions = manifest["digests"], manifest["positions"]
            self.steps = []
        elif kind == STEP:
            self.steps.append(unpack(record.value))
        elif kind == POSITIONS:
            self.positions = unpack(record.value)
        elif kind == ALLOWANCES:  # a step has only those that changed
            self.allowances.sensors |= unpack_as(Allowances, record.value).sensors
        elif kind == _VERSION1_SNAPSHOT:
            self._version1_chunks, self.positions, self.steps = [], unpack(record.value), []
        elif kind == _VERSION1_CHUNK and self._version1_chunks is not None:
            self._version1_chunks.append(record.value)

    def snapshot(self) -> Snapshot | None:
        """None if there was none, or Kafka has deleted any of it."""
        if self._digests is None:
            chunks = self._version1_chunks
            return from_version1(b"".join(chunks)) if chunks else None
        snapshot = {
            path: Component(b"".join(piece for _, piece in sorted(self._pieces[digest].items())))
            for path, digest in self._digests.items()
        }
        return snapshot if digests_of(snapshot) == self._digests else None
