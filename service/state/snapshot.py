"""A snapshot as separately packed components, so that a log stores only those that changed."""

import functools
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from flowgauge.service.state.codec import Unpacked, pack, unpack, unpack_versioned

_SMALLEST_BYTES = 16 << 10  # a smaller field stays with its sensor, which saves a file


@dataclass(frozen=True)
class Component:
    """Packed by itself, and so with a format version of its own."""

    content: bytes

    @functools.cached_property
    def digest(self) -> str:
        """Names it in storage, and shows whether it has changed or is damaged."""
        return hashlib.sha256(self.content).hexdigest()[:32]


# By path: `office` for a sensor, `office/models` or `office/runs/a1/pipeline` for a large field.
Snapshot = dict[str, Component]


def split(name: str, sensor: BaseModel) -> Snapshot:
    """Each large field of the sensor and of its runs, and one component for all the rest."""
    plain = sensor.model_dump()
    components: Snapshot = {}
    for run, fields in plain["runs"].items():
        components.update(_take_large_fields(f"{name}/runs/{run}", fields))
    components.update(_take_large_fields(name, plain))
    return components | {name: Component(pack(plain))}


def join(snapshot: Snapshot) -> dict[str, Unpacked]:
    """Each sensor's plain fields, by its name."""
    sensors = {
        name: unpack_versioned(snapshot[name].content) for name in sorted(sensors_in(snapshot))
    }
    for path in snapshot.keys() - sensors.keys():
        name, *parents, field = path.split("/")
        holder = functools.reduce(dict.__getitem__, parents, sensors[name].value)
        holder[field] = unpack(snapshot[path].content)
    return sensors


def digests_of(snapshot: Snapshot) -> dict[str, str]:
    """What a log stores to say which components make up the snapshot."""
    return {path: component.digest for path, component in snapshot.items()}


def sensors_in(snapshot: Snapshot) -> set[str]:
    """Their names."""
    return {path for path in snapshot if "/" not in path}


def from_version1(packed: bytes) -> Snapshot:
    """Version 1 stored one value, with each sensor packed whole inside it."""
    sensors: Mapping[str, bytes] = unpack(packed)
    return {name: Component(content) for name, content in sensors.items()}


def _take_large_fields(path: str, fields: dict[str, Any]) -> Iterator[tuple[str, Component]]:
    for name in [name for name in fields if name != "runs"]:
        if len(packed := pack(fields[name])) >= _SMALLEST_BYTES:
            del fields[name]
            yield f"{path}/{name}", Component(packed)
