from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from flowgauge.service.log.access import secret_at
from tests.network_lock import network_lock
from tests.serving import serving

QUIET = "gpu quic background-networking component-update sync"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser(program):
    flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET.split())]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture(scope="package")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state")) as api:
        yield api


def _signing_in(page):
    """Its `goto`, for a user who has opened each service's link before."""
    goto = page.goto

    def signed_in(url, **options):
        place = urlsplit(url)
        if place.port and (secret := secret_at(place.hostname, place.port)):
            keep = f"sessionStorage.setItem('token', '{secret}')"
            page.add_init_script(f"if (location.port === '{place.port}') {keep}")
        return goto(url, **options)

    return signed_in


@pytest.fixture
def page(browser, tmp_path_factory):
    """Its answers come late and out of order. It must log no error, and ask no other host."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(path=Path(__file__).with_name("slow_answers.js"))
    page.goto_as_stranger, page.goto = page.goto, _signing_in(page)
    page.complaints, page.tolerated = [], ()
    page.on(
        "console",
        lambda m: (
            m.type in ("error", "warning") and page.complaints.append(f"{m.text} {m.location}")
        ),
    )
    page.on("pageerror", lambda error: page.complaints.append(error.stack))
    page.on("request", lambda r: "://127.0.0.1:" in r.url or page.complaints.append(r.url))
    with network_lock(tmp_path_factory, changes_links=False):
        yield page
        page.close()
    unexpected = [c for c in page.complaints if not any(word in c for word in page.tolerated)]
    assert not unexpected, unexpected[0]
