import numpy as np
import pytest

from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.traffic import Batch
from flowgauge.service.state.messages.tuning import SetThreshold
from tests.serving import DEMO, run, serving, summary

THRESHOLD = "/api/v1/sensors/demo/threshold"
BYTES = {"content-type": "application/octet-stream"}


def test_another_address_needs_a_token(tmp_path):
    said = run("serve", "--listen", "0.0.0.0:0", "--state", tmp_path, exit_code=1).output
    assert "needs a token" in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('token = "too-short"', "token"),
        ("treshold = 0.7", "treshold"),
        ("listen = ", "not TOML"),
        ('[kafka]\npassword = "too-short"', "SASL"),
    ],
)
def test_bad_settings_are_named_and_secrets_are_not(write, text, cause):
    said = run("serve", "--config", write(text), "--state", write("", "a file"), exit_code=1).output
    assert cause in said
    assert "too-short" not in said


def test_two_services_cannot_share_a_state_folder(api):
    said = run("serve", "--listen", "127.0.0.1:0", "--state", api.state, exit_code=1).output
    assert "another flowgauge service" in said


def test_rights_are_separate_and_a_token_signs_its_changes(tmp_path):
    secrets = {right: right.ljust(16, "x") for right in ("read", "change", "feed")}
    tokens = [
        {"name": f"{right}er", "secret": secrets[right], "rights": [right]} for right in secrets
    ]
    with serving(tmp_path, tokens=tokens) as api:
        words = {
            "feed": ["replay", *DEMO],
            "change": ["threshold", "set", 0.7, "--sensor", "replay"],
            "read": ["threshold", "show"],
        }
        for needed, arguments in words.items():
            assert "FLOWGAUGE_TOKEN" in run(*arguments, "--url", api.url, exit_code=1).output
            for right in secrets.keys() - {needed}:
                refused = run(
                    *arguments, "--url", api.url, exit_code=1, FLOWGAUGE_TOKEN=secrets[right]
                )
                assert f"lacks the right to {needed}" in refused.output
            answer = summary(*arguments, "--url", api.url, FLOWGAUGE_TOKEN=secrets[needed])
        assert answer["history"][0]["who"] == "changeer"
        reader, changer = ({"FLOWGAUGE_TOKEN": secrets[right]} for right in ("read", "change"))
        where = "--url", api.url, "--sensor", "replay"
        subject = summary("review", "incidents", *where, **reader)["items"][0]["id"]
        assert "is normal" in run("review", "verdict", subject, "normal", *where, **changer).stdout
        assert api.http.get("/metrics").status_code == 401
        feeder = {"authorization": f"Bearer {secrets['feed']}"}
        caller = api.http.get("/api/v1/whoami", headers=feeder).json()
        assert caller == {"who": "feeder", "rights": ["feed"], "has_token": True}
        api.service.config.tokens = api.service.config.tokens[:2]  # as a reload does
        assert api.http.get("/api/v1/whoami", headers=feeder).status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"host": "other.example", "origin": "http://other.example"},
    ],
)
def test_another_site_cannot_use_the_browser(api, headers):
    assert api.http.put(THRESHOLD, json={"threshold": 1}, headers=headers).status_code == 403
    assert api.http.get("/api/v1/incidents", headers=headers).status_code == 403
    assert api.http.get("/api/v1/incidents", headers={"origin": api.url}).status_code == 200


def test_bodies_are_limited_even_when_their_length_is_not_told(api):
    headers = {"content-type": "application/json"}
    for content in (b" " * 70_000, iter([b" " * 10_000] * 7)):
        assert api.http.put(THRESHOLD, content=content, headers=headers).status_code == 413
    for content in (b"[" * 60_000, b'{"threshold": NaN}', b'{"threshold": 1, "reason": "\\ud800"}'):
        assert api.http.put(THRESHOLD, content=content, headers=headers).status_code in (400, 422)


def batch(count=1, spoil=lambda records: None):
    spoil(records := Records.blank(count))
    return pack(Batch(sensor="demo", run="a", sequence=0, records=records))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"junk", "not in flowgauge's binary format"),
        (lambda: batch()[:-30], "damaged"),
        (lambda: b"\x92\x63\x80", "version 99"),
        (lambda: batch(100_000), "more than the limit"),
        (lambda: batch(spoil=lambda r: r.features.fill(-np.inf)), "unsound features"),
        (lambda: batch(spoil=lambda r: r.features.fill(999)), "unsound categories"),
        (lambda: batch(spoil=lambda r: r.keys["label"].fill(7)), "unsound labels"),
        (lambda: pack(SetThreshold(sensor="demo", threshold=1)), "a command, not traffic"),
    ],
)
def test_unsound_traffic_is_refused_before_it_is_logged(api, content, cause):
    answer = api.http.post("/api/v1/traffic", content=content(), headers=BYTES)
    assert answer.status_code == 400
    assert cause in answer.json()["detail"]


def test_a_full_disk_stops_traffic_but_not_commands(tmp_path, monkeypatch):
    monkeypatch.setattr("flowgauge.service.ingest.retries.REPLAY_SECONDS", 0)
    with serving(tmp_path, least_free_mb=10**12, ready=False) as api:
        assert "the disk is full" in run("replay", *DEMO, "--url", api.url, exit_code=1).output
        assert api.command("threshold", "show") == {"threshold": 0.5}
        assert api.command("threshold", "set", 0.7)["threshold"] == 0.7
        assert not api.is_ready()
