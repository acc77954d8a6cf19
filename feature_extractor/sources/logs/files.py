"""A log file or pipe as blocks of whole lines."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.sources.logs.headers import has_rows_only, header_lines
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import LONGEST_LINE

_BLOCK_BYTES = 1 << 22


def family_of(path: Path) -> tuple[Path, str]:
    """What a log has in common with those that it is rotated to."""
    return path.parent, re.split(r"[._-]+\d|\.", path.name)[0]


def lost_header(path: Path, head: bytes) -> bytes:
    """Empty unless the file is a TSV log that was truncated in place."""
    return header_among_rotations(path) if has_rows_only(head) else b""


def header_among_rotations(path: Path) -> bytes:
    """That of the newest which has one."""
    with contextlib.suppress(OSError):
        rotations = [p for p in path.parent.iterdir() if family_of(p) == family_of(path)]
        files = filter(Path.is_file, rotations)
        for rotation in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
            with contextlib.suppress(InputError), Source(rotation) as source:
                if header := header_lines(source.head):
                    return header
    return b""


def line_blocks(source: Source, quiet_seconds: float | None = None) -> Iterator[bytes]:
    """With `quiet_seconds`, a pipe's lines come at once, and an empty block tells of a silence."""
    read = source.stream.read if quiet_seconds is None else source.stream.read1
    ends_lines_with_return = b"\r" in source.head[:-1] and b"\n" not in source.head
    rest = b""
    while True:
        if quiet_seconds is not None and source.is_quiet(quiet_seconds):
            yield b""
        if not (block := read(_BLOCK_BYTES)):
            break
        block = block.replace(b"\r", b"\n") if ends_lines_with_return else block
        if end := block.rfind(b"\n") + 1:
            yield b"".join([rest, memoryview(block)[:end]])
            rest = b""
        # What is left of an overlong line is a bad row like any other.
        rest = (rest + block[end:])[:LONGEST_LINE]
    if source.damage:
        source.warn(f"{source.damage}; the lines before were read")
    elif rest:
        yield rest
