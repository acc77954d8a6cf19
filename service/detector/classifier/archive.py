"""The format of a model file: a NumPy archive of plain arrays and one JSON text. Never a pickle."""

import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.classifier import version1

FORMAT_VERSION = 2
LARGEST_FILE = 64 << 20  # bytes, unpacked
# What reading a file that is not a model's may raise.
UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    MemoryError,
    RuntimeError,
    StopIteration,
)


def packed(state: dict[str, Any]) -> bytes:
    """A `Model.state` as the content of a file."""
    info = json.dumps({"format_version": FORMAT_VERSION} | state["info"]).encode()
    members: dict[str, Any] = state | {"info": np.frombuffer(info, np.uint8)}
    np.savez_compressed(file := io.BytesIO(), **members)
    return file.getvalue()


def unpacked(content: bytes, source: object) -> dict[str, Any]:
    """The `Model.state` in a file of this or an earlier version."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_FILE:
            raise InputError(source, f"a model unpacks to at most {LARGEST_FILE >> 20} MB")
        state: dict[str, Any] = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
            for name in archive.namelist()
        }
    state["info"] = dict(json.loads(state["info"].tobytes()))
    if (version := state["info"].pop("format_version")) == 1:
        return version1.model_state(state)
    if version != FORMAT_VERSION:
        problem = f"its format is version {version!s:.20}; upgrade flowgauge to read it"
        raise InputError(source, problem)
    return state
