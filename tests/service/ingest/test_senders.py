import contextlib
import json
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import DNS_QUERIES, Records
from flowgauge.feature_extractor.capture.frames import Frame, Frames
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.files.models import load_model
from flowgauge.service.ingest import pieces, replay
from flowgauge.service.ingest.client import Client
from flowgauge.service.ingest.destination import OwnDestination
from flowgauge.service.ingest.replay import _gathered
from flowgauge.service.ingest.retries import Retries
from flowgauge.service.ingest.send_buffer import SendBuffer
from flowgauge.service.log.interface import LogError
from flowgauge.service.sensor.intake import Intake
from flowgauge.service.state.codec import pack
from flowgauge.service.state.messages.base import LARGEST_MESSAGE, Wake
from flowgauge.service.state.messages.message import read_message
from flowgauge.service.state.messages.traffic import Batch, Begin, End, Live
from tests.sensing import Bench
from tests.serving import DEMO, eventually, serving
from tests.traffic import datagram, pcap, syn


def test_a_replay_outlasts_a_full_disk(tmp_path, monkeypatch):
    with serving(tmp_path) as api:
        refusals, append = [], api.service.log.append

        def full_at_first(*message):
            if len(refusals) < 2:
                refusals.append(message)
                raise LogError("the disk is full")
            append(*message)

        monkeypatch.setattr(api.service.log, "append", full_at_first)
        result = api.command("replay", DEMO[0], "--home", "10.0.0.0/16")
    assert (result["connections"], result["lost"]) == (6632, 0)
    assert refusals[0][0].home == ["10.0.0.0/16"]


def test_sigterm_ends_a_piped_replay_with_its_open_connections(tmp_path):
    with serving(tmp_path) as api:
        command = [sys.executable, "-m", "flowgauge", "replay", "-", "--json", "--url", api.url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sender:
            try:
                sender.stdin.write(pcap([(0, syn()), (600, datagram()), (600.5, datagram())]))
                sender.stdin.flush()
                eventually(lambda: api.metric("connections_total", "replay"))
            finally:
                sender.terminate()
            output = sender.stdout.read()
    assert sender.returncode == 0
    result = json.loads(output)
    assert (result["packets"], result["connections"], result["lost"]) == (3, 2, 0)


def test_a_sender_keeps_no_message_that_it_has_delivered(tmp_path):
    packed = pack(Live(sensor="s", run="a", sequence=1))
    with serving(tmp_path) as api, contextlib.closing(Client(api.url)) as client:
        references = sys.getrefcount(packed)
        client.send(packed)
        assert sys.getrefcount(packed) == references


def test_retries_have_an_end():
    def fail():
        raise LogError("the disk is full")

    with pytest.raises(InputError, match="gave up: the disk is full"):
        Retries(0, 0.1).retry(fail)


def test_a_full_buffer_drops_the_oldest_and_counts_them():
    is_back, received = threading.Event(), []

    def append(message):
        received.append(message.sequence)
        is_back.wait()

    messages = [Live(sensor="s", run="a", sequence=n, records=Records.blank(7)) for n in range(9)]
    with SendBuffer(OwnDestination(append, Retries()), 3.5 * len(pack(messages[0]))) as buffer:
        buffer.put(messages[0])
        eventually(lambda: received)
        for message in messages[1:]:
            buffer.put(message)
        is_back.set()
    assert (received, buffer.lost_records) == ([0, 6, 7, 8], 5 * 7)


def test_a_replay_with_a_silent_input_shows_that_it_is_alive(write, monkeypatch):
    class Slow(Reading):
        def __iter__(self):
            yield from super().__iter__()
            eventually(lambda: any(isinstance(m, Batch) and not len(m.records) for m in sent), 9)

    monkeypatch.setattr(replay, "_HEARTBEAT_SECONDS", 0.02)
    sent = []
    replay.Replay(sent.append, Begin(sensor="s")).send_records(Slow([write(pcap([syn()]))]))
    time.sleep(0.05)
    assert [message.sequence for message in sent[1:]] == list(range(len(sent) - 1))
    assert isinstance(sent[-1], End)


@pytest.mark.parametrize(("is_noise", "sizes"), [(False, [25_000]), (True, [12_000, 12_000, 1000])])
def test_a_batch_is_cut_only_if_it_compresses_badly(is_noise, sizes, write):
    records, sent = Records.blank(25_000), []
    records.features[:] = np.random.default_rng(0).random(records.features.shape) * is_noise
    run = replay.Replay(sent.append, Begin(sensor="s"))
    run.send_records(Reading([write(pcap([syn()]))]), [records])
    assert [len(read_message(pack(message)).records) for message in sent[1:-1]] == sizes
    assert max(len(pack(message)) for message in sent) <= LARGEST_MESSAGE
    assert [message.sequence for message in sent[1:]] == list(range(len(sizes) + 1))


def test_no_piece_unpacks_to_more_than_a_sensor_allows():
    records = Records.blank(50_000).with_text("name", pa.repeat("a" * 250, 50_000))
    cut = pieces.large_pieces(records, 50_000)
    messages = [pack(Batch(sensor="s", run="a", sequence=0, records=piece)) for piece in cut]
    assert [len(read_message(message).records) for message in messages] == [25_000, 25_000]


def test_a_run_whose_sender_is_silent_says_so_until_it_returns():
    bench = Bench(load_model())
    bench.apply(Begin, id="a")
    bench.restart()
    deadline = bench.shard.sensors["s"].deadline
    assert deadline < bench.now + 60
    bench.now = deadline
    bench.apply(Wake)
    assert (bench.documents["run"]["a"].state, bench.status.active) == ("stalled", False)
    bench.apply(Batch, run="a", sequence=0, records=Records.blank(0))
    assert bench.documents["run"]["a"].state == "running"


def test_a_stop_in_the_middle_of_a_send_is_no_loss():
    intake = Intake()
    intake.take(End(sensor="s", run="a", sequence=1, interrupted=True))
    assert intake.lost == 0


@pytest.mark.parametrize("count", [0, 1, 5])
def test_pieces_share_out_any_number_of_queries(count, monkeypatch):
    monkeypatch.setattr(pieces, "_TEXT_BYTES_A_MESSAGE", 1000)
    columns = {name: [None] * 200 for name in DNS_QUERIES.names}
    columns |= {"row": np.arange(200) * (count + 1) // 200, "name": list(map(str, range(200)))}
    records = replace(Records.blank(count), dns=pa.table(columns, DNS_QUERIES))
    cut = list(pieces.pieces(records))
    assert max(piece.dns.nbytes for piece in cut if piece.dns is not None) <= 1000
    assert len(Records.concat(cut)) == count
    assert Records.concat(cut).dns.equals(records.dns)


def test_two_large_lots_of_packets_never_share_a_message():
    def lot(size):
        index = Frame.zeros(1)
        index["captured"] = size
        return Frames(np.zeros(size, np.uint8), index), None

    messages = _gathered([lot(4_100_000), lot(4_400_000), lot(100)])
    assert [len(frames.data) for frames, _ in messages] == [4_100_000, 4_400_000, 100]
