import json

import jsonschema
import pytest
from markdown_it import MarkdownIt
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema
from stix2patterns.validator import run_validator

from flowgauge.service.detector.claims import Claim
from flowgauge.service.detector.identities import Site
from flowgauge.service.detector.intrusions.telling import Intrusions
from flowgauge.service.outputs.exports import EXPORTS
from flowgauge.service.outputs.ocsf import OCSF_VERSION, detection_finding
from tests.intruding import OTHER_PEER, PEER, A, B, described, finding, lateral, used_by
from tests.storing import DAY, incident

HOSTILE = "[a](http://evil.example) <img src=x> *b* `c` @all | it's\\\n# d"
ARTIFACTS = {"file": [HOSTILE], "path": ["/get"], "certificate": ["ab" * 20], "account": ["ada"]}


@pytest.fixture
def incidents():
    first, *others = described(
        finding(1, A, names=["cdn.made-up-name.net"], summary=HOSTILE),
        lateral(2, A, B, at=5),
        finding(3, B, "2001:db8::7", at=9, names=["*.a b.made-up-name.org"]),
        finding(4, B, OTHER_PEER, at=9),
    )
    return [first | {"technique": "T1071.001", "artifacts": ARTIFACTS}, *others]


@pytest.fixture
def exported(incidents):
    site = Site(claims=[Claim(A, kind, HOSTILE, "ntlm", DAY, DAY) for kind in ("name", "user")])
    intrusions = list(Intrusions(incidents, site, used_by(**{OTHER_PEER: 20})))
    return lambda form: EXPORTS[form].write(intrusions)


def test_a_firewalls_list_has_only_plain_peers_that_nobody_else_uses(exported):
    assert exported("list").split("\n") == [PEER, "2001:db8::7", "cdn.made-up-name.net", ""]
    assert exported("addresses").split() == [PEER, "2001:db8::7"]


def test_text_from_the_network_stays_text_in_a_ticket(exported):
    blocks = MarkdownIt("commonmark").enable("table").parse(exported("markdown"))
    inline = [token for block in blocks for token in block.children or []]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert not [
        t for t in inline if t.type == "text" and ("example" in t.content or "@" in t.content)
    ]
    assert sum(block.type == "heading_open" for block in blocks) == 5
    assert "T1071.001 Application Layer Protocol: Web Protocols" in exported("markdown")


def test_a_stix_bundle_has_sound_patterns_and_references(exported):
    report, *objects = json.loads(exported("stix"))["objects"]
    assert report["object_refs"] == list(dict.fromkeys(one["id"] for one in objects))
    patterns = [one["pattern"] for one in objects if one["type"] == "indicator"]
    assert [run_validator(pattern, stix_version="2.1") for pattern in patterns] == [[]] * 7
    assert f"[x509-certificate:hashes.'SHA-1' = '{'ab' * 20}']" in patterns
    assert "[ipv6-addr:value = '2001:db8::7']" in patterns


def test_detection_findings_fit_the_published_schema(incidents):
    published = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=OCSF_VERSION))
    schema = published.get_class_schema(class_name="detection_finding", profiles=[])
    bare = dict.fromkeys(["src", "dst", "port", "protocol", "first_seen", "last_seen"])
    odd = [incident(hosts=[], **bare), incident(src="10.0.0.0/24"), incident(dst=None)]
    validator = jsonschema.Draft202012Validator(schema)
    for one in [*incidents, *described(*odd)]:
        validator.validate(detection_finding(one))
    assert not validator.is_valid(detection_finding(incidents[0]) | {"made_up": 1})
    (attack,) = detection_finding(incidents[0])["finding_info"]["attacks"]
    assert [part["uid"] for part in attack.values()] == ["T1071", "T1071.001", "TA0011"]
