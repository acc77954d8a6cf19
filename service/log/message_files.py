"""The local journal: one numbered file for each message."""

import struct
import time
from pathlib import Path

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.log.folder import StateFolder, read_checked, write_checked
from flowgauge.service.state.codec import LaterVersionError, UnreadableError, pack
from flowgauge.service.state.messages.base import Gap
from flowgauge.service.state.messages.message import Entry, read_message

_TIME = struct.Struct("<d")  # at which it was appended; the packed message follows


class MessageFiles:
    """Numbers start at 1 and leave none out."""

    def __init__(self, folder: StateFolder) -> None:
        self._folder, self._files = folder, folder.private("log")

    def numbers(self) -> list[int]:
        """Of those that are there, in no order."""
        return [int(path.stem) for path in self._files.glob("*.message") if path.stem.isdigit()]

    def write(self, number: int, appended_at: float, packed: bytes) -> None:
        """Durable once it returns."""
        write_checked(self._path(number), _TIME.pack(appended_at) + packed)

    def read(self, number: int) -> Entry:
        """A missing or damaged message is reported, and a `Gap` takes its place for good."""
        path = self._path(number)
        try:
            content = read_checked(path)
            message = read_message(content[_TIME.size :])
            return Entry(_TIME.unpack_from(content)[0], message)
        except LaterVersionError as error:
            raise InputError(path, str(error)) from error
        except (UnreadableError, FileNotFoundError) as error:
            fault = f"cannot be read ({error})" if path.exists() else "is missing"
            self._folder.report_damage(f"{path} {fault}, so that one message is lost", path)
        gap = Entry(time.time(), Gap(messages=1))
        self.write(number, gap.time, pack(gap.message))
        return gap

    def discard_through(self, last: int) -> None:
        """Delete this message and all before it."""
        for number in self.numbers():
            if number <= last:
                self._path(number).unlink()

    def _path(self, number: int) -> Path:
        return self._files / f"{number:012}.message"
