"""A log file or pipe as blocks of whole lines."""

from collections.abc import Iterator

from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import LONGEST_LINE

_BLOCK_BYTES = 1 << 22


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
