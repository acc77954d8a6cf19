import time

import numpy as np
import pytest

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.state.documents.base import Removal
from flowgauge.service.state.documents.incidents import Participants, Silence
from flowgauge.service.store.incidents import IncidentQuery, incident_called, search
from flowgauge.service.store.restating import restated
from tests.storing import DAY, action, incident


def found(store, text="", **query):
    answer = search(store, IncidentQuery(search=text, **query))
    return [i.id for i in answer.items], [i.id for i in answer.possible]


def test_an_incident_that_is_rewritten_during_a_search_is_still_listed(store, monkeypatch):
    store.write([incident(1), incident(2)], {})
    rows = store.rows

    def with_a_write_after_each_query(*query):
        answer = rows(*query)
        store.write([incident(1, alerts=99)], {})
        return answer

    monkeypatch.setattr(store, "rows", with_a_write_after_each_query)
    assert sorted(found(store)[0]) == ["a-1", "a-2"]


def test_a_search_finds_participants_or_says_what_it_cannot_rule_out(store):
    many = {"dst": "10.0.0.0/24", "targets": 2, "port": None, "ports": 2}
    joined = Participants(
        sensor="s",
        id="p",
        time=time.time(),
        run="a",
        addresses=np.array([(1, *parse_address("10.0.0.7")), (2, *parse_address("8.8.8.8"))]),
        ports=np.array([(1, 22), (1, 23)]),
    )
    flood = incident(2, src="0.0.0.0/0", sources=9000, unlisted=["src"], dst="10.0.1.1", port=80)
    store.write([incident(1, "10.9.9.9", **many), flood, joined], {})
    assert found(store, "10.0.0.7 23") == (["a-1"], [])
    assert found(store, "10.0.0.7:24") == ([], [])
    assert found(store, "8.8.8.0/24") == (["a-2"], [])
    assert found(store, "10.0.0.8") == ([], ["a-2"])
    assert found(store, "10.0.0.8 81") == found(store, "2001:db8::1") == ([], [])
    with pytest.raises(InputError, match="not a whole address"):
        found(store, "10.0.0")


def test_incidents_sort_and_filter_by_priority_host_and_name(store):
    store.write(
        [
            incident(1, priority="low", probability=1),
            incident(2, "10.0.0.2", probability=0.6, names=["cdn.example.net"]),
            incident(3, priority="medium"),
        ],
        {},
    )
    assert found(store, order="urgent")[0] == ["a-2", "a-3", "a-1"]
    assert found(store, priority=["low", "medium"], order="urgent")[0] == ["a-3", "a-1"]
    assert found(store, host="10.0.0.2")[0] == found(store, "Example[.]net")[0] == ["a-2"]
    assert found(store, since=DAY + 61)[0] == found(store, until=DAY)[0] == []
    assert len(found(store, since=DAY + 60, until=DAY + 1)[0]) == 3
    assert found(store, host="192.0.2.2")[0] == found(store, host="nonsense")[0] == []


def test_triage_outlasts_updates_and_the_topic_agrees_with_the_store(store):
    silence = Silence(sensor="s", id="a-1", time=time.time(), rule="r")
    overtaken = {"unless_closed": True}
    for change, status in [
        (incident(1), "open"),
        (action("acknowledge", "a-1"), "acknowledged"),
        (incident(1, alerts=5), "acknowledged"),
        (action("close", "a-1"), "closed"),
        (action("note", "a-1", note="reimaged"), "closed"),
        (action("acknowledge", "a-1", note="mine").model_copy(update=overtaken), "closed"),
        (action("reopen", "a-1"), "open"),
        (silence, "suppressed"),
    ]:
        published = restated(store, [change])
        store.write([change], {})
        assert published == [incident_called(store, "a-1")]
        assert published[0].status == status


def test_a_closed_incident_says_when_its_subject_acts_again(store):
    store.write([incident(1), action("close", "a-1")], {})
    same_traffic, other_peer = incident(1, run="b"), incident(2, run="c", last_seen=DAY + 900)
    store.write([same_traffic, other_peer], {})
    assert incident_called(store, "a-1").acts_again is None
    store.write([incident(1, run="c", last_seen=DAY + 900)], {})
    assert incident_called(store, "a-1").acts_again == "c-1"
    assert incident_called(store, "c-1").follows == "a-1"


def test_what_belongs_to_an_incident_goes_with_it(store):
    store.write([incident(1), action("close", "a-1")], {})
    store.write([Removal(sensor="s", id="x", time=time.time(), who="")], {})
    assert store.rows("SELECT * FROM actions") == []


def test_low_incidents_go_first_when_there_are_too_many(store, monkeypatch):
    monkeypatch.setattr("flowgauge.service.store.retention._MOST_INCIDENTS", 3)
    store.write([incident(0), *(incident(n, priority="low") for n in range(1, 6))], {})
    assert sorted(i.id for i in search(store, IncidentQuery()).items) == ["a-0", "a-4", "a-5"]
