import pytest

from flowgauge.service.state.messages.triage import Triage
from tests.serving import run
from tests.storing import incident


@pytest.fixture
def ids(api, sensor):
    """Of an open incident and a closed one."""
    api("PUT", f"/sensors/{sensor}")
    own = [incident(number, sensor=sensor, run="triaged") for number in (1, 2)]
    api.service.store.write(own, {})
    api("POST", "/triage", incidents=[own[1].id], action="close")
    yield [one.id for one in own]
    api("DELETE", f"/sensors/{sensor}")


def test_acknowledging_leaves_closed_ones_closed(api, ids):
    done = api("POST", "/triage", incidents=ids, action="acknowledge", note="mine")
    assert done["changed"] == ids[:1]
    assert [(one["status"], one["last_action"]["note"]) for one in done["items"]] == [
        ("acknowledged", "mine"),
        ("closed", "mine"),
    ]


def test_a_stale_acknowledgement_is_told_who_closed_it(api, ids):
    for path, body in (("/triage", {"incidents": ids[1:]}), (f"/intrusions/{ids[1]}/triage", {})):
        assert "closed by local" in api("POST", path, 409, action="acknowledge", **body)["detail"]
    assert api.get(f"/incidents/{ids[1]}")["status"] == "closed"


def test_so_is_one_that_a_closing_overtakes(api, sensor, ids, monkeypatch):
    append = api.service.log.append

    def after_a_closing(message):
        append(Triage(sensor=sensor, who="ann", incidents=ids[:1], action="close"))
        append(message)

    with monkeypatch.context() as patch:
        patch.setattr(api.service.log, "append", after_a_closing)
        refusal = api("POST", "/triage", 409, incidents=ids[:1], action="acknowledge", note="mine")
    assert "closed by ann" in refusal["detail"]
    found = api.get(f"/incidents/{ids[0]}")
    assert (found["status"], found["last_action"]["note"]) == ("closed", "mine")


def test_reopening_counts_only_what_was_not_open(api, ids):
    assert "Left 1 incident alone" in run("review", "reopen", *ids, "--url", api.url).stdout
    assert [len(api.get(f"/incidents/{one}")["actions"]) for one in ids] == [0, 2]
