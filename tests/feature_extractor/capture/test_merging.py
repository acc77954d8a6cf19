import contextlib
import os
from pathlib import Path

import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.sources import captures, merging
from flowgauge.feature_extractor.sources.captures import read_frames
from flowgauge.feature_extractor.sources.merging import merged_frames
from flowgauge.feature_extractor.text.source import Source
from tests.traffic import EPOCH, pcap


def numbered(numbers):
    """A capture whose packets are their own times."""
    return pcap([(number, number.to_bytes(4) * 100) for number in numbers])


def numbers_in(lots):
    return [int.from_bytes(lot.data[at : at + 4]) for lot in lots for at in lot.index["start"]]


@pytest.fixture
def merge(write):
    def merge(*contents):
        @contextlib.contextmanager
        def opened(path):
            with Source(path) as source:
                yield source
                merge.warnings += source.warnings

        paths = [write(content, f"part{number}") for number, content in enumerate(contents)]
        return numbers_in(merged_frames(paths, opened, lambda _: None))

    merge.warnings = []
    return merge


def test_files_are_merged_by_time_whatever_their_order(merge, monkeypatch):
    monkeypatch.setattr(captures, "_CHUNK_FRAMES", 7)
    parts = [range(100, 200, 2), range(1, 200, 2), [], range(200, 300), range(0, 100, 2)]
    assert merge(*map(numbered, parts)) == list(range(300))


def test_a_file_keeps_its_own_order_and_a_stray_time_holds_nothing_back(merge):
    assert merge(numbered([5, 6]), numbered([1, 10**6, 3, 2, 4])) == [1, 10**6, 3, 2, 4, 5, 6]


def test_no_packet_is_lost_when_more_files_overlap_than_may_be_open(merge, monkeypatch):
    monkeypatch.setattr(merging, "MAX_OPEN_FILES", 2)
    assert sorted(merge(*(numbered(range(n, 50, 5)) for n in range(5)))) == list(range(50))


def test_a_file_just_begun_is_passed_over_unless_there_is_no_other(merge):
    begun = numbered([9])[:30]
    assert merge(begun, numbered([1, 2])) == [1, 2]
    assert "part0: the file is cut off at byte 24" in merge.warnings[0]
    with pytest.raises(InputError, match=r"part1: .*no packet could be read"):
        merge(numbered([]), begun)


def test_a_pipe_gives_what_has_come_and_tells_of_a_silence():
    reading, writing = os.pipe()
    content = numbered([1, 2, 3])
    os.write(writing, content[:-10])
    with Source(Path(f"/dev/fd/{reading}")) as source:
        lots = read_frames(source, quiet_seconds=0.01)
        assert numbers_in([next(lots)]) == [1, 2]
        assert next(lots).then_quiet
        os.write(writing, content[-10:])
        os.close(writing)
        assert [lot.index["time"].tolist() for lot in lots] == [[(EPOCH + 3) * 10**9]]
    os.close(reading)
