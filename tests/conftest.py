import gc
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from flowgauge.cli.demo import CAPTURE, LABELS
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.files.models import load_model
from tests.broker import Broker, Topics
from tests.serving import DEMO, as_score_gives_them, summary

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # a worker comes to hold millions of objects, which each full pass visits


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """Services leave notes there, and the tests' are not for the user's."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("user-state"))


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


@pytest.fixture(scope="session")
def broker(tmp_path_factory, program):
    for name in ("java", "mvn", "openssl"):
        program(name)
    broker = Broker(tmp_path_factory.mktemp("kafka"))
    yield broker
    broker.process.kill()
    broker.process.wait()


@pytest.fixture
def topics(broker, tmp_path):
    return Topics(broker, tmp_path)


@pytest.fixture(scope="session")
def scored(tmp_path_factory):
    """What `flowgauge score` makes of the demo."""
    folder = tmp_path_factory.mktemp("scored")
    figures = summary("score", *DEMO, "--alerts", folder / "eve", "--save-model", folder / "model")
    lines = (folder / "eve").read_text().splitlines()
    return SimpleNamespace(
        figures=figures, alerts=as_score_gives_them(lines), model=(folder / "model").read_bytes()
    )


@pytest.fixture(scope="session")
def starter():
    return load_model()


@pytest.fixture(scope="session")
def demo():
    return Records.concat(list(Reading([CAPTURE], open_labels(LABELS))))
