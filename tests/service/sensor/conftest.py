import pytest

from tests.sensing import Bench


@pytest.fixture
def bench(starter):
    return Bench(starter)
