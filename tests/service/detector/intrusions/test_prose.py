"""The paragraph says what happened, and no more."""

import pytest

from flowgauge.service.detector.identities import Site
from flowgauge.service.detector.intrusions.telling import Intrusions
from flowgauge.service.state.documents.incidents import Evidence
from tests.intruding import PEER, A, finding


def told(incident):
    (one,) = Intrusions([incident.model_dump()], Site())
    return one


@pytest.mark.parametrize(
    ("fields", "deed", "blocked"),
    [
        ({"activity": "dead_server"}, f"kept trying to reach {PEER}", [PEER]),
        ({"activity": "reverse_shell"}, f"gave a command shell to {PEER}", [PEER]),
        ({"activity": "rule_till", "technique": "T1071"}, "matched your rule till", [PEER]),
        ({"activity": "mining", "technique": "T1496"}, "mined cryptocurrency", [PEER]),
        ({"activity": "beacon", "port": 53}, f"kept in touch with {PEER}", [PEER]),
        ({"activity": "signature", "port": 53}, "looked up suspect names", []),
        ({"activity": "upload", "port": 25}, "called mail servers", []),
    ],
)
def test_a_deed_is_told_as_it_was_and_others_servers_are_not_blocked(fields, deed, blocked):
    one = told(finding(1, A, **fields))
    assert f"The machine is {A}. It {deed}" in one.story
    assert [found.value for found in one.observables] == blocked


def test_a_step_says_each_reason_once():
    odd = Evidence(name="odd_port", text="its port is odd", weight=1)
    (step,) = told(finding(1, A, summary="It called; its port is odd", evidence=[odd])).steps
    assert (step.summary, step.evidence) == ("It called", ["its port is odd"])


def test_a_program_that_came_in_is_not_told_as_data_that_left():
    paths = ["/share/tool.exe", "/share/books.7z", "/favicon.ico"]
    program = Evidence(name="program", text="it downloaded a program there", weight=1)
    one = told(finding(1, A, activity="upload", artifacts={"path": paths}, evidence=[program]))
    assert f"data (books.7z) out to {PEER} and downloaded a program (tool.exe) from" in one.story
    assert [found.value for found in one.observables] == [PEER, *paths[:2]]
