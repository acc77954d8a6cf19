"""What the views show, and that each place has an address."""

import csv
import re

import pytest
from playwright.sync_api import expect

from flowgauge.cli.demo import CAPTURE, LABELS
from tests.console.browsing import HOSTILE, button, drawn, drop, holding, press, region
from tests.console.logs import beacon_log
from tests.serving import DEMO, serving


@pytest.fixture(scope="module")
def labelled(api):
    """A sensor's two runs, the earlier first."""
    for words in ([CAPTURE], DEMO):
        api.command("replay", *words, "--sensor", "labelled")
    return [item["run"]["id"] for item in reversed(api.get("/sensors/labelled/runs")["items"])]


def test_files_are_dropped_one_by_one_and_a_hostile_label_stays_text(page, api, tmp_path):
    page.goto(api.url)
    expect(button(page, "Replay a capture")).to_be_enabled()
    (labels := tmp_path / "labels.csv").write_text(LABELS.read_text().replace("portsweep", HOSTILE))
    for file in (CAPTURE, labels):
        drop(page, file)
        expect(page.get_by_role("dialog")).to_contain_text(file.name)
    page.get_by_role("dialog").get_by_label("Sensor").fill("dropped")
    press(page, "Replay", "connections into dropped")
    expect(region(page, "What happened")).to_contain_text("10.0.1.23")
    page.get_by_role("link", name="Watch", exact=True).click()
    expect(region(page, "Each attack")).to_contain_text(HOSTILE)
    page.get_by_label("Attack", exact=True).select_option(HOSTILE)
    page.get_by_role("link", name="Review", exact=True).click()
    page.get_by_label("The attack's name").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(region(page, "Incidents")).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 1


@pytest.mark.parametrize("is_folder", [False, True])
def test_several_logs_or_their_folder_can_be_dropped(page, api, tmp_path, is_folder):
    logs, sensor = beacon_log(tmp_path, "made-up-name.com"), f"dropped-{is_folder:d}"
    page.goto(api.url)
    expect(button(page, "Replay a capture")).to_be_enabled()
    drop(page, *[logs] if is_folder else logs.iterdir())
    expect(page.get_by_role("dialog")).to_contain_text("2 files")
    page.get_by_role("dialog").get_by_label("Sensor").fill(sensor)
    press(page, "Replay", f"121 connections into {sensor}")
    assert api.get("/channels", sensor=sensor, search="made-up-name.com")["total"] == 1
    page.goto("about:blank")
    api("DELETE", f"/sensors/{sensor}")  # other tests search for its peer


def test_a_beacon_is_followed_from_its_host_to_an_export(page, api, tmp_path):
    log = beacon_log(tmp_path, name="<img>.made-up-name.com")
    api.command("replay", log, "--sensor", "hunt")
    page.goto(f"{api.url}/#/hosts?site=hunt")
    region(page, "Hosts").get_by_role("link", name="10.0.0.5").click()
    expect(region(page, "Story")).to_contain_text("Gaps: 60 s")
    assert {round(call["y"]) for call in drawn(page, "Calls over time")} == {60}
    region(page, "Peers").get_by_role("link", name="192.0.2.4").click()
    expect(region(page, "Look back")).to_contain_text("<img>.made-up-name.com")
    assert page.locator("img").count() == 1
    with page.expect_download() as download:
        press(page, "Export CSV", "Exported")
    assert [row["src"] for row in csv.DictReader(download.value.path().open())] == ["10.0.0.5"]

    page.goto(f"{api.url}/#/watch?sensor=hunt")
    expect(region(page, "What is attacking")).to_contain_text("192.0.2.4")
    expect(page.get_by_role("group", name="False-positive rate")).to_contain_text("unknown")
    counts = [point["y"] for point in drawn(page, "Connections and alerts a minute")]
    assert counts.count(None) == 1  # the line breaks at the one silence


def test_reload_and_back_keep_the_place_and_an_earlier_run_opens(page, api, labelled):
    page.goto(f"{api.url}/?sensor=labelled#watch")
    connections = page.get_by_role("group", name="Connections").locator("strong")
    whole = connections.inner_text()
    page.get_by_label("Period").select_option("5m")
    expect(connections).not_to_have_text(whole)
    region(page, "Runs").get_by_role("link").last.click()
    page.reload()
    expect(page.locator("body")).to_contain_text(f"This is an earlier run, {labelled[0]}")
    expect(page.get_by_label("Period")).to_have_value("5m")
    page.go_back()
    expect(region(page, "Each attack")).to_be_visible()
    old = api.get("/incidents", run=labelled[0])["items"][-1]
    page.goto(f"{api.url}/#/incidents/{old['id']}")
    expect(page).to_have_url(re.compile(f"run={labelled[0]}"))
    expect(region(page, "Evidence")).to_contain_text(old["summary"])


def test_a_late_answer_is_not_shown_for_another_sensor(page, api, labelled):
    page.goto(f"{api.url}/#/watch?sensor=labelled")
    with holding(page, "labelled/quality", in_flight=True):
        page.goto(f"{api.url}/#/watch?sensor=labeled")
        expect(page.locator("main")).to_contain_text("There is no sensor called labeled")
    page.wait_for_timeout(200)
    expect(page.locator(".tile")).to_have_count(0)


def test_a_dragged_threshold_is_not_shown_beside_the_old_rates(page, api, labelled):
    page.goto(f"{api.url}/#/tune?sensor=labelled")
    box = page.get_by_role("img", name="ROC curve; drag").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 0.75, box["y"] + 10)
    expect(page.get_by_role("button", name=re.compile(r"Apply 0\.[0-3]"))).to_be_visible()
    page.get_by_label("Exactly").fill("0.6")
    page.get_by_role("slider").press("ArrowRight")
    expect(page.get_by_role("columnheader", name="Proposed, 0.605")).to_be_visible()
    press(page, "Apply 0.605", "now 0.605")
    page.get_by_role("link", name="Watch").click()
    expect(page.get_by_role("group", name="Threshold")).to_contain_text(
        "0.5 in this period; now 0.605"
    )


def test_models_are_promoted_rolled_back_and_exported(page, api, labelled):
    page.goto(f"{api.url}/#/model?sensor=labelled")
    press(page, "Promote", "is promoted")
    press(page, "Roll back", "Rolled back to version 1")
    with page.expect_download() as download:
        press(page, "Export", "Exported")
    latest = api.get("/sensors/labelled/models")["items"][0]["number"]
    exported = api.http.get(f"/api/v1/sensors/labelled/models/{latest}").content
    assert download.value.path().read_bytes() == exported


CONTRASTS = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    Object.assign(pen, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    const linear = (value) => ((value / 255 + 0.055) / 1.055) ** 2.4;
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  return ["good", "attack", "amber", "muted", "high", "medium", "low"].map((tone) => {
    const badge = Object.assign(document.createElement("span"), { className: `badge ${tone}` });
    const style = getComputedStyle(document.body.appendChild(badge));
    const ratio = luminance(style.color) / luminance(style.backgroundColor);
    return Math.max(ratio, 1 / ratio);
  });
}"""


def test_badges_can_be_read_in_both_themes_and_a_tab_has_its_pages_title(page, api, labelled):
    page.goto(f"{api.url}/#/queue?sensor=labelled")
    expect(page).to_have_title("Review queue · labelled · flowgauge")
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        assert min(page.evaluate(CONTRASTS)) >= 4.5


@pytest.mark.slow
def test_no_view_is_wider_than_a_phone(page, api, labelled):
    page.set_viewport_size({"width": 360, "height": 740})
    for view in ("intrusions", "hosts", "watch", "tune", "incidents", "model", "search?q=22&"):
        page.goto(f"{api.url}/?tour#/{view}{'' if '?' in view else '?'}sensor=labelled")
        page.locator("main table").first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


def test_it_is_honest_about_tokens_no_traffic_and_a_lost_service(page, tmp_path):
    page.tolerated = ("401", "ERR_CONNECTION", "ERR_EMPTY_RESPONSE")
    with serving(tmp_path, tokens=[{"name": "ana", "secret": "sixteen-letters!"}]) as api:
        page.goto(api.url)
        for secret, shown in (
            ("wrong", "That one did not work"),
            ("sixteen-letters!", "No traffic yet"),
        ):
            expect(page.get_by_label("Token")).to_be_focused()
            page.get_by_label("Token").fill(secret)
            page.keyboard.press("Enter")
            expect(page.locator("body")).to_contain_text(shown)
        expect(page.locator("header.top")).to_contain_text("read-only")
        expect(button(page, "Replay a capture")).to_be_disabled()
        button(page, "Sign out ana").click()
        expect(page.locator("body")).to_contain_text("kept only until this tab is closed")
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer")


def test_the_link_signs_in_and_its_token_leaves_the_address(page, api):
    page.tolerated = ("401",)
    for first in ("about:blank", api.url):  # in a new tab, and in one that is asking for a token
        page.goto_as_stranger(first)
        page.goto_as_stranger(api.server.link())
        expect(button(page, "Sign out local")).to_be_visible()
        assert "token" not in page.url
        button(page, "Sign out local").click()
        expect(page.locator("body")).to_contain_text("in its state folder")
