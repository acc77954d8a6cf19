"""Keys, triage and Back, in lists that change beneath the user."""

import re

import pytest
from playwright.sync_api import expect

from flowgauge.cli.demo import CAPTURE
from tests.console.browsing import (
    button,
    highlighted,
    holding,
    press,
    refreshed,
    region,
    stored,
    told,
)


@pytest.fixture
def sensor(page, api, request):
    name = request.node.name[5:45].strip("_")
    yield name
    page.goto("about:blank")
    api("DELETE", f"/sensors/{name}")


def ranked(count):
    """In the order in which they are listed."""
    return [{"probability": 0.99 - number / 1000} for number in range(count)]


def statuses(api, ids):
    return [api.get(f"/incidents/{one}")["status"] for one in ids]


def test_a_key_does_not_reach_a_row_that_has_left_the_queue(page, api, sensor):
    api.command("replay", CAPTURE, "--sensor", sensor)
    total = api.get(f"/sensors/{sensor}/queue")["total"]
    page.goto(f"{api.url}/#/queue?sensor={sensor}&page={(total - 1) // 50 + 1}")
    region(page, "Review queue").locator("tbody tr").last.click()
    page.keyboard.press("n")
    told(page, "as normal")
    expect(highlighted(page)).to_have_count(0)
    expect(button(page, "Attack")).to_be_enabled()
    page.keyboard.press("a")
    refreshed(page)
    assert [one["label"] for one in api.get(f"/sensors/{sensor}/verdicts")["items"]] == ["normal"]


def test_j_turns_the_page_keeps_its_place_and_works_after_a_click(page, api, sensor):
    stored(api, sensor, ranked(53))
    page.goto(f"{api.url}/#/incidents?sensor={sensor}")
    (status := page.get_by_role("combobox", name="Status")).focus()
    status.select_option("Open")
    for key, number in ((None, 1), ("j", 2), ("j", 3)):
        if key:
            page.keyboard.press(key)
        expect(highlighted(page)).to_contain_text(f"thing {number}.")
    press(page, "Close", "Closed the")
    expect(highlighted(page)).to_have_count(0)
    page.keyboard.press("j")
    expect(highlighted(page)).to_contain_text("thing 4.")
    region(page, "Incidents").locator("tbody tr").last.get_by_text("thing 51.").click()
    for key, number in (("j", 52), ("k", 51)):
        page.keyboard.press(key)
        expect(highlighted(page)).to_contain_text(f"thing {number}.")
    expect(highlighted(page)).to_be_in_viewport()


def test_triage_counts_what_it_changes_and_spares_a_colleagues_closing(page, api, sensor):
    page.tolerated = ("409",)
    ids = stored(api, sensor, ranked(4))
    api("PUT", f"/verdicts/{ids[3]}", label="attack")
    api("POST", "/triage", incidents=ids[3:], action="close")
    page.goto(f"{api.url}/#/incidents/{ids[0]}?sensor={sensor}")
    expect(region(page, "Incidents").locator("tbody tr").last).to_contain_text("attack closed")
    button(page, "Tick all").click()
    expect(button(page, "Reopen 1")).to_be_visible()
    with holding(page, "GET", in_flight=True):
        api("POST", "/triage", incidents=ids[:1], action="close")
        page.keyboard.press("e")
        told(page, "closed by local")
        press(page, "Acknowledge 3", "Acknowledged 2 incidents. Somebody had already dealt with")
    assert statuses(api, ids) == ["closed", "acknowledged", "acknowledged", "closed"]


def test_a_hosts_page_names_who_else_a_closing_clears_and_takes_it_back(page, api, sensor):
    lateral = {"hosts": ["10.0.0.1", "10.0.0.2"], "dst": "10.0.0.2", "direction": "internal"}
    ids = stored(api, sensor, [{}, lateral, {}])
    api("POST", "/triage", incidents=ids[2:], action="close")
    page.goto(f"{api.url}/#/hosts/10.0.0.1?sensor={sensor}")
    expect(region(page, "Host")).to_contain_text("Closing also lowers the risk of 10.0.0.2")
    press(page, "Close 2", "Closed 2 incidents")
    press(page, "Reopen 2", "Reopened 2 incidents")
    assert statuses(api, ids) == ["open", "open", "closed"]
    page.goto(f"{api.url}/#/hosts/192.0.2.1?sensor={sensor}")
    expect(page.locator("main")).to_contain_text("10.0.0.1 did thing 1.")
    expect(page.locator("main")).not_to_contain_text(re.compile("no incident|of 100"))


def test_a_withdrawal_on_a_frozen_model_says_that_it_waits(page, api, sensor):
    stored(api, sensor, [{}])
    page.goto(f"{api.url}/#/incidents?sensor={sensor}")
    page.get_by_label("The attack's name").fill("benign")
    press(page, "Attack", "as benign")
    api("PUT", f"/sensors/{sensor}/model/frozen", frozen=True)
    press(page, "Withdraw", "It takes effect when the model is no longer frozen")


def test_back_returns_to_each_search_with_its_note_and_scrolling(page, api, sensor):
    stored(api, sensor, ranked(45))
    page.goto(f"{api.url}/#/incidents?sensor={sensor}")
    (box := page.get_by_role("searchbox")).wait_for()
    page.keyboard.type("/beacon\n/ 443\n")
    expect(box).to_have_value(re.compile("443"))
    page.go_back()
    expect(box).to_have_value("beacon")
    region(page, "Incidents").get_by_text("thing 45.").click()
    page.get_by_label("Note").fill("half a thought")
    region(page, "Evidence").get_by_role("link", name="192.0.2.45").click()
    expect(region(page, "Incidents that match")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Note")).to_have_value("half a thought")
    expect(highlighted(page)).to_be_in_viewport()
