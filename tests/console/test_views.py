import re

import pytest
from playwright.sync_api import expect

from flowgauge.cli.demo import CAPTURE, LABELS
from tests.serving import DEMO, serving

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state")) as api:
        yield api


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(page, name, said):
    page.get_by_role("button", name=name).first.click()
    expect(page.locator(".toast")).to_contain_text(said)


def test_dropped_files_are_replayed_and_a_hostile_name_stays_text(page, api):
    page.goto(api.url)
    files = [
        ("labels.csv", LABELS.read_text().replace("portsweep", HOSTILE).encode()),
        (CAPTURE.name, CAPTURE.read_bytes()),
    ]
    page.get_by_role("button", name="Replay a capture").wait_for()
    page.evaluate(
        """files => {
          const dataTransfer = new DataTransfer();
          for (const [name, hex] of files) {
            const bytes = new Uint8Array(hex.match(/../g).map((pair) => parseInt(pair, 16)));
            dataTransfer.items.add(new File([bytes], name));
          }
          dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        [[name, content.hex()] for name, content in files],
    )
    page.get_by_role("dialog").get_by_label("Sensor").fill("dropped")
    page.get_by_role("button", name="Replay", exact=True).click()
    expect(page.locator(".toast")).to_contain_text("Replayed 6,590 connections")
    expect(region(page, "Each attack")).to_contain_text(HOSTILE)
    page.get_by_label("Attack", exact=True).select_option(HOSTILE)
    api(
        "PUT",
        f"/verdicts/{api.get('/incidents', sensor='dropped')['items'][0]['id']}",
        label=HOSTILE,
    )
    page.get_by_role("link", name="Review").click()
    expect(region(page, "Incidents")).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 1


def test_the_roc_curve_can_be_dragged_and_a_policy_set(page, api):
    api.command("replay", *DEMO, "--sensor", "tuned")
    page.goto(f"{api.url}/?sensor=tuned#tune")
    box = page.get_by_role("img", name="ROC curve; drag").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 0.75, box["y"] + 10)
    expect(page.get_by_role("button", name=re.compile(r"Apply 0\.[0-3]"))).to_be_visible()
    page.get_by_label("Proposed threshold, exactly").fill("0.6")
    page.keyboard.press("Tab")
    page.get_by_role("slider").press("ArrowRight")
    expect(page.get_by_role("columnheader", name="Proposed, 0.605")).to_be_visible()
    press(page, "Follow", "The policy is set")
    expect(region(page, "Policy")).to_contain_text("a false-positive rate of 0.50%")


def test_without_labels_it_says_so_and_leads_to_the_queue(page, api):
    api.command("replay", CAPTURE, "--sensor", "unlabelled")
    page.goto(f"{api.url}/?sensor=unlabelled")
    expect(page.get_by_role("group", name="False-positive rate")).to_contain_text("unknown")
    page.get_by_role("link", name="Answer the review queue").click()
    first, second = api.get("/sensors/unlabelled/queue")["items"][:2]
    for question in (first, second):
        expect(region(page, "Evidence")).to_contain_text(f":{question['src_port']}")
        page.keyboard.press("n")
    page.get_by_role("link", name="Near misses").click()
    expect(region(page, "Evidence")).to_contain_text("No alert")
    assert {v["id"] for v in api.get("/sensors/unlabelled/verdicts")["items"]} == {
        first["subject"],
        second["subject"],
    }


def test_one_key_gives_a_verdict_and_one_takes_it_back(page, api):
    api.command("replay", *DEMO, "--sensor", "judged")
    (incident,) = api.get("/incidents", sensor="judged", search="10.0.0.99")["items"]
    page.goto(f"{api.url}/?sensor=judged#review")
    page.get_by_role("cell", name="10.0.0.99", exact=True).click()
    for key, said, status in (("a", "as attack", "attack"), ("u", "taken back", "open")):
        page.keyboard.press(key)
        expect(page.locator(".toast")).to_contain_text(said)
        assert api.get(f"/incidents/{incident['id']}")["status"] == status
    expect(region(page, "Evidence")).to_contain_text("ip.addr == 10.0.0.99")


def test_search_and_suppress_by_keyboard(page, api):
    api.command("replay", *DEMO, "--sensor", "noisy")
    page.goto(f"{api.url}/?sensor=noisy#review")
    region(page, "Evidence").wait_for()
    page.keyboard.type("/guess 22")
    expect(region(page, "Incidents")).to_contain_text("1 found")
    expect(region(page, "Evidence")).to_contain_text("203.0.113.8")
    for key in ("Escape", "s", "Enter"):
        page.keyboard.press(key)
    expect(region(page, "Suppression rules")).to_contain_text("from 203.0.113.8/32, port 22")
    expect(region(page, "Incidents").get_by_role("table")).to_contain_text("suppressed")


def test_sensors_are_switched_and_models_promoted_and_rolled_back(page, api):
    for sensor in ("another", "modelled"):
        api.command("replay", *DEMO, "--sensor", sensor)
    page.goto(f"{api.url}/#model")
    page.get_by_role("combobox", name="Sensor").select_option("modelled")
    page.wait_for_timeout(300)
    press(page, "Promote", "Version 2 is promoted")
    assert [api.get(f"/sensors/{name}")["promoted"] for name in ("another", "modelled")] == [1, 2]
    press(page, "Roll back", "Rolled back to version 1")
    with page.expect_download() as download:
        press(page, "Export", "Exported")
    assert (
        download.value.path().read_bytes()
        == api.http.get("/api/v1/sensors/modelled/models/2").content
    )


def test_it_is_honest_about_a_token_no_traffic_and_a_lost_service(page, tmp_path):
    page.tolerated = ("401", "ERR_CONNECTION", "ERR_EMPTY_RESPONSE")
    with serving(tmp_path, token="sixteen-letters!") as api:
        page.goto(api.url)
        for secret, shown in (
            ("wrong", "That one did not work"),
            ("sixteen-letters!", "No traffic yet"),
        ):
            page.get_by_label("Token").fill(secret)
            page.keyboard.press("Enter")
            expect(page.locator("body")).to_contain_text(shown)
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer")
