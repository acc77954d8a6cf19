"""Records today's format version: `python -m tests.stored.record [FOLDER]`.

It writes a model, its scores, a state folder and Kafka's topics, by default into a new folder
beside this file. The model is version 1's small one, after more labels.

The traffic is synthetic. Each service is left by `kill -9`, with three sensors: `replay`, tuned
and taught; `live`; and `packets`, in mid-run, with half of its one connection in the snapshot and
the rest, and a threshold change, only in the log.
"""

import contextlib
import lzma
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import msgpack
import numpy as np

from flowgauge.cli.demo import CAPTURE, LABELS
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.ingest.client import Client
from flowgauge.service.log.kafka.topics import TOPICS
from flowgauge.service.state.codec import FORMAT_VERSION, pack
from flowgauge.service.state.messages.traffic import Batch, Begin, End, Live, Packets
from tests.broker import Broker, Topics
from tests.serving import Process, eventually, run
from tests.traffic import Conversation, frames

HERE = Path(__file__).parent
RECORDS = 220


def record_model(folder):
    old, model = HERE / "1", folder / "adapted.model"
    score = ["score", old / "scores.csv", "--model"]
    run(*score, old / model.name, "--label-budget", 1, "--save-model", model)
    run(*score, model, "--label-budget", 0, "--scores", folder / "scores.csv")
    return model


def use(api):
    eventually(api.is_ready)
    client, halves = Client(api.url), frames(Conversation().whole())
    records = Records.concat(list(Reading([CAPTURE], open_labels(LABELS)))).finished()
    records = records[np.arange(RECORDS) * (len(records) // RECORDS)]
    for message in (
        Begin(sensor="replay", id="a1"),
        Batch(sensor="replay", run="a1", sequence=0, records=records),
        End(sensor="replay", run="a1", sequence=1),
        Live(sensor="live", run="a2", sequence=0, records=records[::10]),
        Begin(sensor="packets", id="a", packets=True),
        Packets(sensor="packets", run="a", sequence=0, frames=halves[:4]),
    ):
        client.send(pack(message))
    api.command("review", "verdict", api.get("/incidents")["items"][0]["id"], "attack")
    for words in (
        "threshold set 0.6 --reason first",
        "threshold set 0.7",
        "suppress add --network 203.0.113.6",
        "model promote 2",
        "model shadow 1",
    ):
        api.command(*words.split(), "--sensor", "replay")
    api.process.terminate()  # takes a snapshot
    api.process.wait()
    api.start()
    eventually(api.is_ready)
    client.send(pack(Packets(sensor="packets", run="a", sequence=1, frames=halves[4:])))
    eventually(lambda: api.metric("packets_total", "packets") == len(halves))
    api.command("threshold", "set", 0, "--sensor", "packets")


def record_state(scratch, target):
    with Process(scratch / "state") as api:
        use(api)
    with tarfile.open(target, "x:xz") as archive:
        archive.add(api.state, ".")


def record_topics(scratch, target):
    with contextlib.ExitStack() as stack:
        stack.callback((broker := Broker(scratch)).stop)
        topics = Topics(broker, scratch)
        with topics.worker("worker") as api:
            use(api)
        read = {topic: topics.read(topic) for topic in TOPICS}
    assert not any(r.headers for records in read.values() for r in records), "parts need offsets"
    content = {topic: [(r.partition, r.key, r.value) for r in read[topic]] for topic in TOPICS}
    with lzma.open(target, "xb") as file:
        msgpack.pack(content, file)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch, folder = Path(name), Path(name, "recorded")
        target = Path(sys.argv[1]) if sys.argv[1:] else HERE / str(FORMAT_VERSION)
        assert not target.exists(), f"{target} has been recorded already"
        folder.mkdir()
        os.environ["FLOWGAUGE_MODEL"] = str(record_model(folder))
        record_state(scratch, folder / "state.tar.xz")
        record_topics(scratch, folder / "topics.msgpack.xz")
        shutil.copytree(folder, target)
