import threading
import time

import numpy as np
import pytest

from flowgauge.feature_extractor.base.records import OPEN, Records
from flowgauge.feature_extractor.base.schema import DST_BYTES, DURATION, SRC_BYTES
from flowgauge.service.detector import summaries
from flowgauge.service.state.codec import pack, unpack_as
from flowgauge.service.store import channels
from flowgauge.service.store.channel_models import ChannelQuery
from flowgauge.service.store.channels import channel_called, exported, search
from flowgauge.service.store.past_matches import past_matches
from flowgauge.service.store.store import NotFoundError
from tests.storing import DAY, summarised, traffic

OFFICE = traffic(
    (10, "10.0.0.1", "192.0.2.1", 443),
    (20, "10.0.0.1", "192.0.2.1", 443),
    (7300, "10.0.0.1", "192.0.2.1", 443),
    (7400, "10.0.0.2", "192.0.2.2", 443),
    (7500, "198.51.100.1", "10.0.0.3", 22),
    names=["cdn.example.net"] * 3 + ["notexample.net", None],
    queries=[(5, "10.0.0.4", "example.net"), (6, "10.0.0.4", "example.net")],
)


def sources(store, text, **query):
    return sorted(c.src for c in search(store, ChannelQuery(search=text, **query)).items)


def test_channels_are_found_by_address_network_name_and_port(store):
    store.write([unpack_as(type(d), pack(d)) for d in summarised(OFFICE)], {})
    assert sources(store, "192.0.2.1") == ["10.0.0.1"]
    assert sources(store, "192.0.2.0/24 443") == ["10.0.0.1", "10.0.0.2"]
    assert sources(store, "EXAMPLE.net") == ["10.0.0.1", "10.0.0.4"]
    assert sources(store, "example") == ["10.0.0.1", "10.0.0.2", "10.0.0.4"]
    assert sources(store, "10.0.0.3") == sources(store, "22") == ["198.51.100.1"]
    assert sources(store, "22", sensor="other") == sources(store, "%") == []
    assert len(sources(store, "")) == 4


def test_figures_are_for_the_period_and_by_the_hour(store):
    store.write(summarised(OFFICE, rows=1), {})
    (whole,) = search(store, ChannelQuery(search="192.0.2.1")).items
    (late,) = search(store, ChannelQuery(search="192.0.2.1", since=DAY + 3600)).items
    assert (whole.connections, whole.dst_bytes, whole.first_seen) == (3, 3000, DAY + 10)
    assert (late.connections, late.first_seen, late.last_seen) == (1, DAY + 7300, DAY + 7301)
    hours = channel_called(store, whole.id).hours
    assert [(hour.hour, hour.connections) for hour in hours] == [(DAY, 2), (DAY + 7200, 1)]
    assert search(store, ChannelQuery(search="10.0.0.4")).items[0].queries == 2
    with pytest.raises(NotFoundError):
        channel_called(store, whole.id[4:])


def test_a_long_session_is_found_in_the_hours_that_it_lasts(store):
    records = traffic((10, "10.0.0.1", "192.0.2.1", 22))
    records.features[DURATION] = 20_000
    store.write(summarised(records), {})
    for order in ("latest", "earliest", "largest"):
        assert sources(store, "22", since=DAY + 20_000, order=order) == ["10.0.0.1"]
        assert sources(store, "22", since=DAY + 20_011, order=order) == []


def test_an_open_connection_shows_at_once_and_counts_once(store):
    records = traffic(*[(10, "10.0.0.1", "192.0.2.1", 443)] * 2)
    records.keys["stage"][0] = OPEN
    for batch, count in ((records[:1], 0), (records[1:], 1)):
        store.write(summarised(batch), {})
        (channel,) = search(store, ChannelQuery()).items
        assert (channel.connections, channel.src_bytes) == (count, 100 * count)


def test_a_flood_is_capped_and_counted_however_it_is_batched(store, monkeypatch):
    monkeypatch.setitem(summaries.CAPS, "unanswered from outside", 10)
    flood = [(n, f"198.51.100.{n % 50}", "10.0.0.1", 80) for n in range(100)]
    records = traffic(*flood, (101, "10.0.0.2", "192.0.2.1", 6667), answered=False)
    kept = []
    for rows in (1000, 7):
        store.write(summarised(records, f"by{rows}", f"r{rows}", rows), {})
        found = search(store, ChannelQuery(sensor=f"by{rows}", order="earliest"))
        kept.append([(c.src, c.connections) for c in found.items])
        assert found.omitted == 80
    assert kept[0] == kept[1] == [(f"198.51.100.{n}", 2) for n in range(10)] + [("10.0.0.2", 1)]


def test_records_without_addresses_have_no_summary():
    assert summarised(Records.blank(3)) == []


def test_a_wide_search_keeps_to_a_period_that_it_names_and_its_export_is_whole(store, monkeypatch):
    monkeypatch.setattr(channels, "MOST_EXAMINED", 3)
    for part in (OFFICE[:2], OFFICE[2:]):
        store.write(summarised(part), {})
        store.archive.flush()
    assert search(store, ChannelQuery(search="10.0.0.0/8 22")).complete
    latest = search(store, wide := ChannelQuery(search="10.0.0.0/8"))
    assert (latest.complete, latest.coverage.too_wide) == (False, True)
    assert (latest.coverage.since, latest.coverage.until) == (DAY + 21, DAY + 7501)
    earliest = search(store, ChannelQuery(search="10.0.0.0/8", order="earliest")).coverage
    assert (earliest.since, earliest.until) == (DAY + 5, DAY + 7300)
    assert sum(map(len, exported(store, wide))) == 4


def test_the_oldest_hours_go_when_the_size_limit_is_reached(store):
    rows = [(1.7 * n, f"10.0.{n // 250}.{n % 250}", "192.0.2.1", 443) for n in range(36_000)]
    records = traffic(*rows)
    sizes = np.random.default_rng(0).random((3, len(rows))) * [[60], [2**60], [2**60]]
    records.features[[DURATION, SRC_BYTES, DST_BYTES]] = sizes
    store.write(summarised(records), {})
    store.archive.flush()
    store.archive.tidy(threading.Event(), print)
    size = sum(path.stat().st_size for path in store.archive.folder.path.glob("*/*"))
    found = search(store, ChannelQuery(order="earliest"))
    assert (900_000 < size <= 2**20, found.complete) == (True, False)
    assert found.items[0].first_seen == pytest.approx(DAY + rows[-found.total][0], abs=1e-5)


def test_summaries_go_when_they_have_been_kept_long_enough(store):
    store.write(summarised(OFFICE[:2], now=time.time() - 15 * 86400) + summarised(OFFICE[2:]), {})
    store.archive.tidy(threading.Event(), print)
    found = search(store, ChannelQuery(search="192.0.2.1"))
    assert [(c.connections, c.first_seen) for c in found.items] == [(1, DAY + 7300)]
    assert found.complete


def test_indicators_are_checked_against_the_past(store):
    knock = traffic((9, "198.51.100.9", "10.0.0.5", 23), answered=False)
    store.write(summarised(OFFICE) + summarised(knock), {})
    networks, domains = {"192.0.2.2": "a.txt", "198.51.100.0/24": "a.txt"}, {"example.net": "b.txt"}
    matches = past_matches(store, "s", networks, domains)
    assert sorted((m.dst if m.is_inbound else m.src, m.is_inbound) for m in matches) == [
        ("10.0.0.1", False),
        ("10.0.0.2", False),
        ("10.0.0.3", True),
        ("10.0.0.4", False),
    ]
    assert "10.0.0.4 looked up example.net 2 times from 2023-11-15 00:00 UTC" in str(matches)
