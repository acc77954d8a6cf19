from tests.console.logs import beacon_log
from tests.serving import run


def test_a_report_leads_with_hosts_and_draws_a_beacon_and_its_name_stays_text(tmp_path, write):
    logs, report = beacon_log(tmp_path, "\u202e<script>$x^$.example.com"), tmp_path / "report.html"
    run("score", logs, "--report", report, "--assets", write("address,name\n10.0.0.5,till-3\n"))
    page = report.read_text()
    order = [
        "Home hosts by risk",
        "10.0.0.5 (till-3)",
        "#1 beacon",
        "Gaps: 8 in 10 of 60 s",
        "without labels",
    ]
    assert sorted(order, key=page.index) == order
    assert "&lt;script&gt;$x^$" in page
    assert not [text for text in ("<script", "\u202e", "<img", "<link") if text in page]
