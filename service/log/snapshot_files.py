"""The two latest snapshots, in slots that share no file, so that either can replace the other.

`000000000042.a.snapshot` lists the components of slot `a` as of message 42, each of which is a
file `a-DIGEST.component`. Version 1 had one file, with no slot in its name.
"""

import re
from pathlib import Path
from typing import NamedTuple

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.log.durable import write_durably
from flowgauge.service.log.folder import StateFolder, read_checked, write_checked
from flowgauge.service.state.codec import LaterVersionError, UnreadableError, pack, unpack
from flowgauge.service.state.snapshot import Component, Snapshot, digests_of, from_version1

SLOTS = ("a", "b")
_NAME = re.compile(r"(\d+)(?:\.([ab]))?\.snapshot")


class Manifest(NamedTuple):
    """A snapshot's own file."""

    position: int  # the last message that it includes
    slot: str
    path: Path


class DamagedSnapshot(NamedTuple):
    """The fault names the file, which may be a component."""

    fault: str
    files: list[Path]


def manifests_in(files: Path) -> list[Manifest]:
    """The oldest first."""
    names = filter(None, (_NAME.fullmatch(path.name) for path in files.iterdir()))
    return sorted(Manifest(int(name[1]), name[2] or "", files / name[0]) for name in names)


def read_snapshot(manifest: Manifest) -> Snapshot | DamagedSnapshot:
    """Every file is checked against its checksum."""
    path, snapshot = manifest.path, {}
    try:
        if not manifest.slot:
            return from_version1(read_checked(path))
        for name, digest in unpack(read_checked(path)).items():
            path = component_path(manifest, digest)
            snapshot[name] = Component(path.read_bytes())
            if snapshot[name].digest != digest:
                raise UnreadableError("its checksum is wrong")
    except LaterVersionError as error:
        raise InputError(path, str(error)) from error
    except (UnreadableError, FileNotFoundError) as error:
        fault = f"cannot be read ({error})" if path.exists() else "is missing"
        return DamagedSnapshot(f"{path} {fault}", [manifest.path, path])
    return snapshot


def component_path(manifest: Manifest, digest: str) -> Path:
    """Where that snapshot keeps the component."""
    return manifest.path.with_name(f"{manifest.slot}-{digest}.component")


class SnapshotFiles:
    """Writes each snapshot over the older of the two."""

    def __init__(self, folder: StateFolder) -> None:
        self._files = folder.private("log")
        self._sound: dict[str, set[str]] = {slot: set() for slot in SLOTS}  # digests
        self._latest_slot = SLOTS[-1]

    def positions(self) -> list[int]:
        """Of the snapshots that are there, the oldest first."""
        return [manifest.position for manifest in manifests_in(self._files)]

    def read(self) -> tuple[Manifest | None, Snapshot, list[DamagedSnapshot]]:
        """The latest sound snapshot, and any that are damaged."""
        latest, snapshot, damaged = None, {}, []
        self._sound = {slot: set() for slot in SLOTS}
        for manifest in manifests_in(self._files):
            if isinstance(found := read_snapshot(manifest), DamagedSnapshot):
                damaged.append(found)
                continue
            latest, snapshot = manifest, found
            if manifest.slot:
                self._sound[manifest.slot] = set(digests_of(found).values())
                self._latest_slot = manifest.slot
        return latest, snapshot, damaged

    def write(self, position: int, snapshot: Snapshot) -> None:
        """Only components that the slot lacks are written. Nothing goes until all is durable."""
        slot = SLOTS[self._latest_slot == SLOTS[0]]
        new = Manifest(position, slot, self._files / f"{position:012}.{slot}.snapshot")
        paths = {component_path(new, part.digest): part for part in snapshot.values()}
        for path, component in paths.items():
            if component.digest not in self._sound[slot] or not path.exists():
                write_durably(path, component.content)
        write_checked(new.path, pack(digests := digests_of(snapshot)))
        self._sound[slot], self._latest_slot = set(digests.values()), slot

        manifests = manifests_in(self._files)
        has_both = {manifest.slot for manifest in manifests} >= set(SLOTS)
        for old in manifests:
            if old != new and (old.slot == slot or (has_both and not old.slot)):
                old.path.unlink()
        for path in set(self._files.glob(f"{slot}-*.component")) - paths.keys():
            path.unlink()
