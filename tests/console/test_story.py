"""What a newcomer does after `flowgauge demo`."""

import re
import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.console.browsing import drawn, told
from tests.serving import eventually


@pytest.fixture
def demo_url():
    command = [
        sys.executable,
        "-m",
        "flowgauge",
        "demo",
        "--listen",
        "127.0.0.1:0",
        "--speed",
        "25",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            yield re.search(r"http\S+", demo.stdout.readline())[0]
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0


def false_alarms(page):
    """As drawn, by the minute."""
    return [point["y"] for point in drawn(page, "False-positive rate")]


def proposed(page, name):
    row = page.get_by_role("row").filter(has_text=name)
    return [int(re.sub(r"\D", "", cell)) for cell in row.get_by_role("cell").all_inner_texts()[1:]]


def test_false_alarms_rise_fall_after_a_verdict_and_the_threshold_moves(demo_url, page):
    page.goto(demo_url)
    expect(page.get_by_role("heading", name="sales-desk, then finance-desk")).to_be_visible(
        timeout=60_000
    )
    page.keyboard.press("1")
    eventually(lambda: len(false_alarms(page)) > 11)
    before = false_alarms(page)
    assert max(before[:9]) < 0.03 < 0.15 < before[10]

    page.get_by_role("list", name="The demo").get_by_role("link", name="Review").click()
    evidence = page.get_by_role("region", name="Evidence")
    expect(evidence).to_contain_text("ip.addr == 10.0.0.99")
    expect(evidence).to_contain_text("Why it alerted")
    page.keyboard.press("n")
    told(page, "as normal")

    page.keyboard.press("1")
    after = len(eventually(lambda: false_alarms(page))) + 1  # the chart may be a minute behind
    eventually(lambda: len(false_alarms(page)) > after + 1)
    assert false_alarms(page)[after] < 0.05

    page.keyboard.press("2")
    box = page.get_by_role("img", name="Scores; drag").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.85, box["y"] + 100, steps=5)
    page.mouse.up()
    apply = page.get_by_role("button", name=re.compile(r"Apply 0\.8"))
    expect(page.get_by_role("columnheader", name=re.compile(r"Proposed, 0\.8"))).to_be_visible()
    in_force, would_be = proposed(page, "False alarms")
    assert would_be < in_force / 10
    page.get_by_label("Why").fill("too noisy")
    apply.click()
    expect(page.get_by_role("region", name="History")).to_contain_text("too noisy")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("columnheader", name="In force, 0.5", exact=True)).to_be_visible()
