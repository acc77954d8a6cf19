"""One input as a stream of bytes: decompressed, and in UTF-8 if it was UTF-16."""

import codecs
import gzip
import io
import lzma
import os
import select
import stat
import sys
import threading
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
_MAGIC_BYTES = 6
_HOLE = bytes(_MAGIC_BYTES)
_STOP_CHECK_SECONDS = 0.1
_LARGEST_PIPE_BYTES = 1 << 20  # that the kernel may hold when the reader is stopped
_MOST_EXPANSION, _SMALLEST_BOMB = 500, 32 << 20
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"\xfd7zXZ": lzma, b"\x28\xb5\x2f\xfd": zstd}
_DECOMPRESSION_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zstd.ZstdError)


class _Layer(io.RawIOBase):
    """A stream whose start can be looked at before it is read. It ends early at damage."""

    def __init__(self, read_once: Callable[[memoryview], int | None], fills: bool) -> None:
        """With `fills`, a read is short only at the end."""
        self._read_once, self._fills = read_once, fills
        self.unread = b""
        self.position = 0
        self.damage = ""

    def readable(self) -> bool:
        return True

    def look_further(self) -> bool:
        """Add one more read to `unread`. False at the end, or once the head is whole."""
        more = bytearray(max(HEAD_BYTES - len(self.unread), 0))
        count = self._read(memoryview(more))
        self.unread += more[:count]
        return count > 0

    def magic(self) -> bytes:
        while len(self.unread) < _MAGIC_BYTES and self.look_further():
            pass
        return self.unread

    def skip_nuls(self) -> int:
        """Pass over those at the start, and count them."""
        count = 0
        while self.magic().startswith(b"\0"):
            count += len(self.unread) - len(rest := self.unread.lstrip(b"\0"))
            self.unread = rest
            self.look_further()
        return count

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        if not (count := min(len(view), len(self.unread))):
            return self._read(view)
        view[:count], self.unread = self.unread[:count], self.unread[count:]
        return count

    def _read(self, view: memoryview) -> int:
        filled = 0
        try:
            while filled < len(view) and not self.damage:
                filled += (count := self._read_once(view[filled:]) or 0)
                if not (count and self._fills):
                    break
        except _DECOMPRESSION_ERRORS as error:
            self.damage = f"its compressed data is damaged or cut off ({error})"
        self.position += filled
        return filled


class _StoppablePipe:
    """Ends once `stop` is set and what had been written by then is read."""

    def __init__(self, file: io.FileIO, stop: threading.Event) -> None:
        self._file, self._stop = file, stop
        self._bytes_since_stop = 0
        self.was_stopped = False

    def readinto(self, view: memoryview) -> int | None:
        while not self.was_stopped:
            is_stopping = self._stop.is_set()
            is_ready = select.select([self._file], [], [], _STOP_CHECK_SECONDS)[0]
            if is_ready and self._bytes_since_stop < _LARGEST_PIPE_BYTES:
                count = self._file.readinto(view)
                self._bytes_since_stop += (count or 0) * is_stopping
                return count
            self.was_stopped = is_stopping
        return 0


class Named:
    """An input that has a name for messages, and gathers its warnings."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.warnings: list[str] = []

    def error(self, cause: str) -> InputError:
        """To raise. Its message begins with the name."""
        return InputError(self.name, cause)

    def warn(self, message: str) -> None:
        """Keep a warning for the run's summary."""
        self.warnings.append(f"{self.name}: {message}")


class Source(Named):
    """A file or a pipe. `head` is the start of `stream`; of a pipe, as much as has come."""

    def __init__(self, path: Path, stop: threading.Event | None = None) -> None:
        """Setting `stop` ends a pipe, as if it were cut off there."""
        super().__init__("standard input" if path == STANDARD_INPUT else str(path))
        try:
            # Opening a named pipe would wait for its writer, and not for `stop`.
            self._file: Any = io.FileIO(
                os.dup(0) if path == STANDARD_INPUT else path,
                opener=lambda name, flags: os.open(name, flags | (os.O_NONBLOCK if stop else 0)),
            )
        except OSError as error:
            raise InputError(path, (error.strerror or "cannot be opened").lower()) from error
        self.is_pipe = not stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
        self._pipe = _StoppablePipe(self._file, stop) if stop and self.is_pipe else None
        self._layers = [_Layer((self._pipe or self._file).readinto, fills=not self.is_pipe)]
        # A writer that does not append goes on at its old offset when its file is truncated.
        self.hole_bytes = 0 if self.is_pipe else _seek_data(self._file)
        self._decode()

    @classmethod
    def holding(cls, name: str, content: bytes) -> Self:
        """One that reads from memory."""
        source = cls.__new__(cls)
        Named.__init__(source, name)
        source._file, source._pipe = io.BytesIO(content), None
        source.is_pipe, source.hole_bytes = False, 0
        source._layers = [_Layer(source._file.readinto, fills=True)]
        source._decode()
        return source

    def _decode(self) -> None:
        for magic, module in _DECOMPRESSORS.items():
            if self._layers[0].magic().startswith(magic):
                self._add_layer(self._decompressing(module.open(self._layers[0])))
        if not self.is_pipe and (self.hole_bytes or self._layers[-1].magic().startswith(_HOLE)):
            self.hole_bytes += self._layers[-1].skip_nuls()
        if self._layers[-1].magic().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self._add_layer(_from_utf16(self._layers[-1]))
        self.stream = io.BufferedReader(self._layers[-1], HEAD_BYTES)
        self.head = self._layers[-1].magic()
        self.keeps_extra_columns = False  # of a table, in its records' metadata

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def stored_bytes_read(self) -> int:
        """Before decompression, so that progress can be told from the file's size."""
        return self._layers[0].position

    @property
    def is_recoded(self) -> bool:
        """Whether `stream` differs from the stored bytes: by compression, or as UTF-16."""
        return len(self._layers) > 1

    @property
    def damage(self) -> str:
        """Why the stream ended early, if it did."""
        if self._pipe and self._pipe.was_stopped:
            return "reading was stopped"
        return "".join(layer.damage for layer in self._layers)

    def extend_head(self) -> bool:
        """Before `stream` is read: wait for more of a pipe's head. False if there is no more."""
        layer = self._layers[-1]
        if extended := self.is_pipe and layer.unread == self.head and layer.look_further():
            self.head = layer.unread
        return extended

    def is_quiet(self, seconds: float) -> bool:
        """Whether a pipe gives nothing for so long. Read it with `read1(HEAD_BYTES)` or more."""
        if not self.is_pipe or any(layer.unread for layer in self._layers):
            return False
        return not select.select([self._file], [], [], seconds)[0]

    def seekable(self) -> IO[bytes]:
        """For formats that are read from their end: the file itself, or else a copy in memory."""
        is_plain_file = not (self.is_recoded or self.is_pipe)
        return self._file if is_plain_file else io.BytesIO(self.stream.read())

    def _add_layer(self, read_once: Callable[[memoryview], int]) -> None:
        self._layers.append(_Layer(read_once, fills=not self.is_pipe))

    def _decompressing(self, stream: Any) -> Callable[[memoryview], int]:
        def read_once(view: memoryview) -> int:
            most = max(_SMALLEST_BOMB, _MOST_EXPANSION * self.stored_bytes_read)
            if self._layers[1].position > most:
                raise self.error(
                    f"it expands over {_MOST_EXPANSION} times, as a compression bomb does; "
                    "if you trust it, decompress it first"
                )
            return int(stream.readinto1(view))

        return read_once


def _seek_data(file: io.FileIO) -> int:
    """Go past a sparse start, which may be gigabytes long. Returns its length."""
    try:
        return os.lseek(file.fileno(), 0, os.SEEK_DATA) if file.tell() == 0 else 0
    except OSError:  # it has no data, or its file system cannot tell
        return 0


def _from_utf16(layer: _Layer) -> Callable[[memoryview], int]:
    """As a spreadsheet saves "Unicode text", and as PowerShell redirects."""
    text = io.TextIOWrapper(io.BufferedReader(layer), "utf-16", "replace", newline="")
    recoded = bytearray()

    def read_once(view: memoryview) -> int:
        if not recoded:
            recoded.extend(text.read(HEAD_BYTES).encode())
        count = min(len(view), len(recoded))
        view[:count] = recoded[:count]
        del recoded[:count]
        return count

    return read_once
