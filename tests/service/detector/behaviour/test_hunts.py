"""Real logs and captures, from the file to the incident. `evaluate cases` runs them all."""

import pytest

import flowgauge

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    ("name", "home", "high"),
    [
        ("apt29-day1", "10.0.0.0/16", {"polling", "long_session", "upload"}),
        ("simda", "192.168.1.0/24,fd77:48a1:c0bb::/48", {"dga"}),
        ("dnscat2", None, {"dns_tunnel"}),
        ("taidoor", None, {"beacon"}),
        ("cloud-server", None, {"beacon"}),
        ("desktop-day", None, set()),
    ],
)
def test_only_the_compromise_is_high(data, name, home, high):
    incidents = flowgauge.score(data / "hunts" / name, home=home, label_budget=0).incidents
    assert {i["activity"] for i in incidents.to_pylist() if i["priority"] == "high"} == high
