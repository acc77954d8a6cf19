from dataclasses import replace

import pyarrow as pa
import pytest
from pydantic import ValidationError

from flowgauge.feature_extractor.base.records import NAME
from flowgauge.service.detector.suppressing import covered, narrowest_rule
from flowgauge.service.sensor.silencer import Silencer
from flowgauge.service.state.documents.incidents import Incident
from flowgauge.service.state.documents.sensors import ActiveRule
from flowgauge.service.state.messages.tuning import Suppress
from flowgauge.service.state.suppression import Suppression
from tests.alerting import Replayed, finding, traffic

HOST, PEER = "10.0.0.5", "192.0.2.4"


def channel():
    calls = traffic([(t, HOST, PEER, 443) for t in range(12)], src_host_fanout=3)
    records = replace(calls.records, metadata=pa.table({NAME: ["a.cdn.example"] * 12}))
    return replace(calls, records=records)


def silencer(**conditions):
    facts = {"description": "", "who": "", "reason": "", "time": 0, "expires": None}
    return Silencer(rules={"r": ActiveRule(id="r", rule=Suppression(**conditions), **facts)})


@pytest.mark.parametrize(
    ("conditions", "silences"),
    [
        ({"network": HOST, "peer": "192.0.2.0/24"}, True),
        ({"network": PEER, "peer": HOST}, True),
        ({"network": PEER, "peer": HOST, "side": "src"}, False),
        ({"network": HOST, "peer": "192.0.2.5"}, False),
        ({"domain": " *.CDN.example. "}, True),
        ({"domain": "a.cdn.example", "port": 443}, True),
        ({"domain": "dn.example"}, False),
    ],
)
def test_a_rule_covers_alerts_findings_and_incidents_alike(conditions, silences):
    parts, rules = (channel(), finding(5, name="a.cdn.example")), silencer(**conditions)
    assert len(Replayed(*parts, rules=rules).incidents) == (not silences)
    assert rules.rules["r"].silenced == 13 * silences
    for count in (1, 2):
        incident = Incident(sensor="s", run="a", time=0, **Replayed(*parts[:count]).incidents[0])
        assert covered(rules.rules["r"].rule, [incident])[0] == silences


def test_a_rule_made_from_an_incidents_own_words_silences_it():
    (seen,) = Replayed(channel()).incidents
    conditions = {"network": seen["src"], "peer": seen["dst"], "port": seen["port"]}
    assert seen["activity"] == "repeated_calls"
    assert not Replayed(
        channel(), rules=silencer(activity=seen["activity"], **conditions)
    ).incidents


def test_every_offered_rule_keeps_its_incident_away(bench, demo):
    def incidents_of(run):
        bench.replay(demo, run=run, answers=False)
        return [incident for incident in bench.all("incident") if incident.run == run]

    offers = [(narrowest_rule(incident), incident) for incident in incidents_of("first")]
    assert {"scan", "beacon"} < {incident.activity for _, incident in offers}
    for number, (rule, incident) in enumerate(offers):
        assert covered(rule, [incident])[0]
        bench.apply(Suppress, id=f"r{number}", rule=rule)
    assert not incidents_of("second")


def test_a_rule_for_scans_covers_probes_and_no_other_alert():
    sweep = traffic([(t, HOST, f"192.0.2.{t}", 22) for t in range(12)], src_host_fanout=12)
    guesses = traffic([(20, HOST, PEER, 23)], "guess_passwd")
    rules = silencer(network=HOST, activity="scan")
    assert Replayed(sweep, guesses, rules=rules).shown("activity") == [("guess_passwd",)]


def test_the_offered_rule_hides_what_the_finding_was_called_before():
    parts = channel(), finding(3, activity="polling"), finding(5)
    (seen,) = Replayed(*parts, rules=silencer(activity="scan")).incidents
    rule = narrowest_rule(Incident(sensor="s", run="a", time=0, **seen))
    assert rule.describe() == f"from {HOST}/32 to {PEER}/32, port 443"
    assert not Replayed(*parts, rules=silencer(**vars(rule))).incidents


@pytest.mark.parametrize("conditions", [{"peer": PEER}, {"domain": "a b"}, {"domain": "."}, {}])
def test_a_rule_that_makes_no_sense_is_refused(conditions):
    with pytest.raises(ValidationError):
        Suppression(**conditions)
