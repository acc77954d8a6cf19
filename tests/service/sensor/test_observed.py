import numpy as np

from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import ROW
from flowgauge.service.sensor import observed
from flowgauge.service.sensor.intake import Intake
from flowgauge.service.state.codec import pack, unpack_as
from flowgauge.service.state.messages.traffic import Observed


def file(start, ids=(2, 0, 1)):
    """As `extract` writes one: numbered from 0, but in order of completion."""
    records = Records.blank(len(ids))
    records.keys["id"] = ids
    records.keys["ts"] = records.keys["completed"] = start + np.array(ids)
    return Observed(sensor="s", records=records)


def ids(intake, message):
    return intake.complete(message, 0).keys["id"].tolist()


def test_a_second_file_gets_ids_of_its_own_and_a_resent_one_is_left_out():
    intake = Intake()
    assert ids(intake, file(100)) == [2, 0, 1]
    intake = unpack_as(Intake, pack(intake))
    assert len({*ids(intake, file(200)), 0, 1, 2}) == 6
    assert ids(intake, file(100)) == ids(intake, file(200)) == []
    assert intake.counts.skipped_rows == {"sent before": 6}


def test_records_without_a_time_all_count():
    intake = Intake()
    assert len({*ids(intake, file(np.nan)), *ids(intake, file(np.nan))}) == 6


def test_an_id_is_not_given_twice_after_it_is_forgotten(monkeypatch):
    monkeypatch.setattr(observed, "_BLOCK_VALUES", 1)
    intake = Intake()
    given = [ids(intake, file(100, [number]))[0] for number in range(30)]
    assert len(intake.observations.ids.blocks) == observed._BLOCKS
    assert ids(intake, file(200, [3]))[0] not in given


def test_version_1_had_used_the_ids_that_it_counted():
    intake = Intake.model_validate({"numbered": 3}, context=1)
    assert not {*ids(intake, file(100))} & {0, 1, 2}


def test_bare_records_get_windows_and_others_keep_their_own():
    message = file(100, ids=(0, 1, 2))
    keys, counts = message.records.keys, message.records.features[ROW["dst_conn_count"]]
    keys["src_high"] = keys["dst_high"] = 0
    keys["ip_protocol"], counts[1] = 6, 77
    scored = Intake().complete(message, 0)
    assert scored.features[ROW["dst_conn_count"]].tolist() == [1, 77, 2]
