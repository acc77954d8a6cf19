import numpy as np
import pyarrow as pa

from flowgauge.feature_extractor.names.cleaning import clean_names, host_names
from flowgauge.feature_extractor.names.recent import MOST_SIGHTINGS, SWEEP_EVERY, Recent, sightings
from flowgauge.service.state.codec import pack, unpack
from tests.logs import SERVER, conn, dns, json_lines, read_whole
from tests.traffic import pick


def test_names_become_short_printable_and_lower_case():
    names = pa.array(["WWW.Example.", "a\x1b[2J\u202eb", "x" * 300, ".", None])
    assert clean_names(names).to_pylist() == ["www.example", "a?[2j???b", "x" * 253, None, None]


def test_a_host_has_no_port_and_is_no_address():
    hosts = [
        "A.example.:80",
        "a.example/path?q",
        "cafe:80",
        "10.0.0.1:80",
        "[::1]:80",
        "fe80::1",
        None,
    ]
    assert host_names(pa.array(hosts)).to_pylist() == ["a.example"] * 2 + ["cafe"] + [None] * 4


def test_a_shared_address_is_named_as_its_client_asked_for_it(write):
    asked = [dns(0, "mine.example", [SERVER]), dns(1, "theirs.example", [SERVER], src="10.0.0.6")]
    asked += [dns(20, "later.example", [SERVER]), dns(0, "six.example", ["2001:db8::7"])]
    calls = [conn(-1), conn(10, duration=60), conn(11, src="10.0.0.9"), conn(30), conn(90_000)]
    calls += [conn(40, src="2001:db8::5", dst="2001:db8::7")]
    rows, _, _ = read_whole(write(json_lines(asked + calls)))
    assert pick(sorted(rows, key=lambda row: row["ts"]), "name") == [
        None, "mine.example", "theirs.example", "later.example", "six.example", None,
    ]  # fmt: skip


def tell(recent, keys, texts, ts=0.0):
    seen = sightings(0, np.asarray(keys), 0, np.full(len(keys), ts))
    recent.join(seen, pa.array(texts, pa.string()), np.zeros(len(keys)), seen[:0])


def ask(recent, keys, ts=0.0):
    questions = sightings(0, np.asarray(keys), 0, np.full(len(keys), ts))
    texts, _ = recent.join(questions[:0], pa.array([], pa.string()), np.zeros(0), questions)
    return texts.to_pylist()


def test_the_oldest_make_room_whether_entries_or_text_run_out():
    for count, width in [(MOST_SIGHTINGS + 1000, 1), (40_000, 250)]:
        recent, texts = Recent(60), [str(key).zfill(width) for key in range(count)]
        tell(recent, np.arange(count), texts)
        kept = len(recent)
        assert 30_000 < kept < count
        for table in (recent, Recent.restored(unpack(pack(recent.state())))):
            assert ask(table, np.arange(count)) == [None] * (count - kept) + texts[-kept:]


def test_repeats_take_no_room_and_what_has_expired_is_not_stored():
    recent = Recent(60)
    tell(recent, [1] * 1000 + [2], ["a"] * 1000 + ["b"])
    assert len(recent) == 2
    tell(recent, [3], ["c"], ts=61.0)
    assert set(ask(recent, [1] * 2 * SWEEP_EVERY, ts=61.0)) == {None}
    assert recent.state()["texts"]["text"].to_pylist() == ["c"]


def test_a_stray_time_or_a_feed_that_is_days_ahead_costs_no_name():
    recent = Recent(60)
    tell(recent, [1], ["a"])
    for _ in range(10):
        tell(recent, [2], ["b"], ts=3e7)
        assert set(ask(recent, [2] * 12_000, ts=3e7)) == {"b"}
        assert ask(recent, [1], ts=5.0) == ["a"]


def test_a_client_keeps_its_own_name_for_an_address_that_hundreds_share():
    recent, clients = Recent(60), np.arange(1, 301)
    seen, texts = sightings(0, 7, clients, np.zeros(300)), [f"{n}.example" for n in clients]
    questions = sightings(0, 7, np.array([1, 150, 999]), np.ones(3))
    names, _ = recent.join(seen, pa.array(texts), np.zeros(300), questions)
    assert names.to_pylist() == ["1.example", "150.example", "300.example"]
