import http.server
import json
import logging
import threading
from types import SimpleNamespace

import pytest

from flowgauge.service.config import Recipient
from flowgauge.service.outputs.notifications import TEST, deliver, inert
from flowgauge.service.tasks import notifier, pacing
from flowgauge.service.tasks.pacing import Backlogs, Pace
from tests.serving import eventually, run, serving
from tests.storing import incident

SECRET = "hunter2secret"


class Webhook(http.server.ThreadingHTTPServer):
    """On loopback. It keeps what it accepts."""

    def __init__(self):
        self.messages, self.status, hook = [], 200, self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                if hook.status == 200:
                    hook.messages.append(f"{body['title']}\n{body['message']}")
                self.send_response(hook.status)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://user:{SECRET}@127.0.0.1:{self.server_port}/{SECRET}"


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(notifier, "POLL_S", 0.02)
    for name in ("QUIET_S", "PAUSE_S", "_FIRST_RETRY_S"):
        monkeypatch.setattr(pacing, name, 0.1)
    with Webhook() as hook:
        threading.Thread(target=hook.serve_forever, args=(0.01,)).start()
        yield hook
        hook.shutdown()


def publish(api, *incidents):
    """As if its sensor had: nothing else writes to the store meanwhile."""
    api.service.store.write(incidents, {})


def told(api, count):
    return eventually(lambda: len(api.service.store.rows("SELECT * FROM notices")) == count)


def test_an_incident_is_told_when_it_opens_or_rises_and_only_once_across_restarts(hook, tmp_path):
    settings = {"notify": [hook.url], "public_url": "https://ids.example"}
    with serving(tmp_path, **settings) as api:
        api("PUT", "/sensors/s")
        publish(api, incident(1), incident(2, "10.0.0.2", priority="medium"))
        told(api, 1)
    assert hook.messages == [
        "flowgauge: high priority, incident on 10.0.0.1\n"
        "10.0.0.1 at s, high: 10.0.0.1 did thing 1.\n"
        "https://ids.example/#/incidents/a-1?sensor=s"
    ]
    with serving(tmp_path, **settings) as api:
        publish(api, incident(1, alerts=500), incident(2, "10.0.0.2"))
        told(api, 2)
    assert len(hook.messages) == 2
    assert "10.0.0.2" in hook.messages[1]
    assert "10.0.0.1" not in hook.messages[1]


def test_a_dead_endpoint_shows_keeps_its_secret_and_gets_one_digest_later(hook, tmp_path, caplog):
    hook.status = 500
    for name in ("flowgauge", "apprise", "urllib3"):
        caplog.set_level(logging.DEBUG, name)
    recipient = {"url": hook.url, "priority": "medium", "hosts": ["10.0.0.0/24"]}
    with serving(tmp_path, notify=[recipient, f"nonsense://{SECRET}"]) as api:
        api("PUT", "/sensors/s")
        publish(api, *(incident(n, f"10.0.{n // 30}.{n}", priority="medium") for n in range(40)))
        tally = eventually(lambda: api.service.deliveries.get("1-json"))
        eventually(lambda: tally.failed)
        assert (tally.is_failing, tally.waiting) == (True, 30)
        assert api.service.deliveries["2-nonsense"].is_failing
        hook.status = 200
        told(api, 30)
        assert (tally.sent, tally.is_failing) == (1, False)
        assert SECRET not in api.http.get("/metrics").text + caplog.text
    (digest,) = hook.messages
    assert digest.startswith("flowgauge: 30 incidents on 30 hosts")
    assert all(f"10.0.0.{n}" in digest for n in range(30))
    assert "error=500" in caplog.text


def test_notify_test_says_how_each_recipient_did(hook):
    urls = json.dumps([hook.url, f"nonsense://{SECRET}"])
    said = run("notify", "test", exit_code=1, FLOWGAUGE_NOTIFY=urls).output
    assert "1-json: delivered\n2-nonsense: failed: Apprise cannot read its URL" in said
    assert SECRET not in said
    assert hook.messages == ["\n".join(TEST)]
    hook.status = 403
    assert "403" in deliver(Recipient(url=hook.url), TEST)


def test_text_from_the_network_is_neither_markup_nor_a_link():
    text = inert("10.0.0.1 asked for <!here>@all *a* _b_ [c](http://evil.example)\n`d` a_b")
    assert text == "10.0.0.1 asked for ??here??all ?a? ?b? ?c?(http:??evil[.]example)??d? a_b"


def moments_sent(arrivals, backlog_until=0):
    pace, waiting, sent = Pace(), frozenset(), []
    for now in range(1000):
        waiting |= {str(now)} if now in arrivals else set()
        if pace.is_due(waiting, now, now < backlog_until):
            pace.delivered(now)
            sent, waiting = [*sent, now], frozenset()
    return sent


def test_a_burst_or_a_backlog_is_one_message_and_a_steady_stream_is_not_held_for_ever():
    assert moments_sent({0}) == [3]
    assert moments_sent(range(20)) == [22]
    assert moments_sent({0, 10, 20}) == [3, 33]
    assert moments_sent(range(0, 200, 10), backlog_until=210) == [210]
    assert moments_sent(range(100))[0] == 60
    assert moments_sent({0}, backlog_until=1000) == [600]


def test_a_feed_is_behind_until_it_has_caught_up_or_stopped_racing():
    def seconds_behind(clock):
        backlogs, now = Backlogs(), 10**6
        runs = (
            SimpleNamespace(id="a", sensor="s", state="live", clock=clock(n)) for n in range(99)
        )
        return sum(bool(backlogs.sensors([run], now + n)) for n, run in enumerate(runs))

    assert seconds_behind(lambda n: 10**6 + n) == 0
    assert seconds_behind(lambda n: min(1 + 50_000 * n, 10**6 + n)) == 20
    assert seconds_behind(lambda n: 1 + 1000 * min(n, 30)) == 40
