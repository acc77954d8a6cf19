"""The console asks before a change that would lose a confirmed attack."""

from playwright.sync_api import expect

from tests.console.browsing import button, press, region, told
from tests.offices import BAD, UPDATES, office
from tests.serving import serving


def matches(api, peer, **more):
    found = api.get("/incidents", search=peer, **more)["items"]
    return [incident["id"] for incident in found if incident["summary"].startswith("Test:")]


def show(page, api, incident):
    page.goto(f"{api.url}/#/incidents/{incident}?sensor=replay")
    wanted = api.get(f"/incidents/{incident}")["summary"]
    expect(page.get_by_role("paragraph").filter(has_text=wanted)).to_be_visible()


def test_it_asks_first_and_one_action_excuses_software_on_every_host(page, tmp_path):
    log, rules = office(tmp_path)
    with serving(tmp_path / "state", detections=[rules]) as api:
        api.command("replay", log)
        (earlier,) = matches(api, BAD)
        api.command("review", "verdict", earlier, "attack")
        api.command("replay", log)
        (again,) = matches(api, BAD, status="open")
        show(page, api, again)
        button(page, "Normal").click()
        expect(page.get_by_role("dialog")).to_contain_text("would lose 1 of 1")
        page.keyboard.press("Escape")
        told(page, "Nothing changed")
        assert api.get(f"/incidents/{again}")["status"] == "open"

        first, other, *_ = matches(api, UPDATES)
        show(page, api, first)
        press(page, "Fine on every host", "resolves 9 other incidents")
        show(page, api, other)
        expect(page.get_by_role("link", name="a verdict on another incident")).to_be_visible()

        page.goto(f"{api.url}/#/tune?sensor=replay&scope=findings")
        page.get_by_label("Exactly").fill("1")
        button(page, "Apply 1").click()
        press(page, "Go ahead", "The threshold is now 1")
        page.goto(f"{api.url}/#/verdicts?sensor=replay")
        expect(page.get_by_role("main")).to_contain_text("every host that does this")
        page.get_by_role("link", name="Detections").click()
        expect(region(page, "Detections")).to_contain_text("50.0%")  # one attack and one normal
        page.close()
