"""Where the public data is."""

import os
import sys
from pathlib import Path


def data_folder() -> Path:
    """From FLOWGAUGE_DATA. Without that, the script ends and says so."""
    return Path(
        os.environ.get("FLOWGAUGE_DATA") or sys.exit("Set FLOWGAUGE_DATA; see docs/development.md.")
    )
