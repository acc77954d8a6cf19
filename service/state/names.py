"""Names that the command line needs before it has imported anything heavy."""

import ipaddress
from typing import Literal

ANY_SITE = "*"  # in place of a sensor, for a tuning file that names none
DEFAULT_ADDRESS = "127.0.0.1:8470"
DEFAULT_SENSOR = "replay"
DRILL = "drill"  # the usual sensor of drills, and how the ids of their runs and incidents begin
SENSOR_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"

ExportFormat = Literal["json", "markdown", "list", "addresses", "stix"]  # of intrusions
IncidentFormat = Literal["flowgauge", "ocsf"]


def is_drill(run: str | None) -> bool:
    """Whether a run's attacks were planted. The ids of all others are hexadecimal."""
    return bool(run and run.startswith(DRILL))


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach it. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
