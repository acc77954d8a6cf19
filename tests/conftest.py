import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def needs():
    """Skips a test that lacks something, except in CI."""

    def needs(found, otherwise):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(otherwise)
        return found

    return needs


@pytest.fixture(scope="session")
def data(needs):
    advice = "needs the public data: set FLOWGAUGE_DATA, as docs/development.md describes"
    return Path(needs(os.environ.get("FLOWGAUGE_DATA"), advice)).resolve()


@pytest.fixture(scope="session")
def program(needs):
    return lambda name: needs(shutil.which(name), f"needs {name}; see docs/development.md")


@pytest.fixture
def write(tmp_path):
    def write(content, name="input"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
