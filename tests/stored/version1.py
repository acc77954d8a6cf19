"""The sensors in version 1's state folder, for the tests of each part's migration."""

import tarfile
from pathlib import Path

from flowgauge.service.sensor.sensor import Sensor
from flowgauge.service.state.snapshot import from_version1, join


def snapshot():
    with tarfile.open(Path(__file__).parent / "1/state.tar.xz") as archive:
        (name,) = (name for name in archive.getnames() if name.endswith(".snapshot"))
        return from_version1(archive.extractfile(name).read())


def plain_sensors():
    return join(snapshot())


def sensors():
    """`replay`, `live` and `packets`, as record.py describes them."""
    return {name: one.validated(Sensor.model_validate) for name, one in plain_sensors().items()}
