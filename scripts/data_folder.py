"""Where the public data is."""

import hashlib
import os
import sys
from pathlib import Path


def data_folder() -> Path:
    """From FLOWGAUGE_DATA. Without that, the script ends and says so."""
    return Path(
        os.environ.get("FLOWGAUGE_DATA") or sys.exit("Set FLOWGAUGE_DATA; see docs/development.md.")
    )


def is_set_aside(case: str) -> bool:
    """A quarter of the cases, by a hash of their `input`. Nothing is trained or tuned on them."""
    return hashlib.sha256(case.encode()).digest()[0] % 4 == 0
