import json
import time
from pathlib import Path

import jsonschema
import pytest

from flowgauge.cli.demo import CAPTURE, LABELS, SEQUEL
from tests.logs import SERVER, conn, dns, json_lines, tsv
from tests.serving import DEMO, as_score_gives_them, eventually, free_port, run, summary
from tests.traffic import pcap, syn

SCHEMA = json.loads((Path(__file__).parents[3] / "docs/schemas/alert.json").read_text())


def alerts_of(api, sensor):
    return [line for line in api.alerts() if f'"host":"{sensor}"' in line]


@pytest.mark.parametrize("options", [[], ["--speed", "700"], ["--packets", "--speed", "900"]])
def test_a_replay_gives_what_score_gives(api, command, sensor, scored, options):
    result = command("replay", *DEMO, *options)
    assert as_score_gives_them(alerts_of(api, sensor)) == scored.alerts
    for name in ("packets", "connections", "tp", "fp", "auc", "labels_learned", "drift"):
        assert result[name] == scored.figures[name]


def test_alerts_follow_the_published_schema(api, scored):
    validator = jsonschema.Draft202012Validator(SCHEMA)
    served, written = alerts_of(api, "demo")[::20], scored.alerts[::100]
    assert min(len(served), len(written)) > 0
    for alert in [*map(json.loads, served), *written]:
        validator.validate(alert)


def test_a_paced_replay_takes_its_time_and_alerts_in_a_silence(
    api, command, sensor, write, monkeypatch
):
    probes = [(port / 1000, bytes(syn(dport=port))) for port in range(1, 200)]
    append, sent = api.service.log.append, []

    def watching(message, *packed):
        if sum(sent) == len(probes):  # the last packet's connection has not come yet
            eventually(lambda: api.get("/incidents", sensor=sensor)["items"], 30)
        sent.append(len(message.records.finished()) if message.kind == "batch" else 0)
        append(message, *packed)

    monkeypatch.setattr(api.service.log, "append", watching)
    began = time.time()
    command("replay", write(pcap([*probes, (60, bytes(syn(src="10.9.9.9")))])), "--speed", 30)
    assert time.time() - began >= 2
    assert [count for count in sent if count][-1] == 1
    assert sum(sent) == len(probes) + 1


def test_a_table_without_times_or_addresses(api, command, sensor, data):
    result = command("replay", data / "records/nsl-kdd/KDDTest+.txt.gz", "--label-budget", 0)
    preview = command("threshold", "preview", "--period", "run")["current"]
    assert (preview["rates"]["tp"], preview["incidents_an_hour"]) == (result["tp"], None)
    incident = api.get("/incidents", sensor=sensor, order="largest")["items"][0]
    assert (incident["src"], incident["filter"], incident["first_seen"]) == (None, None, None)
    assert command("review", "verdict", incident["id"], "normal")["learned"]


def test_a_replay_of_training_data_is_warned_of_as_score_does(api, command, sensor, data):
    words = [data / "records/nsl-kdd/KDDTest+.txt.gz", "--label-budget", 0]
    (warning,) = command("replay", *words)["warnings"]
    assert [warning] == summary("score", *words)["warnings"]
    assert api.get(f"/sensors/{sensor}/quality")["run"]["warning"] == warning
    assert api.result["warnings"] == []


def test_a_model_knows_the_input_that_taught_it(command, tmp_path):
    assert command("replay", *DEMO)["warnings"] == []
    command("model", "promote")
    (warning,) = command("replay", *DEMO, "--packets", "--speed", 1000)["warnings"]
    assert "learned labels of this same input" in warning
    command("model", "export", "-o", model := tmp_path / "model")
    assert summary("score", *DEMO, "--model", model)["warnings"] == [warning]
    assert summary("score", SEQUEL, *DEMO[1:], "--model", model)["warnings"] == []


def test_a_bad_input_leaves_no_run(api, sensor, write):
    result = run("replay", write("nonsense"), "--url", api.url, "--sensor", sensor, exit_code=1)
    assert "not a pcap" in result.output
    api("GET", f"/sensors/{sensor}", 404)


def test_an_absent_service_is_named():
    result = run("replay", CAPTURE, "--url", f"127.0.0.1:{free_port()}", exit_code=1)
    assert "no flowgauge service answers" in result.output


def test_an_upload_is_replayed_and_then_deleted(api, sensor):
    files = {
        "capture": ("x.pcap.xz", CAPTURE.read_bytes()),
        "labels": ("l.csv", LABELS.read_text()),
    }
    assert (
        api.http.post(f"/api/v1/sensors/{sensor}/replays", files=files).json()["connections"]
        == 6632
    )
    assert api.get(f"/sensors/{sensor}/quality")["overall"]["rates"]["tp"] == api.result["tp"]
    files["labels"] = ("mine.csv", "src_ip,label\nnowhere,scan\n")
    refusal = api.http.post(f"/api/v1/sensors/{sensor}/replays", files=files)
    assert (refusal.status_code, refusal.json()["detail"][:8]) == (400, "mine.csv")
    assert list((api.state / "scratch").iterdir()) == []


def upload(api, sensor, files):
    parts = [("capture", pair) for pair in files.items()]
    return api.http.post(f"/api/v1/sensors/{sensor}/replays", files=parts)


@pytest.mark.parametrize("folder", ["", "logs/day/", "../../"])
def test_several_logs_or_their_folder_are_one_upload(api, sensor, folder):
    logs = {"conn.log": [conn(5)], "dns.log": [dns(1, "a.example.net", [SERVER])]}
    files = {folder + name: json_lines(rows) for name, rows in logs.items()}
    assert upload(api, sensor, files | {f"{folder}weird.log": ""}).json()["connections"] == 1
    (channel,) = api.get("/channels", sensor=sensor, search="443")["items"]
    assert channel["name"] == "a.example.net"
    name = api.get(f"/sensors/{sensor}/quality")["run"]["name"]
    assert name == ("logs" if "logs" in folder else "conn.log, dns.log, weird.log")
    assert list((api.state / "scratch").iterdir()) == []


def test_an_upload_that_fails_partway_says_what_was_replayed(api, sensor):
    table = "duration,protocol_type,service,flag,src_bytes,dst_bytes\nsoon,tcp,http,SF,1,1\n"
    first = tsv([conn(at) for at in range(3)])
    detail = upload(api, sensor, {"conn.log": first, "more.csv": table}).json()["detail"]
    assert detail.startswith("more.csv")
    assert detail.endswith(f"what came before is now the latest run of {sensor}")
    eventually(lambda: api.get(f"/sensors/{sensor}/quality")["run"]["state"] == "interrupted")


def test_each_attack_is_counted_over_the_period(api, command, sensor):
    command("replay", *DEMO, "--label-budget", 0)
    whole, day, late = (
        api.get(f"/sensors/{sensor}/quality", period=period) for period in ("run", "1d", "2m")
    )
    assert (day["attacks"], day["confusion"]) == (whole["attacks"], whole["confusion"])
    rates = api.get(f"/sensors/{sensor}/summary", period="2m")["rates"]
    assert sum(attack["caught"] for attack in late["attacks"]) == rates["tp"]
    assert [attack["attack"] for attack in late["attacks"]] == ["neptune", "beacon"]
