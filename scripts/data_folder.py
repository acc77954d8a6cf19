"""Where the public data is."""

import os
import sys
from pathlib import Path


def data_folder() -> Path:
    return Path(
        os.environ.get("FLOWGAUGE_DATA") or sys.exit("Set FLOWGAUGE_DATA; see docs/development.md.")
    )
