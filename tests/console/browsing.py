"""What a test does in the console."""

import contextlib

from playwright.sync_api import expect

from flowgauge.service.state.messages.traffic import Begin, End
from tests.serving import eventually
from tests.storing import incident

HOSTILE = "<img src=x onerror=alert(1)>"


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def told(page, text):
    expect(page.locator(".toasts")).to_contain_text(text)


def press(page, name, said):
    button(page, name).click()
    told(page, said)


def selected(page):
    """The item that the address names."""
    return page.url.partition("#/")[2].partition("?")[0].partition("/")[2]


def drawn(page, chart):
    """The points of a chart's first series."""
    canvas = f"document.querySelector('fg-chart[aria-label=\"{chart}\"] canvas')"
    return page.evaluate(f"Chart.getChart({canvas})?.data.datasets[0].data ?? []")


def refreshed(page):
    """Wait until the console has asked again, and has drawn the answer."""
    shown_at = "import('./console/store.js').then(({ state }) => state.shown?.at)"
    before = page.evaluate(shown_at)
    eventually(lambda: page.evaluate(shown_at) != before)


@contextlib.contextmanager
def holding(page, pattern, in_flight=False):
    """The service answers these requests at once, but the page hears only after the block.

    It hears the latest first. With `in_flight`, the block begins once one is on its way.
    """
    page.evaluate("pattern => { window.holding = pattern }", pattern)
    if in_flight:
        eventually(lambda: page.evaluate("held.length"))
    yield
    page.evaluate("window.holding = null; held.splice(0).reverse().forEach((resume) => resume())")


def drop(page, *paths):
    """Files or folders, as from a file manager."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 700, "y": 120, "data": data})
    session.detach()


def highlighted(page):
    """The row that keys act on."""
    return page.locator("tr[aria-current]")


def stored(api, sensor, incidents):
    """A sensor whose run has these synthetic incidents. Returns their ids."""
    run = api.service.apply(Begin(sensor=sensor)).id
    api.service.apply(End(sensor=sensor, run=run, sequence=0))
    own = [incident(n, sensor=sensor, run=run, **fields) for n, fields in enumerate(incidents, 1)]
    api.service.store.write(own, {})
    return [one.id for one in own]
