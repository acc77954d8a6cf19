import io
import json
from collections import defaultdict
from pathlib import Path

import jsonschema
import pyarrow as pa
import pytest

from flowgauge.cli.demo import CAPTURE
from flowgauge.feature_extractor.base.records import NAME, SOURCE_ID, Records
from flowgauge.file_run import FileRun
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.detector.scored import Scored
from flowgauge.service.outputs.eve import eve_writer
from flowgauge.service.outputs.flow_ids import LEAST_FLOW_ID
from tests.alerting import Replayed, finding, traffic
from tests.serving import run

SCHEMA = json.loads((Path(__file__).parents[3] / "docs/schemas/alert.json").read_text())
HOSTILE = '"},\\\n\x1b<b>é'


def scored(folder, *arguments):
    run("score", *arguments, "--alerts", folder / "eve.json")
    return [json.loads(line) for line in (folder / "eve.json").read_text().splitlines()]


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eve")
    run("extract", CAPTURE, "--format", "kdd", "-o", folder / "table.txt")
    return scored(folder, CAPTURE) + scored(folder, folder / "table.txt", "--threshold", 0)


def leaves(value, path=""):
    if isinstance(value, dict):
        for name, member in value.items():
            yield from leaves(member, f"{path}.{name}")
    elif isinstance(value, list):
        for member in value:
            yield from leaves(member, path)
    else:
        yield path, type(value)


def test_every_field_has_one_type_and_none_is_null(lines):
    types = defaultdict(set)
    for path, kind in leaves(lines):
        types[path].add(kind)
    assert {path: kinds for path, kinds in types.items() if len(kinds) > 1} == {}
    assert {type(None)} not in types.values()
    assert types[".flowgauge.reasons.value"] == types[".flowgauge.threshold"] == {float}
    assert {line["flowgauge"]["kind"] for line in lines} == {"connection", "finding"}
    assert any("timestamp" not in line and "src_ip" not in line for line in lines)


def test_lines_follow_the_schema(lines):
    validator = jsonschema.Draft202012Validator(SCHEMA)
    for line in lines[::3]:
        validator.validate(line)
    assert {name for line in lines for name in line} <= SCHEMA["properties"].keys()


def test_severity_follows_priority_and_techniques_are_where_suricata_has_them(lines):
    severities = {(line["flowgauge"]["priority"], line["alert"]["severity"]) for line in lines}
    assert severities == {("high", 1), ("medium", 2), ("low", 3)}
    scans = [line for line in lines if line.get("src_ip") == "203.0.113.6"]
    assert scans[0]["alert"]["metadata"]["mitre_technique_id"] == ["T1595"]
    found = finding(3, technique="T1071.001", artifacts={"path": ["/a"]})
    replayed = Replayed(traffic([(1, "10.0.0.5", "192.0.2.4", 443)]), found)
    assert replayed.lines[-1]["alert"]["metadata"] == {
        "mitre_technique_id": ["T1071.001"],
        "mitre_technique_name": ["Application_Layer_Protocol_Web_Protocols"],
        "mitre_tactic_id": ["TA0011"],
        "mitre_tactic_name": ["Command_And_Control"],
    }
    assert replayed.shown("technique", "artifacts") == [("T1071.001", {"path": ["/a"]})]


def test_icmp_has_a_type_and_a_code_and_no_ports(lines):
    pings = [line for line in lines if "icmp_type" in line]
    assert {(line["proto"], line["icmp_type"], line["icmp_code"]) for line in pings} == {
        ("ICMP", 8, 0)
    }
    assert not any("src_port" in line or "dest_port" in line for line in pings)


def test_a_flow_id_names_a_connection_whatever_its_place_in_a_run():
    rows = [(time, "192.0.2.1", "10.0.0.9", 80) for time in (1, 2, 3)]
    whole, rest = (
        [line["flow_id"] for line in Replayed(traffic(r)).lines] for r in (rows, rows[1:])
    )
    assert whole[1:] == rest
    assert len(set(whole)) == 3
    assert all(LEAST_FLOW_ID <= flow_id < 2**53 for flow_id in whole)


def test_text_from_the_network_stays_text():
    plain = traffic([(time, "10.0.0.5", "192.0.2.4", 443) for time in (1, 2)])
    metadata = pa.table({NAME: [HOSTILE, None], SOURCE_ID: [HOSTILE, "C1"]})
    named = Records(plain.records.keys, plain.records.features, metadata=metadata)
    replayed = Replayed(Scored(named, plain.scores, plain.activities), finding(3, name=HOSTILE))
    assert [line["flowgauge"].get("name") for line in replayed.lines] == [HOSTILE, None, HOSTILE]
    assert replayed.shown("names", "source_ids") == [([HOSTILE], [HOSTILE, "C1"])]


def test_lines_come_in_the_same_order_whether_they_wait_or_not(starter, demo):
    watched, waiting = io.BytesIO(), io.BytesIO()
    file_run = FileRun(Pipeline(starter, Settings(explains=True)))
    with eve_writer(watched, True) as at_once, eve_writer(waiting, False) as later:
        for start in range(0, len(demo), 700):
            lines = file_run.take(demo[start : start + 700]).incidents.lines
            at_once(lines)
            later(lines)
        assert watched.tell() > waiting.tell() == 0
    assert b'"kind":"finding"' in watched.getvalue()
    assert waiting.getvalue() == watched.getvalue()
