import random
import time
from collections import Counter
from itertools import islice

from flowgauge.feature_extractor.base.addresses import parse_address
from flowgauge.service.context.files import Known
from flowgauge.service.detector.hosts import rank_hosts
from flowgauge.service.detector.sightings import HardwareSighting
from flowgauge.service.state.documents.channels import Sightings
from flowgauge.service.store import ranking
from flowgauge.service.store.hosts import briefs, site_of
from tests.storing import DAY, action, incident


def sighting(address, mac, at):
    rows = HardwareSighting.zeros(1)
    rows["high"], rows["low"] = parse_address(address)
    rows["mac"], rows["first_seen"], rows["last_seen"] = mac, DAY + at, DAY + at
    return Sightings(sensor="s", id="", time=time.time(), sightings=rows)


def test_the_ranking_after_each_change_is_that_of_reading_everything_anew(store, monkeypatch):
    monkeypatch.setattr(ranking, "_RENEWED", 0)
    draw, known = random.Random(0), Known()
    addresses = [f"{prefix}{n}" for prefix in ("10.0.0.", "fd00::") for n in range(1, 9)]
    free = [(address, mac) for address in addresses for mac in range(1, 9)]
    draw.shuffle(free)
    for step in range(150):
        number, priority = draw.randrange(30), draw.choice(["low", "medium", "high"])
        changes = [
            incident(number, draw.choice(addresses), priority=priority, last_seen=DAY + step),
            action(draw.choice(["close", "reopen", "acknowledge"]), f"a-{number}"),
            sighting(*free.pop(), step) if step % 3 == 0 else incident(number, addresses[0]),
        ]
        store.write([draw.choice(changes)], {})
        anew = rank_hosts(briefs(store, "true"), sites={"s": site_of(store, known, "s")})
        assert ranking.ranked_hosts(store, known) == anew
    assert any(len(host.addresses) > 1 for host in anew)


def test_so_is_its_top_as_incidents_age_and_raise_each_other(store, monkeypatch):
    monkeypatch.setattr(ranking, "_RENEWED", 0)
    monkeypatch.setattr(ranking, "clocks_of", lambda *_: dict(clocks))
    draw, known, clocks, raised = random.Random(0), Known(), {"a": DAY}, 0
    for _ in range(200):
        host, other = (f"10.0.0.{n}" for n in draw.sample(range(1, 9), 2))
        lateral = {"hosts": [host, other], "dst": other, "direction": "internal"}
        facts = draw.choice([{"dst": "192.0.2.1"}, lateral | {"activity": "lateral_movement"}])
        facts |= {"priority": draw.choice(["low", "medium", "high"]), "basis": "finding"}
        facts |= {"first_seen": clocks["a"], "last_seen": clocks["a"] + 60}
        store.write([incident(draw.randrange(20), host, **facts)], {})
        clocks["a"] += draw.choice([0, 60, 3600, 3600, 200_000, -100_000])
        anew = rank_hosts(briefs(store, "true"), clocks)
        with ranking.standings(store, known) as ranked:
            assert ranking.hosts_at(store, known, list(islice(ranked, 2))) == anew[:2]
            assert ranked.by_priority() == Counter(host.priority for host in anew)
        raised += any("compromised" in host.summary for host in anew)
    assert raised


def test_only_changed_incidents_are_placed_again(store, monkeypatch):
    known, placed, place = Known(), [], ranking.place
    store.write([incident(n, f"10.0.{n // 200}.{n % 200}") for n in range(400)], {})
    ranking.ranked_hosts(store, known)
    monkeypatch.setattr(ranking, "place", lambda *given: placed.append(1) or place(*given))
    store.write([incident(400, "10.0.9.9")], {})
    assert (len(ranking.ranked_hosts(store, known)), len(placed)) == (401, 1 + ranking._RENEWED)


def test_a_flooding_sensor_pushes_out_only_its_own_rows(store, monkeypatch):
    monkeypatch.setattr("flowgauge.service.store.retention._MOST_INCIDENTS", 6)
    quiet = [incident(n, sensor="quiet", run="q") for n in range(2)]
    store.write([*quiet, *map(incident, range(20))], {})
    kept = sorted(key for (key,) in store.rows("SELECT id FROM incidents"))
    assert kept == ["a-16", "a-17", "a-18", "a-19", "q-0", "q-1"]
