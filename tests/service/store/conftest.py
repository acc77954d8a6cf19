import contextlib

import pytest

from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(tmp_path / "view", Retention(14, 100, summaries_mb=1))) as store:
        yield store
