"""One input as a stream of bytes, decompressed."""

import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Self

from flowgauge.feature_extractor.base.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STANDARD_INPUT = Path("-")
HEAD_BYTES = 1 << 18
_MOST_EXPANSION, _SMALLEST_BOMB = 500, 32 << 20
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"\xfd7zXZ": lzma, b"\x28\xb5\x2f\xfd": zstd}
_DECOMPRESSION_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zstd.ZstdError)


class _Salvaging(io.RawIOBase):
    """Fills every read, and ends early where compressed data is damaged."""

    def __init__(self, stream: IO[bytes], on_read: Callable[[], None] = lambda: None) -> None:
        self._stream: Any = stream
        self._on_read = on_read
        self.position = 0
        self.damage = ""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer), 0
        try:
            while filled < len(view) and not self.damage:
                if not (count := self._stream.readinto1(view[filled:])):
                    break
                filled += count
        except _DECOMPRESSION_ERRORS as error:
            self.damage = f"its compressed data is damaged or cut off ({error})"
        self.position += filled
        self._on_read()
        return filled


class Source:
    def __init__(self, path: Path) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self.warnings: list[str] = []
        try:
            self._file = os.fdopen(os.dup(0), "rb") if path == STANDARD_INPUT else path.open("rb")
        except OSError as error:
            raise InputError(path, (error.strerror or "cannot be opened").lower()) from error
        self._stored = self._content = _Salvaging(self._file)
        self.stream = io.BufferedReader(self._stored, HEAD_BYTES)
        for magic, module in _DECOMPRESSORS.items():
            if self.stream.peek().startswith(magic):
                self._content = _Salvaging(module.open(self.stream), self._refuse_a_bomb)
                self.stream = io.BufferedReader(self._content, HEAD_BYTES)
                break
        self.head = self.stream.peek()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def stored_bytes_read(self) -> int:
        return self._stored.position

    @property
    def damage(self) -> str:
        """Why the stream ended early, if it did."""
        return self._content.damage

    def seekable(self) -> IO[bytes]:
        """For formats that are read from their end: the file itself, or else a copy in memory."""
        is_plain_file = self._content is self._stored and self._file.seekable()
        return self._file if is_plain_file else io.BytesIO(self.stream.read())

    def _refuse_a_bomb(self) -> None:
        if self._content.position > max(_SMALLEST_BOMB, _MOST_EXPANSION * self._stored.position):
            raise self.error(
                f"it expands over {_MOST_EXPANSION} times, as a compression bomb does; "
                "if you trust it, decompress it first"
            )

    def error(self, cause: str) -> InputError:
        return InputError(self.name, cause)

    def warn(self, message: str) -> None:
        self.warnings.append(f"{self.name}: {message}")
