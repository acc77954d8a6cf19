"""Writes a file whole or not at all. Every command loads this, so it imports nothing slow."""

import os
from pathlib import Path


def write_durably(path: Path, *parts: bytes) -> None:
    """After a crash the file is there whole, or as it was before."""
    partial = path.with_suffix(".partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
