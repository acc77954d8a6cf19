"""A search finds what was pasted, or says why not. It never gives a false all-clear."""

import csv

import pytest
from playwright.sync_api import expect

from tests.console.browsing import holding, press, region
from tests.console.logs import beacon_log

FOUND = (
    "hxxp://192.0.2[.]4/",
    "192.0.2.4,",
    "10.0.0.*",
    "10.0.0.4-10.0.0.6",
    "8443/tcp",
    "port 8443",
)


@pytest.fixture(scope="module")
def pasted(api, tmp_path_factory):
    logs = beacon_log(tmp_path_factory.mktemp("pasted"), "made-up-name.com")
    api.command("replay", logs, "--sensor", "pasted")
    yield
    api("DELETE", "/sensors/pasted")


@pytest.mark.parametrize(
    ("view", "card"), [("hosts", "Hosts"), ("incidents", "Incidents"), ("search", "Look back")]
)
def test_what_people_paste_is_found_or_refused_by_name(page, api, pasted, view, card):
    page.tolerated = ("400",)
    page.goto(f"{api.url}/#/{view}?sensor=pasted&site=pasted")
    for text in FOUND:
        page.get_by_role("searchbox").fill("port 99999")
        expect(region(page, card)).to_contain_text("99999 is not a port")
        page.get_by_role("searchbox").fill(text)
        expect(region(page, card).locator("tbody")).to_contain_text("10.0.0.5")
    page.goto("about:blank")


def test_dates_bound_all_of_a_look_back_and_are_one_step_back(page, api, pasted):
    page.tolerated = ("400",)
    page.goto(f"{api.url}/#/search?site=pasted&q=10.0.0.5&until=2026-03-03")
    expect(region(page, "Incidents that match")).to_be_visible()
    page.get_by_label("From").press_sequentially("02022026")
    expect(region(page, "Look back")).to_contain_text(
        "No traffic of that period is kept from pasted"
    )
    expect(region(page, "Incidents that match")).to_have_count(0)
    page.go_back()
    expect(page.get_by_label("From")).to_have_value("")
    page.get_by_label("From").fill("2026-04-04")
    expect(region(page, "Look back")).to_contain_text("its start is not before its end")
    page.goto("about:blank")


def test_an_export_has_the_search_and_the_order_that_are_shown(page, api, pasted):
    page.goto(f"{api.url}/#/search?site=pasted&q=192.0.2.4")
    expect(region(page, "Look back")).to_contain_text("Searched pasted from 2026-01-01")
    with holding(page, "/channels[?]"), page.expect_download() as download:
        page.get_by_role("searchbox").fill("10.0.0.5")
        press(page, "Export CSV", "Exported")
    rows = csv.DictReader(download.value.path().open())
    assert [row["dst"] for row in rows] == ["192.0.2.80", "192.0.2.4"]
    page.goto("about:blank")
