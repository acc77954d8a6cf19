"""An action does what the screen said it would, whenever the answers come."""

import re

import pytest
from playwright.sync_api import expect

from flowgauge.cli.demo import CAPTURE
from flowgauge.service.state.messages.traffic import Batch, Begin
from tests.console.browsing import button, holding, press, refreshed, region, selected, told
from tests.console.logs import beacon_log
from tests.serving import DEMO, eventually, serving, summary


def verdicts(api, sensor):
    return {
        v["id"]: v["label"] for v in api.get(f"/sensors/{sensor}/verdicts")["items"] if v["label"]
    }


def judges_the_row_that_is_shown(page, api, sensor):
    page.goto(f"{api.url}/#/queue?sensor={sensor}")
    first, second, third = (q["subject"] for q in api.get(f"/sensors/{sensor}/queue")["items"][:3])
    eventually(lambda: page.title() and selected(page) == first)
    with holding(page, "GET .*/queue", in_flight=True):
        page.keyboard.press("j")
    refreshed(page)
    with holding(page, "PUT"):
        page.keyboard.type("nau")  # the second, the third, and back again before any answer
    told(page, "is taken back")
    assert (verdicts(api, sensor), selected(page)) == ({second: "normal"}, third)
    return second


def test_a_verdict_lands_on_the_shown_row_and_any_can_be_withdrawn(page, api):
    api.command("replay", CAPTURE, "--sensor", "queued")
    judged = judges_the_row_that_is_shown(page, api, "queued")
    page.reload()
    page.get_by_role("link", name="Verdicts").click()
    assert judged in verdicts(api, "queued")
    press(page, "Withdraw", "is taken back")
    assert verdicts(api, "queued") == {}


def test_it_is_the_same_through_kafka(page, topics, tmp_path):
    with serving(tmp_path / "state", kafka=topics.settings) as api:
        summary("replay", CAPTURE, "--kafka", topics.broker.address, **topics.environment)
        eventually(
            lambda: [s for s in api.get("/sensors")["items"] if s["run"] and not s["active"]]
        )
        judges_the_row_that_is_shown(page, api, "replay")
        page.close()


def test_the_selection_holds_as_traffic_arrives_and_ends_with_its_run(page, api, demo):
    begin, records = Begin(sensor="arriving", answers=False), demo.relabelled(0, [""])

    def arrive(sequence):
        part = records[sequence * 2500 : (sequence + 1) * 2500]
        api.service.feed(Batch(sensor="arriving", run=begin.id, sequence=sequence, records=part))

    api.service.feed(begin)
    arrive(0)
    page.goto(f"{api.url}/#/queue?sensor=arriving")
    chosen = eventually(lambda: page.title() and selected(page))
    page.get_by_label("The attack's name").fill("half a na")
    arrive(1)
    expect(region(page, "Review queue").locator("tbody tr").first).not_to_have_attribute(
        "aria-current", "true"
    )
    expect(page.get_by_label("The attack's name")).to_have_value("half a na")
    assert selected(page) == chosen
    page.keyboard.press("Escape")
    api.command("replay", CAPTURE, "--sensor", "arriving")
    expect(region(page, "Evidence")).to_contain_text("Nothing is selected")
    page.keyboard.press("n")
    refreshed(page)
    assert verdicts(api, "arriving") == {}


def test_a_colleagues_verdict_is_not_overwritten_unseen(page, api):
    page.tolerated = ("409",)
    api.command("replay", CAPTURE, "--sensor", "shared")
    first, second = (
        i["id"] for i in api.get("/incidents", sensor="shared", order="urgent")["items"][:2]
    )
    page.goto(f"{api.url}/#/incidents/{first}")
    expect(page).to_have_url(re.compile("sensor=shared"))
    button(page, "Normal").wait_for()
    with holding(page, "GET", in_flight=True):
        api("PUT", f"/verdicts/{first}", label="attack")
        button(page, "Normal").dblclick()
    told(page, "Nothing changed for")
    assert (verdicts(api, "shared"), selected(page)) == ({first: "attack"}, second)


def test_a_rule_starts_narrow_and_shows_what_else_it_would_hide(page, api):
    api.command("replay", *DEMO, "--sensor", "noisy")
    page.goto(f"{api.url}/#/incidents?sensor=noisy")
    region(page, "Evidence").wait_for()
    page.tolerated = ("400",)
    page.keyboard.type("/203.0")
    expect(region(page, "Incidents").locator(".empty")).to_be_visible()
    page.keyboard.type(".113.8 22\n")
    expect(region(page, "Evidence")).to_contain_text("203.0.113.8")
    dialog, add = page.get_by_role("dialog"), button(page, "Add the rule")
    page.keyboard.press("s")
    expect(dialog).to_contain_text("It would have hidden no other incident")
    fields = [dialog.get_by_label(name, exact=True) for name in ("From", "To", "Port", "Activity")]
    narrow = [field.input_value() for field in fields]
    assert narrow[:3] == ["203.0.113.8", "10.0.0.13", "22"]
    with holding(page, "preview"):
        for field, value in zip(fields, ["0.0.0.0/0", "", "", ""], strict=True):
            field.fill(value)
        expect(add).to_be_disabled()
    expect(dialog).to_contain_text(re.compile(r"hidden \d+ other incidents"))
    for field, value in zip(fields, narrow, strict=True):
        field.fill(value)
    press(page, "Add the rule", "The rule is added")
    expect(region(page, "Evidence")).to_contain_text("suppressed")
    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.get_by_role("link", name="Suppression rules").click()
    press(page, "Remove", "Removed the rule")
    assert api.get("/incidents", sensor="noisy", status="suppressed")["total"] == 0


def test_a_named_beacon_is_suppressed_by_its_domain(page, api, tmp_path):
    api.command("replay", beacon_log(tmp_path, "sync.example.net"), "--sensor", "named")
    page.goto(f"{api.url}/#/incidents?sensor=named")
    button(page, "Suppress").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("Domain, with its subdomains")).to_have_value("sync.example.net")
    expect(dialog.get_by_label("To", exact=True)).to_have_value("")
    press(page, "Add the rule", "The rule is added")
    expect(region(page, "Evidence")).to_contain_text("suppressed")
    page.get_by_role("link", name="Suppression rules").click()
    expect(region(page, "Suppression rules")).to_contain_text("sync.example.net")
    page.goto("about:blank")
    api.command("sensor", "remove", "--sensor", "named", "--yes")  # other tests search for its peer


def test_ticked_incidents_are_closed_at_once_with_a_note(page, api):
    api.command("replay", CAPTURE, "--sensor", "triaged")
    page.goto(f"{api.url}/#/incidents?sensor=triaged")
    button(page, "Acknowledge").wait_for()
    page.keyboard.type("xjxe")
    told(page, "Acknowledged the")
    ticked = page.get_by_role("group", name="Ticked incidents")
    ticked.get_by_label("Note").fill("dealt\u202ewith")
    ticked.get_by_role("button", name="Close 2").click()
    expect(region(page, "Evidence")).to_contain_text(r"local closed it: dealt\u202ewith")
    assert api.get("/incidents", sensor="triaged", status="closed")["total"] == 2
    assert verdicts(api, "triaged") == {}


@pytest.fixture
def tune(page, api, request):
    """Opens Tune on a new sensor, and gives a way to read its status."""
    sensor = request.node.name[5:45].strip("_")
    api("PUT", f"/sensors/{sensor}")
    page.goto(f"{api.url}/#/tune?sensor={sensor}")
    return lambda: api.get(f"/sensors/{sensor}")


def test_a_threshold_is_read_as_meant_or_refused(page, tune):
    for typed, meant in (("0,7", "0.7"), ("70%", "0.7"), (" .25", "0.25"), ("70", ""), ("-1", "")):
        page.get_by_label("Exactly").fill(typed)
        expect(button(page, f"Apply {meant}".strip())).to_be_enabled(enabled=bool(meant))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Write a number from 0 to 1")
    assert tune()["threshold"] == 0.5


def test_a_double_click_applies_once_and_the_next_change_lasts(page, tune):
    page.get_by_label("Exactly").fill("0.6")
    page.get_by_role("combobox", name="Lasts", exact=True).select_option("1 hour")
    button(page, "Apply 0.6").dblclick(delay=150)
    expect(page.locator("main")).to_contain_text("This threshold ends at")
    page.get_by_label("Exactly").fill("0.7")
    press(page, "Apply 0.7", "now 0.7")
    assert (tune()["threshold"], tune()["expires"]) == (0.7, None)
    button(page, "Undo").dblclick(delay=150)
    expect(page.get_by_label("Exactly")).to_have_value("0.6")
    assert tune()["totals"]["threshold_changes"] == 3


def test_a_policy_fills_its_form_spares_what_is_typed_and_ends(page, api, tune):
    page.get_by_label("Target, %").fill("0,2")
    page.get_by_label("Ceiling").fill("0.55")
    page.get_by_label("Reason for the policy").fill("a trial")
    page.get_by_role("combobox", name="The policy lasts").select_option("1 day")
    press(page, "Follow", "The policy is set")
    expect(region(page, "History")).to_contain_text(
        re.compile(r"began the policy of a false-positive rate of 0.20%.*, until .*a trial")
    )
    page.reload()
    expect(page.get_by_label("Target, %")).to_have_value("0.2")
    page.get_by_label("Exactly").fill("0.")
    api.command("replay", *DEMO, "--sensor", tune()["sensor"], "--label-budget", 0)
    expect(region(page, "Policy")).to_contain_text("out of reach")
    expect(region(page, "History")).to_contain_text("and the goal is 0.20%")
    expect(page.get_by_label("Exactly")).to_have_value("0.")
    press(page, "End the policy", "The policy is ended")
    assert (tune()["policy"], tune()["threshold"]) == (None, 0.55)
    press(page, "Undo", "brought back the policy of a false-positive rate")


def test_a_save_that_is_lost_keeps_what_was_typed_and_does_not_claim_to_know(page, tune):
    page.tolerated = ("ERR_FAILED",)
    page.route("**/threshold?*", lambda route: route.abort())
    page.get_by_label("Exactly").fill("0.4")
    page.get_by_label("Why").fill("too quiet")
    press(page, "Apply 0.4", "It is not known whether the change was made")
    expect(page.get_by_label("Why")).to_have_value("too quiet")


def test_a_rule_that_hides_a_known_attack_waits_for_a_tick(page, api):
    api.command("replay", *DEMO, "--sensor", "judged")
    (incident,) = api.get("/incidents", sensor="judged", search="203.0.113.8")["items"]
    api.command("review", "verdict", incident["id"], "attack")
    page.tolerated = ("400",)
    page.goto(f"{api.url}/#/incidents/{incident['id']}")
    region(page, "Evidence").wait_for()
    page.keyboard.press("s")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Activity", exact=True).fill("becon")
    expect(dialog).to_contain_text("did you mean beacon?")
    dialog.get_by_label("Activity", exact=True).fill("")
    tick = dialog.get_by_label("judged to be an attack")
    expect(tick).to_be_visible()
    expect(button(page, "Add the rule")).to_be_disabled()
    tick.check()
    press(page, "Add the rule", "The rule is added")
