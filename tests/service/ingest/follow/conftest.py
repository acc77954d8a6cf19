import pytest

from tests.service.ingest.follow.growing import Following


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.setattr("flowgauge.service.ingest.follow.files._LONGEST_REST_SECONDS", 0)
    return Following(tmp_path / "state")


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"
