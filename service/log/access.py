"""The token that a service makes when none is set, and how its owner's commands find it.

While a service listens, it holds the lock of a note in its user's state folder. The note is named
after the address, and says where the token is. So a command sends the token to that service alone,
and not to whoever has the port before or after it.
"""

import contextlib
import fcntl
import logging
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from flowgauge.service.log.durable import write_durably

TOKEN_FILE = "token"
_SECRET_BYTES = 24
_SHORTEST = 16  # characters, as for a token that is set

logger = logging.getLogger(__name__)


def own_secret(state: Path) -> str:
    """The folder's token. It is made if there is none, or if others could have read it."""
    path = state / TOKEN_FILE
    with contextlib.suppress(FileNotFoundError):
        secret = path.read_text("ascii", "ignore").strip()
        if len(secret) >= _SHORTEST and not path.stat().st_mode & 0o077:
            return secret
        logger.warning("%s was too short or open to others; a new token takes its place", path)
    secret = secrets.token_hex(_SECRET_BYTES)
    write_durably(path, f"{secret}\n".encode())
    return secret


@contextlib.contextmanager
def announced(host: str, port: int, state: Path) -> Iterator[None]:
    """Within this, `secret_at` leads from the address to the folder's token."""
    note = _note(host, port)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a service's account may have no home
            for folder in (note.parent.parent, note.parent):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            write_durably(note, os.fsencode(state.absolute() / TOKEN_FILE))
            fcntl.flock(stack.enter_context(note.open("r+b")), fcntl.LOCK_EX)
            stack.callback(note.unlink, missing_ok=True)
        yield


def secret_at(host: str, port: int) -> str | None:
    """The token made by this user's service at that address, if one is listening now."""
    with contextlib.suppress(OSError), _note(host, port).open("rb") as note:
        try:
            fcntl.flock(note, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return Path(os.fsdecode(note.read())).read_text("ascii", "ignore").strip()
    return None


def _note(host: str, port: int) -> Path:
    return platformdirs.user_state_path("flowgauge") / "listening" / f"{host}-{port}.note"
