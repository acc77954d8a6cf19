"""Tells whether a file has changed."""

from pathlib import Path


def stamp(path: Path) -> object:
    """It differs after any change. None if there is no such file."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
