"""A folder of rotated files as one stream."""

from collections.abc import Iterable
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.sources.captures import is_capture, read_frames
from flowgauge.feature_extractor.text.source import Source


def expand(paths: Iterable[Path]) -> tuple[list[Path], list[str]]:
    """The files to read, and warnings about those left out."""
    files, warnings = [], []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        found = sorted(file for file in path.iterdir() if file.is_file() and file.name[0] != ".")
        if not found:
            raise InputError(path, "the folder has no files")
        # By first packet, since names such as tcpdump's cap, cap1, cap10, cap2 sort wrongly.
        starts = {file: start for file in found if (start := _first_time(file)) is not None}
        files += sorted(starts, key=starts.__getitem__) or found
        if starts:
            warnings += [f"{file}: not a capture; left out" for file in found if file not in starts]
    return files, warnings


def _first_time(path: Path) -> int | None:
    with Source(path) as source:
        if not is_capture(source.head):
            return None
        return next((int(frames.index["time"][0]) for frames in read_frames(source)), 0)
