import re

import pytest

from tests.serving import DEMO, serving


@pytest.fixture(scope="package")
def api(tmp_path_factory):
    """One service for all. Its sensor `demo` has had the demo, and is only to be read."""
    # It outlives tests that move the clock by over a year, and must forget nothing then.
    with serving(tmp_path_factory.mktemp("state"), retention_days=3650) as api:
        api.result = api.command("replay", *DEMO, "--sensor", "demo")
        yield api


@pytest.fixture
def sensor(request):
    return re.sub(r"\W", "-", request.node.name)[-60:].strip("-_")


@pytest.fixture
def command(api, sensor):
    """Runs a command on this test's own sensor."""
    return lambda *words: api.command(*words, "--sensor", sensor)
