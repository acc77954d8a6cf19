import pytest

from tests.service.ingest.follow.growing import Following


@pytest.fixture
def follow(tmp_path):
    return Following(tmp_path / "state")


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"
