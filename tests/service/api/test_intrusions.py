import json

import pytest

from flowgauge.service.state.documents.claims import Claims
from tests.intruding import OTHER_PEER, PEER, A, B, C, finding, lateral
from tests.serving import run, serving
from tests.storing import DAY, summarised, traffic


def claims(*said):
    rows = [(address, kind, value, "kerberos", DAY, DAY + at) for address, kind, value, at in said]
    return Claims(sensor="s", id="1", time=2e9, claims=rows)


@pytest.fixture
def api(tmp_path):
    with serving(tmp_path) as api:
        api("PUT", "/sensors/s")
        visits = [(-500, C, PEER, 443), *((0, f"10.0.1.{n}", OTHER_PEER, 443) for n in range(9))]
        story = [
            finding(1, A, priority="medium"),
            lateral(2, A, B, 5),
            finding(3, B, OTHER_PEER, 7),
        ]
        said = claims((A, "name", "desk", 0), (A, "user", "ada", 0), (C, "name", "till", 0))
        api.service.store.write([*story, said, *summarised(traffic(*visits))], {})
        yield api


def said(api, *words, **options):
    return run(*words, "--url", api.url, **options).output


def test_an_intrusion_is_listed_told_and_exported(api):
    (listed,) = api.get("/intrusions")["items"]
    whole = api.get("/intrusions/a-3")
    assert whole | listed == whole
    assert [(host["name"], host["address"]) for host in whole["hosts"]] == [("desk", A), (None, B)]
    assert [(one["value"], one["who_else"]) for one in whole["observables"]] == [
        (PEER, "till (10.0.0.3) since 2023-11-14 23:51:40Z")
    ]
    assert [(one["value"], one["others_total"]) for one in whole["left_out"]] == [(OTHER_PEER, 9)]
    assert "desk (10.0.0.1) kept in touch" in said(api, "intrusions")
    assert "ada (kerberos)" in said(api, "intrusions", "a-1")
    assert said(api, "intrusions", "--format", "list") == f"{PEER}\n"
    assert json.loads(said(api, "intrusions", "a-1", "--format", "stix"))["type"] == "bundle"
    for chosen, text in (([listed["id"], "a-9"], f"{PEER}\n"), (["a-9"], "")):
        query = {"format": "list", "id": chosen}
        assert api.http.get("/api/v1/intrusions/export", params=query).text == text
    assert "no intrusion 'a-9'" in said(api, "intrusions", "a-9", "--format", "list", exit_code=1)


def test_it_is_triaged_as_one_and_what_acts_afterwards_is_a_new_one(api):
    assert "acknowledged; 3 incidents" in said(api, "intrusions", "a-2", "--acknowledge")
    said(api, "intrusions", "a-1", "--close", "--note", "reimaged")
    assert {incident["status"] for incident in api.get("/incidents")["items"]} == {"closed"}
    assert said(api, "intrusions", "--format", "list") == ""
    api.service.store.write([finding(4, A, at=60)], {})
    assert [one["incidents"] for one in api.get("/intrusions")["items"]] == [["a-4"]]
    assert "a-1" in said(api, "intrusions", "--closed")
    assert api.get("/intrusions/a-1")["actions"][-1]["note"] == "reimaged"


def test_a_host_is_found_by_its_name_and_is_raised_by_the_one_that_it_reached(api):
    host = api.get("/hosts/DESK")
    assert (host["address"], host["priority"], host["users"][0]["value"]) == (A, "high", "ada")
    assert "Users: ada (by kerberos, 2023-11-15 00:00:00Z)" in said(api, "hosts", "desk")
    assert [found["key"] for found in api.get("/hosts", search="ada")["items"]] == [A]


def test_an_address_keeps_only_its_latest_claims(api):
    api.service.store.write([claims(*((B, "user", f"u{n}", n) for n in range(99)))], {})
    kept = api.service.store.rows("SELECT value FROM claims WHERE address = ?", B)
    assert {value for (value,) in kept} == {f"u{n}" for n in range(67, 99)}


@pytest.mark.parametrize("form", ["flowgauge", "ocsf"])
def test_a_real_intrusion_is_the_same_in_the_service_and_its_file_as_in_score(tmp_path, data, form):
    logs, home = data / "hunts/apt29-day1", "10.0.0.0/16"
    with serving(tmp_path, home=[home], incidents_format=form) as api:
        (replayed,) = api.command("replay", logs)["top_intrusions"]
        (listed,) = api.get("/intrusions")["items"]
        whole, incidents = api.get(f"/intrusions/{listed['id']}"), api.get("/incidents")["items"]
        assert api.get("/hosts/nashua")["address"] == "10.0.1.6"
        assert [role["value"] for role in api.get("/hosts/10.0.0.4")["serves"]] == [
            "domain_controller",
            "resolver",
        ]
    (scored,) = json.loads(run("score", logs, "--home", home, "--json").stdout)["top_intrusions"]
    assert whole["story"] == replayed["story"] == scored["story"]
    assert "downloaded a program (python.exe)" in whole["story"]
    assert [host["address"] for host in whole["hosts"][:2]] == ["10.0.1.4", "10.0.1.6"]
    assert whole["hosts"][0]["users"][0]["value"] == "pbeesly"
    assert {"lateral_movement", "exfiltration"} <= {step["stage"] for step in whole["steps"]}
    lines = map(json.loads, (api.service.folder.path / "incidents.jsonl").read_text().splitlines())
    if form == "ocsf":
        last = {line["finding_info"]["uid"]: line["severity"].lower() for line in lines}
    else:
        last = {line["id"]: line["priority"] for line in lines}
    assert last == {incident["id"]: incident["priority"] for incident in incidents}
