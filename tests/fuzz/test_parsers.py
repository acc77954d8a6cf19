"""Whatever a file or message holds, it is used whole or refused in words."""

import contextlib
import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from scapy.layers.inet import GRE, ICMP, IP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop
from scapy.layers.l2 import Dot1Q
from scapy.layers.vxlan import VXLAN

from flowgauge.cli.demo import LABELS
from flowgauge.eval.metrics.policies import Policy
from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.writers import json_objects
from flowgauge.feature_extractor.labels.files import open_labels
from flowgauge.feature_extractor.reading import Reading
from flowgauge.service.context.files import ContextFiles
from flowgauge.service.detector.behaviour.behaviour import Behaviour
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.identities import Site
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import STARTER
from flowgauge.service.log.kafka.decoding import Decoded, Decoder
from flowgauge.service.sensor.sensor import Defaults
from flowgauge.service.sensor.shard import Shard
from flowgauge.service.state.budget import Budget
from flowgauge.service.state.codec import UnreadableError, pack, unpack
from flowgauge.service.state.messages.learning import Judge
from flowgauge.service.state.messages.message import Entry, read_message
from flowgauge.service.state.messages.traffic import Batch, Begin, End, Packets
from flowgauge.service.state.messages.tuning import SetThreshold, Suppress
from flowgauge.service.state.outbox import Outbox
from flowgauge.service.state.soundness import sound_records
from flowgauge.service.state.suppression import Suppression
from flowgauge.service.store.retention import Retention
from flowgauge.service.store.store import Store
from tests import mutations
from tests.feature_extractor.capture.test_captures import pcapng
from tests.feature_extractor.sources.test_tables_and_logs import HEADER, TABLE, ZEEK_LOGS
from tests.traffic import ETHERNET, Conversation, datagram, frames, ip, pcap, syn, timed

TELNET = Conversation(port=23)
PACKETS = timed(
    [
        *Conversation().whole(),
        *TELNET.script("c:S s:SA"),
        TELNET.send(1, payload=b"\xff\xfb\x01login: "),
        TELNET.send(0, payload=b"root\x08\r\n"),
        *(ETHERNET / piece for piece in fragment(ip() / ICMP() / bytes(60), 24)),
        ETHERNET / Dot1Q() / ip() / GRE() / datagram()[IP],
        ETHERNET / ip() / UDP(dport=4789) / VXLAN() / syn(),
        ETHERNET
        / IPv6(src="::1", dst="::2")
        / IPv6ExtHdrHopByHop()
        / IPv6ExtHdrFragment(m=1)
        / UDP(),
    ]
)
FLOW = {
    "pkts_toserver": 1,
    "bytes_toserver": 60,
    "start": "2023-11-14T22:13:20.0+0000",
    "end": "2023-11-14T22:13:21.0+0000",
}
ENDS = {"src_ip": "10.0.0.1", "src_port": 1, "dest_ip": "::2", "dest_port": 2, "proto": "TCP"}
RECORD = {
    "id": 1,
    "ts": 1.7e9,
    "src_ip": "10.0.0.1",
    "dst_port": 80,
    "service": "new",
    "count": 2,
    "duration": 1.5,
    "serror_rate": 0.5,
    "label": "xss",
}
INPUTS = {
    "pcap": pcap(PACKETS),
    "pcapng": pcapng(PACKETS),
    "table": f"{HEADER},label\n{TABLE}",
    "records": ",".join(RECORD) + "\n" + ",".join(map(str, RECORD.values())) + "\n",
    "json": json.dumps(RECORD) + "\n",
    "suricata": json.dumps(
        {"event_type": "flow", **ENDS, "flow": FLOW, "tcp": {"tcp_flags_ts": "02"}}
    )
    + "\n",
    **{f"zeek {form}": log for form, log in ZEEK_LOGS.items()},
}
LABEL_FILES = {
    "rules": "src_ip,port,protocol,start,end,label\n10.0.0.0/8,1-99,tcp,"
    "2023-11-14 22:00,2023-11-15,scan\n",
    "darpa": "1 11/14/2023 17:13:20 00:00:01 http 40000 80 10.0.0.1 10.0.0.2 1 phf\n" * 2,
    "cic": "Source IP,Source Port,Destination IP,Destination Port,Protocol,"
    "Timestamp,Flow Duration,Label\n"
    "10.0.0.1,40000,10.0.0.2,80,6,14/11/2023 10:13,5,DDoS\n",
    "packets": "frame;label\n1;0\n2;1\n",
}


def encoded(content):
    return content.encode() if isinstance(content, str) else content


def read_whole(path, labeller=None):
    records = sound_records(Records.concat(list(Reading([path], labeller))))
    return [json.loads(line) for line in json_objects(to_table(records)).to_pylist()]


@pytest.mark.parametrize("kind", INPUTS)
def test_inputs(kind, rounds, write):
    assert read_whole(write(INPUTS[kind]))
    mutate = mutations.of_bytes if "pcap" in kind else mutations.of_text
    for chance in rounds:
        with contextlib.suppress(InputError):
            read_whole(write(mutate(encoded(INPUTS[kind]), chance)))


@pytest.mark.parametrize("kind", LABEL_FILES)
def test_labels(kind, rounds, write):
    capture = write(INPUTS["pcap"], "capture")
    assert any(row["label"] for row in read_whole(capture, open_labels(write(LABEL_FILES[kind]))))
    for chance in rounds:
        with contextlib.suppress(InputError):
            read_whole(
                capture, open_labels(write(mutations.of_text(encoded(LABEL_FILES[kind]), chance)))
            )


CONTEXT_FILES = {
    "assets": "address,name,role,sensor\n10.0.0.53 fd00::53,ns1,resolver,\n10.0.9.0/24,,proxy,hq\n",
    "list": "#\n192.0.2.1\n198.51.100.0/24 ; x\nhxxp://bad[.]example/\n0.0.0.0 bücher.example\n",
    "intel": "#fields\tmeta.source\tindicator\tindicator_type\n"
    "feed\t2001:db8::/32\tIntel::SUBNET\nfeed\tbad.example\tIntel::DOMAIN\n",
}


@pytest.mark.parametrize("kind", CONTEXT_FILES)
def test_asset_and_indicator_files(kind, rounds, write):
    def context(content):
        path = write(content)
        files = (path, []) if kind == "assets" else (None, [path])
        known = ContextFiles().read(*files, strict=True)
        Site(known.assets_at("hq"))
        behaviour.set_context(known.context_for("hq"))
        return known.files[0].entries

    behaviour = Behaviour([])
    assert context(CONTEXT_FILES[kind]) > 1
    for chance in rounds:
        with contextlib.suppress(InputError):
            context(mutations.of_text(encoded(CONTEXT_FILES[kind]), chance))


def test_models(rounds, demo):
    members = dict(np.load(STARTER))
    for chance in rounds:
        name, file = chance.choice(list(members)), io.BytesIO()
        if name == "info":
            spoilt = np.frombuffer(mutations.of_text(members[name].tobytes(), chance), np.uint8)
        elif not isinstance(spoilt := mutations.of_structure(members[name], chance), np.ndarray):
            continue
        np.savez(file, **members | {name: spoilt})
        content = (
            mutations.of_bytes(file.getvalue(), chance)
            if chance.random() < 0.2
            else file.getvalue()
        )
        with contextlib.suppress(InputError):
            pipeline = Pipeline(
                Model.from_bytes(content),
                Settings(budget=Budget(0.2), label_delay=0, explains=True),
            )
            probabilities = pipeline.process(demo[250:300]).rows.scores["probability"]
            assert ((probabilities >= 0) & (probabilities <= 1)).all()


def applies_cleanly(shard, entries, store):
    outbox = Outbox(wants_scores=True)
    shard.apply(entries, outbox)
    shard.report(set(shard.sensors), outbox)
    store.write(outbox.documents.values(), {})
    assert all(
        json.loads(line) for _, lines in outbox.alerts + outbox.scores for line in lines.to_pylist()
    )
    return not any("internal" in refusal.reason for refusal in outbox.refusals)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "view", Retention(14, 100))


def test_binary_messages(rounds, demo, starter, store):
    where, some = {"sensor": "s", "run": "a"}, demo[250:270]
    sound = [
        Begin(sensor="s", id="a", packets=True, rules=open_labels(LABELS)),
        SetThreshold(sensor="s", threshold=0.1, policy=Policy(goal="least_cost"), expires=5),
        Suppress(sensor="s", rule=Suppression(network="10.0.0.0/8", port=1)),
        Batch(**where, sequence=0, records=some),
        Packets(**where, sequence=1, frames=frames(PACKETS), tick=1.7e9),
        Judge(**where, subject="a-1", label="xss", records=some[:3], chance=0.5),
        End(**where, sequence=2),
    ]
    for chance in rounds:
        packed, at = list(map(pack, sound)), chance.randrange(len(sound))
        spoilt = pack(mutations.of_structure(unpack(packed[at]), chance))
        packed[at] = mutations.of_bytes(packed[at], chance) if chance.random() < 0.2 else spoilt
        with contextlib.suppress(UnreadableError):
            entries = [Entry(1, read_message(message)) for message in packed]
            assert applies_cleanly(Shard(Defaults(starter, 0.5, Budget())), entries, store)


def test_json_messages(rounds, starter, store):
    shard, decoder = Shard(Defaults(starter, 0, Budget(0, 100))), Decoder(1, store)
    sound = {"records": RECORD, "labels": {"label": "xss", "source": "s", "record": RECORD}}
    for chance in rounds:
        decoded = Decoded()
        for topic, message in sound.items():
            for value in (
                json.dumps(message).encode(),
                mutations.of_text(json.dumps(message).encode(), chance),
            ):
                record = SimpleNamespace(
                    topic=topic,
                    partition=0,
                    offset=0,
                    timestamp=1e12,
                    timestamp_type=1,
                    key=b"s",
                    value=value,
                )
                decoder.decode(topic, [record], decoded)
        assert len(decoded.entries) + len(decoded.dead_letters) == 4
        assert applies_cleanly(shard, decoded.entries, store)
