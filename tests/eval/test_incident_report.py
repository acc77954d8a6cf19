import pytest

from flowgauge.cli.demo import CAPTURE
from flowgauge.eval.report.incidents import title_of
from tests.console.logs import beacon_log
from tests.serving import run


def test_a_report_leads_with_hosts_and_draws_a_beacon_and_its_name_stays_text(tmp_path, write):
    logs, report = (
        beacon_log(tmp_path, "\u202e<script>$x^$.made-up-name.com"),
        tmp_path / "report.html",
    )
    run("score", logs, "--report", report, "--assets", write("address,name\n10.0.0.5,till-3\n"))
    page = report.read_text()
    order = [
        "<title>1 host worth a look in logs</title>",
        "<p>Worth a look: till-3 (10.0.0.5) at risk",
        "Home hosts by risk",
        "#1 beacon",
        "Gaps: 8 in 10 of 60 s",
        "<figcaption>Each call is drawn",
        "without labels",
    ]
    assert sorted(order, key=page.index) == order
    assert "&lt;script&gt;$x^$" in page
    assert not [text for text in ("<script", "\u202e", "<img", "<link") if text in page]


def test_a_report_leads_with_who_is_compromised(tmp_path):
    run("score", CAPTURE, "--report", report := tmp_path / "report.html")
    page = report.read_text()
    assert "<h1>10.0.1.23 probably compromised in demo.pcap.xz</h1>" in page
    assert "<p>Probably compromised: 10.0.1.23 at risk" in page
    assert "guess_passwd" not in page


@pytest.mark.parametrize(
    ("priority", "title"), [("high", "1 incident worth a look"), ("low", "No host stands out")]
)
def test_an_incident_without_a_host_is_no_all_clear(priority, title):
    result = {"input": "table.csv", "all_hosts": [], "all_intrusions": []}
    assert title_of(result | {"all_incidents": [{"priority": priority}]}) == f"{title} in table.csv"
