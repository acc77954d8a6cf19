import http.server
import json
import logging
import threading
import time
from types import SimpleNamespace

import pytest

from flowgauge.service.config import Recipient
from flowgauge.service.outputs.delivery import Delivery
from flowgauge.service.outputs.notifications import TEST, Item, about, inert
from flowgauge.service.tasks import notifier, pacing
from flowgauge.service.tasks.pacing import Backlogs, Pace
from tests.intruding import OTHER_PEER, PEER, A, B, C, finding, lateral
from tests.serving import DEMO, eventually, run, serving
from tests.storing import incident

SECRET = "hunter2secret"


class Webhook(http.server.ThreadingHTTPServer):
    """On loopback. It keeps what it accepts, and speaks enough Mattermost to have channels."""

    def __init__(self):
        self.posts, self.messages, self.status, hook = [], [], 200, self
        self.longest, self.dead_channel, self.may_answer = 10**6, "", threading.Event()
        self.largest = 10**8  # bytes

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                post = json.loads(self.rfile.read(int(self.headers["content-length"])))
                text, status = (
                    post.get("text") or f"{post['title']}\n{post['message']}",
                    hook.status,
                )
                if self.path == "/slow":
                    hook.may_answer.wait(20)
                if len(text) > hook.longest or post.get("channel") == hook.dead_channel:
                    status = 400
                if int(self.headers["content-length"]) > hook.largest:
                    status = 413
                if status == 200:
                    hook.posts.append(post)
                    hook.messages.append(text)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.place = f"127.0.0.1:{self.server_port}"
        self.url = f"json://user:{SECRET}@{self.place}/{SECRET}"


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


def test_nobody_is_told_of_a_drill(hook, tmp_path):
    with serving(tmp_path, notify=[hook.url]) as api:
        api.command("drill", DEMO[0], "--home", "10.0.0.0/16", "--kind", "dga")
        assert api.get("/incidents", sensor="drill", priority="high")["items"]
        api("PUT", "/sensors/s")
        publish(api, finding(1, A))
        told(api, 1)
    assert [one["id"] for post in hook.posts for one in post["incidents"]] == ["a-1"]


def test_an_intrusion_is_told_when_it_opens_spreads_or_worsens_across_restarts(hook, tmp_path):
    settings = {"notify": [hook.url], "public_url": "https://ids.example"}
    artifacts = {"file": ["tool.exe"], "account": ["ada"]}
    first = finding(1, A, summary="ada got tool.exe from /get/it", artifacts=artifacts)
    with serving(tmp_path, **settings) as api:
        api("PUT", "/sensors/s")
        publish(api, first, incident(9, C, priority="medium"))
        told(api, 1)
    assert hook.messages == [
        "flowgauge: high priority, intrusion on 10.0.0.1\n"
        "At s, high: 10.0.0.1 kept in touch with 203.0.113.7\n"
        "... got ... from ...\n"
        "https://ids.example/#/intrusions/a-1?sensor=s"
    ]
    assert hook.posts[0]["intrusions"][0]["hosts"][0]["address"] == A
    assert [(one["id"], one["dst"]) for one in hook.posts[0]["incidents"]] == [("a-1", PEER)]
    with serving(tmp_path, **settings) as api:
        for count, news in enumerate(
            [lateral(3, A, B, 5), finding(5, A, at=9, activity="upload")], 1
        ):
            publish(api, finding(2 * count, A, OTHER_PEER))  # more of the same
            time.sleep(0.3)
            publish(api, news)
            told(api, 2 * count + 1)
    assert [message.split("\n")[0].partition(", ")[2] for message in hook.messages[1:]] == [
        "the intrusion on 10.0.0.1 has reached 10.0.0.2",
        "the intrusion on 10.0.0.1 has come to exfiltration",
    ]


def test_a_slow_recipient_or_a_dead_channel_neither_holds_up_nor_repeats(hook, tmp_path):
    hook.dead_channel = "dead"
    urls = [f"json://{hook.place}/slow", f"mmost://{hook.place}/token?channels=dead,well"]

    def channels():
        return [post.get("channel") for post in hook.posts]

    with serving(tmp_path, notify=urls) as api:
        api("PUT", "/sensors/s")
        publish(api, finding(1, A))
        told(api, 1)
        tally = api.service.deliveries["2-mmost"]
        eventually(lambda: tally.failed > 2)
        assert (channels(), tally.is_failing) == (["well"], True)
        hook.dead_channel = ""
        eventually(lambda: not tally.is_failing)
        hook.may_answer.set()
        told(api, 2)
    assert channels() == ["well", "dead", None]


def test_an_endpoint_that_takes_over_four_seconds_has_answered(hook):
    threading.Timer(4.3, hook.may_answer.set).start()
    assert Delivery(Recipient(url=f"json://{hook.place}/slow"), TEST).attempt() is None


@pytest.mark.parametrize(("scheme", "longest"), [("mmost", 4000), ("json", 2000), ("json", 300)])
def test_a_digest_is_cut_to_what_its_recipient_takes(hook, scheme, longest):
    hook.longest = longest
    items = [Item(f"10.0.0.{n}", "", f"10.0.0.{n} " + "did. " * 80, "") for n in range(250)]
    digest = about([], items, 250, "https://ids.example", {})
    assert Delivery(Recipient(url=f"{scheme}://{hook.place}/token"), digest).attempt() is None
    (message,) = hook.messages
    assert len(message) > longest / 3
    assert message.endswith(" more.\nhttps://ids.example/#/hosts")


def test_a_webhook_that_takes_no_single_incident_gets_the_text(hook):
    hook.largest, fields = 2000, {"incidents": [{"summary": "did. " * 500}] * 3}
    news = about([], [Item("10.0.0.1", "a beacon", "It did.", "")], 3, "", fields)
    assert Delivery(Recipient(url=f"json://{hook.place}"), news).attempt() is None
    assert [post["incidents"] for post in hook.posts] == [[]]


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
    assert hook.messages == [f"{TEST.title}\n{TEST.lines[0]}"]
    hook.status = 403
    assert "403" in Delivery(Recipient(url=hook.url), TEST).attempt()


def test_text_from_the_network_is_neither_markup_nor_a_link():
    text = inert("10.0.0.1 asked for <!here>@all *a* _b_ [c](http://evil.example)\n`d` a_b")
    assert text == "10.0.0.1 asked for ??here??all ?a? ?b? ?c?(http:??evil[.]example)??d? a_b"
    assert inert("to [2001:db8::7]:4444 [a::b](x)") == "to [2001:db8::7]:4444 ?a::b?(x)"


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
