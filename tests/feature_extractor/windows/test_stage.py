import numpy as np
import pytest

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import FIRST_WINDOW, ROW, SRC_PACKETS
from flowgauge.feature_extractor.base.services import TCP
from flowgauge.feature_extractor.reading import Reading
from flowgauge.feature_extractor.windows.minute import MOST_IN_A_MINUTE
from flowgauge.feature_extractor.windows.openings import Opening
from flowgauge.feature_extractor.windows.stage import WindowStage
from flowgauge.service.state.codec import pack, unpack
from tests.traffic import Conversation, datagram, pcap, syn


def openings(count, seconds, seed=0):
    random, made = np.random.default_rng(seed), Opening.zeros(count)
    made["time_ns"] = np.sort(random.integers(0, seconds * 10, count)) * 10**8
    for end in ("src", "dst"):
        made[end]["low"], made[end]["port"] = random.integers(1, 6, (2, count))
    made["protocol"], made["outcome"] = TCP, random.integers(0, 8, count)
    return made


def as_logged(made, seed=1):
    delays = np.random.default_rng(seed).choice([0, 0, 10, 60, 900], len(made))
    return made[np.argsort(made["time_ns"] + delays * 10**9, kind="stable")]


@pytest.mark.parametrize("seconds", [100, 5000])
def test_a_late_row_gets_what_the_sorted_rows_so_far_would_give_it(seconds):
    logged = as_logged(openings(900, seconds))
    stage = WindowStage()
    values = stage.answer(logged)
    for row in range(0, len(logged), 41):
        order = np.argsort(logged["time_ns"][: row + 1], kind="stable")
        assert (WindowStage().answer(logged[order])[order == row] == values[row]).all()
    assert stage.late == (logged["time_ns"] < np.maximum.accumulate(logged["time_ns"])).sum() > 100


@pytest.mark.parametrize(("arrange", "history_rows"), [(as_logged, 1000), (np.copy, 0)])
def test_neither_batches_nor_restarts_change_the_answers(arrange, history_rows):
    made = arrange(openings(1500, 900))
    stage, answers = WindowStage(history_rows), []
    for batch in np.split(made, [1, 2, 300, 301, 1000]):
        answers.append(stage.answer(batch))
        stage = WindowStage.restored(unpack(pack(stage.state())))
    assert (np.concatenate(answers) == WindowStage(history_rows).answer(made)).all()


def test_the_history_is_cut_back_and_the_minute_stays_whole():
    made = openings(300_000, 3000)
    stage = WindowStage(1000)
    values = stage.answer(made)
    assert len(stage.state()["history"]) < 50_000
    assert (values[260_000:] == WindowStage().answer(made[250_000:])[10_000:]).all()


def test_bare_records_get_the_windows_of_their_packets(write):
    packets = [
        *Conversation().whole(),
        *((1 + n, syn(dport=n)) for n in range(9)),
        (12, datagram()),
    ]
    records = Records.concat(list(Reading([write(pcap(packets))])))
    bare = records[np.argsort(records.keys["id"])]
    expected = bare.features.copy()
    bare.features[FIRST_WINDOW:SRC_PACKETS] = np.nan
    WindowStage().fill(bare)
    assert bare.features[ROW["src_port_fanout"]].max() > 9
    np.testing.assert_array_equal(bare.features, expected)


def test_the_minute_counts_exactly_while_its_table_grows():
    made, random = openings(60_000, 150), np.random.default_rng(2)
    made["src"]["low"] = random.integers(1, 20_000, len(made))
    values = WindowStage().answer(made)[:, ROW["src_conn_count"] - FIRST_WINDOW :]
    for row in range(0, len(made), 997):
        past, new = made[: row + 1], made[row]
        minute = past[past["time_ns"] >= new["time_ns"] - 60 * 10**9]
        own, target = (minute[minute[end]["low"] == new[end]["low"]] for end in ("src", "dst"))
        expected = len(own), len(set(own["dst"]["low"])), len(set(target["src"]["low"]))
        assert tuple(values[row, [0, 1, 5]]) == expected


def test_a_full_minute_drops_its_oldest_and_counts_them():
    made = openings(MOST_IN_A_MINUTE + 5000, 50)
    for end in ("src", "dst"):  # each connection has hosts of its own, and so takes the most room
        made[end]["low"] = np.arange(len(made))
    made["dst"]["low"][[0, 10_000, -1]] = -1
    stage = WindowStage()
    counts = stage.answer(made)[:, ROW["dst_conn_count"] - FIRST_WINDOW]
    assert counts[[0, 10_000, -1]].tolist() == [1, 2, 2]
    assert (counts.sum(), stage.crowded_out) == (len(made) + 2, 5000)


def test_a_row_dated_a_year_ahead_makes_no_other_late():
    made, stage = openings(900, 500), WindowStage()
    made["time_ns"][100] += 365 * 86400 * 10**9
    values, others = stage.answer(made), np.arange(900) != 100
    assert stage.late == 0
    assert (values[others] == WindowStage().answer(made[others])).all()
