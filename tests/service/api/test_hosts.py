import csv
import json

import pytest

from flowgauge.service.ingest.client import Client
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.traffic import Batch, Begin, End
from flowgauge.service.tasks import context_watcher
from tests.logs import CLIENT, conn, tsv
from tests.serving import eventually, run, serving
from tests.storing import traffic

HOSTILE = '=cmd|"/c calc"!a1,\x1b[2J.example.net'


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """A service that has seen a few synthetic connections. No list has an entry yet."""
    folder = tmp_path_factory.mktemp("office")
    (assets := folder / "assets.csv").write_text("address,name,role\n10.0.0.1,Laptop,staff\n")
    (listed := folder / "bad.txt").touch()
    records = traffic(
        (10, "10.0.0.1", "192.0.2.1", 443),
        (20, "fd00::1", "2001:db8::9", 443),
        (30, "10.0.0.2", "192.0.2.1", 443),
        (40, "10.0.0.3", "192.0.2.3", 443),
        names=["cdn.example.net", None, None, HOSTILE],
        queries=[(5, "10.0.0.1", "a.example.net")],
    )
    records.keys["src_mac"] = [1, 1, 2, 3]
    with (
        pytest.MonkeyPatch.context() as patch,
        serving(folder / "state", assets=assets, indicators=[listed]) as api,
    ):
        patch.setattr(context_watcher, "POLL_S", 0.02)
        for message in (
            Begin(sensor="hq", id="a"),
            Batch(sensor="hq", run="a", sequence=0, records=records),
            End(sensor="hq", run="a", sequence=1),
        ):
            Client(api.url).send(pack(message))
        api.listed = listed
        yield api


def test_a_quiet_host_has_a_story_too(office):
    story = office.command("hosts", "laptop")
    assert (story["address"], story["addresses"]) == ("10.0.0.1", ["10.0.0.1", "fd00::1"])
    assert story["basis"] == "the hardware address 00:00:00:00:00:01"
    assert [channel["dst"] for channel in story["channels"]] == ["2001:db8::9", "192.0.2.1"]
    assert [(n["name"], n["names"], n["queries"]) for n in story["names"]] == [
        ("example.net", 2, 1)
    ]
    assert min(story["peers"], key=str) == {
        "address": "192.0.2.1",
        "name": "cdn.example.net",
        "sent_bytes": 100,
        "received_bytes": 1000,
        "one_sided": 0,
        "others": ["10.0.0.2"],
        "others_total": 1,
    }
    assert [(hour["connections"], hour["src_bytes"]) for hour in story["hours"]] == [(2, 200)]
    assert "Who else talks to it" in run("hosts", "fd00::1", "--url", office.url).output
    assert "no host" in run("hosts", "10.9.9.9", "--url", office.url, exit_code=1).output


def test_a_search_is_shown_and_exported_as_text(office, tmp_path):
    words = ["search", "example.net", "443", "--url", office.url]
    assert "\x1b" not in run(*words).output
    assert office.command("search", "443", "--since", "2023-11-15 00:00:35")["total"] == 1
    assert office.command("search", "443", "--since", "24h")["total"] == 0
    for name in ("found.csv", "found.json"):
        run(*words, "-o", tmp_path / name)
    rows = list(csv.DictReader((tmp_path / "found.csv").open()))
    assert [row["name"] for row in rows] == [
        "cdn.example.net",
        "'" + HOSTILE.lower().replace("\x1b", "?"),
    ]
    assert rows[0]["first_seen"] == "2023-11-15T00:00:10Z"
    assert json.loads((tmp_path / "found.json").read_text())[1]["name"] == HOSTILE.lower()
    run(*words, "--order", "latest", "-o", tmp_path / "found.json")
    assert json.loads((tmp_path / "found.json").read_text())[0]["name"] == HOSTILE.lower()


def test_a_command_servers_story_has_the_incidents_that_it_took_part_in(api):
    story = api.get("/hosts/192.0.2.44", sensor="demo")
    assert (story["is_home"], story["story"]) == (False, [])
    assert [incident["activity"] for incident in story["peer_in"]] == ["beacon"]
    said = run("hosts", "192.0.2.44", "--sensor", "demo", "--url", api.url).stdout
    assert "not a home host" in said
    assert "no incident" not in said


def test_hosts_and_incidents_are_found_by_the_words_that_their_rows_show(api):
    for words, address in (("flood", "10.0.0.11"), ("password guessing", "10.0.0.13")):
        hosts = api.get("/hosts", sensor="demo", search=words)["items"]
        incidents = api.get("/incidents", sensor="demo", search=words)["items"]
        assert address in [host["address"] for host in hosts]
        assert address in [incident["dst"] for incident in incidents]


def test_logs_that_were_replayed_twice_count_once_and_an_unseen_direction_is_not_0(
    api, command, sensor, write
):
    replies = {"history": "^hadf", "conn_state": "SHR", "orig_bytes": 0, "orig_pkts": 0}
    log = write(tsv([conn(60 * n, port=4444, **replies) for n in range(120)]))
    stories = []
    for _ in range(2):
        command("replay", log)
        stories.append(command("hosts", CLIENT))
    for part in ("risk", "counts", "summary", "peers", "hours", "channels_total"):
        assert stories[0][part] == stories[1][part]
    (first,), (second,) = (story["story"] for story in stories)
    assert stories[1]["repeats"] == {second["id"]: [first["id"]]}
    assert stories[1]["channels"][0]["one_sided"] == 120
    assert " unseen " in run("search", CLIENT, "--sensor", sensor, "--url", api.url).stdout


def test_a_new_indicator_finds_hosts_in_the_past_and_triage_clears_them(office):
    office.listed.write_text("192.0.2.1\n")
    hosts = eventually(lambda: office.get("/hosts", search="bad.txt")["items"])
    assert {(h["address"], h["name"], h["priority"]) for h in hosts} == {
        ("10.0.0.1", "Laptop", "high"),
        ("10.0.0.2", None, "high"),
    }
    assert office.get("/context")["indicators"] == 1
    lines = [json.loads(line) for line in office.alerts()]
    past = [line for line in lines if "bad.txt" in line["flowgauge"].get("summary", "")]
    assert sorted(line["src_ip"] for line in past) == ["10.0.0.1", "10.0.0.2"]
    ids = [host["incidents"][0] for host in hosts]
    office("POST", "/triage", 404, incidents=[*ids, "a-999"], action="close")
    office.command("review", "acknowledge", *ids)
    assert office.get("/hosts", search="bad.txt")["total"] == 2
    office.command("review", "close", *ids, "-m", "reimaged")
    assert office.get("/hosts", search="bad.txt")["total"] == 0
    actions = office.get(f"/incidents/{ids[0]}")["actions"]
    assert [(a["action"], a["who"], a["note"]) for a in actions] == [
        ("acknowledge", "local", ""),
        ("close", "local", "reimaged"),
    ]
    assert "close, by local: reimaged" in run("review", "show", ids[0], "--url", office.url).output
    assert office.get("/sensors/hq")["totals"]["labels_learned"] == 0
