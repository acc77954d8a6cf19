"""Rotates files of lines within a fixed size, so that one sensor cannot push out another's lines.

The oldest file is not deleted but merged with the next oldest, and cut back to one file's size.
Each sensor has an equal claim on it, and keeps its newest lines.
"""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

logger = logging.getLogger(__name__)


def private_opener(path: str, flags: int) -> int:
    """Alerts are for the service's user and group alone."""
    return os.open(path, flags, 0o640)


class Rotation:
    """Of `eve.json` to `eve.json.1`, and so on."""

    def __init__(self, path: Path, largest_bytes: int, older_files: int, sensor_field: str) -> None:
        self._sensor = re.compile(rb'"%b":"([^"]*)"' % sensor_field.encode())
        self.dropped: Counter[str] = Counter()
        self._largest_bytes = largest_bytes
        self._files = [path, *(Path(f"{path}.{n + 1}") for n in range(older_files))]
        self._partial, self._merged = (
            path.with_name(f".{path.name}.{state}") for state in ("partial", "merged")
        )

    def rotate(self) -> None:
        """Leaves no file under the first name."""
        if all(file.exists() for file in self._files[-2:]):
            self._merge_the_oldest()
        for newer, older in reversed(list(pairwise(self._files))):
            if newer.exists():
                newer.replace(older)

    def finish_merging(self) -> None:
        """Once the merged file is whole, it replaces both of its sources."""
        self._partial.unlink(missing_ok=True)
        if self._merged.exists():
            self._files[-2].unlink(missing_ok=True)
            self._merged.replace(self._files[-1])

    def _merge_the_oldest(self) -> None:
        sizes: Counter[str] = Counter()
        for sensor, line in self._oldest_lines():
            sizes[sensor] += len(line)
        excess, dropped = _over_a_fair_share(sizes, self._largest_bytes), Counter[str]()
        with open(self._partial, "wb", opener=private_opener) as merged:
            for sensor, line in self._oldest_lines():
                if excess[sensor] > 0:
                    excess[sensor] -= len(line)
                    dropped[sensor] += 1
                else:
                    merged.write(line)
            merged.flush()
            os.fdatasync(merged)
        self._partial.replace(self._merged)
        self.finish_merging()
        self.dropped.update(dropped)
        for sensor, count in dropped.items():
            message = "the files of %s are full, so a sensor's oldest %s lines were deleted"
            logger.warning(message, self._files[0].name, f"{count:,}", extra={"sensor": sensor})

    def _oldest_lines(self) -> Iterator[tuple[str, bytes]]:
        """Each with its sensor, oldest first."""
        for path in reversed(self._files[-2:]):
            with path.open("rb") as file:
                for line in file:
                    named = self._sensor.search(line)
                    whole = line if line.endswith(b"\n") else line + b"\n"
                    yield named[1].decode(errors="replace") if named else "", whole


def _over_a_fair_share(sizes: Counter[str], room: int) -> dict[str, int]:
    """What a sensor does not need of its equal share is shared among the others."""
    excess = {}
    for served, (sensor, size) in enumerate(reversed(sizes.most_common())):
        kept = min(size, room // (len(sizes) - served))
        excess[sensor], room = size - kept, room - kept
    return excess
