"""From the first screen to a block list, and to the intrusion's end."""

from playwright.sync_api import expect

from flowgauge.service.state.documents.claims import Claims
from tests.console.browsing import HOSTILE, button, region, told
from tests.intruding import PEER, A, B, finding, lateral
from tests.storing import DAY


def test_the_console_opens_on_an_intrusion_which_is_exported_and_closed_as_one(page, api):
    api("PUT", "/sensors/taken")
    story = [finding(1, A, artifacts={"file": [HOSTILE]}), lateral(2, A, B, 5), finding(3, B, at=7)]
    said = [(A, kind, HOSTILE, "ntlm", DAY, DAY) for kind in ("name", "user")]
    documents = [*story, Claims(sensor="s", id="1", time=2e9, claims=said)]
    api.service.store.write([one.model_copy(update={"sensor": "taken"}) for one in documents], {})

    page.goto(f"{api.url}/?sensor=taken")
    expect(region(page, "What happened")).to_contain_text(f"It began on {HOSTILE} (10.0.0.1)")
    expect(region(page, "Steps").get_by_role("listitem")).to_have_count(3)
    expect(page.get_by_role("img", name="Hosts and peers").locator("circle")).to_have_count(3)
    assert page.locator("img").count() == 1
    with page.expect_download() as download:
        button(page, "List for a firewall").click()
    assert download.value.path().read_text() == f"{PEER}\n"

    region(page, "Hosts and peers").get_by_role("link", name=B).click()
    region(page, "Host").get_by_role("link", name=HOSTILE).click()
    expect(button(page, "Close")).to_be_enabled()
    expect(region(page, "What happened")).to_be_visible()
    page.keyboard.press("c")
    told(page, "Closed the intrusion")
    expect(region(page, "Intrusions")).to_contain_text("There is none")
    assert api.get("/incidents", sensor="taken", status="closed")["total"] == 3
