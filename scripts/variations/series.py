"""Makes a series of calls out of a few connections, and changes them in place."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from flowgauge.feature_extractor.base import schema, services
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DST_BYTES, DURATION, FLAG, SRC_BYTES
from flowgauge.feature_extractor.base.services import ICMP, SERVICES, TCP, TCP_SERVICES

Random = np.random.Generator

SECONDS = 90  # of a series, so that it fills the minute's window
POLLING_RATES = (0.1, 20)  # connections a second
LOGIN_PORTS = (21, 22, 23)
UNLISTED_PORTS = (445, 8443)  # they stand for KDD's services `private` and `other`
ENDINGS = (services.SF, services.RSTO, services.RSTR)
_CONTENT = slice(schema.FIRST_CONTENT, schema.FIRST_WINDOW)
_BYTES = [SRC_BYTES, DST_BYTES]


def is_dialogue(records: Records) -> Array:
    """TCP with data both ways, closed in the usual way."""
    is_closed = (records.keys["ip_protocol"] == TCP) & (records.features[FLAG] == services.SF)
    return np.asarray(is_closed & (records.features[_BYTES] > 0).all(axis=0))


def one_of(scenes: Sequence[Records], random: Random) -> Records:
    """A few connections to one port of one scene."""
    scene = scenes[int(random.integers(len(scenes)))]
    port = random.choice(np.unique(scene.keys["dst_port"]))
    return sample(scene[scene.keys["dst_port"] == port], 10, random)


def sample(records: Records, most: int, random: Random) -> Records:
    return records[np.sort(random.permutation(len(records))[:most])]


def between(least: float, most: float, random: Random) -> float:
    """As likely in each order of magnitude."""
    return float(np.exp(random.uniform(np.log(least), np.log(most))))


def client_ports(count: int, random: Random) -> Array:
    return random.integers(32768, 61000, count)


def repeated(some: Records, rate: float, random: Random, seconds: float = SECONDS) -> Records:
    """Copies between one pair of hosts, at so many a second: steadily, or at random."""
    count = 2 + int(rate * seconds)
    calls = some[random.integers(len(some), size=count)]
    for end in ("src_high", "src_low", "dst_high", "dst_low"):
        calls.keys[end] = some.keys[end][0]
    is_steady = random.random() < 0.5
    times = np.arange(count) / rate if is_steady else np.sort(random.uniform(0, seconds, count))
    calls.keys["ts"], calls.keys["src_port"] = times, client_ports(count, random)
    return calls


def perhaps_busy(calls: Records, some: Records, random: Random) -> Records:
    """Half the time, among the client's other work, which has no label."""
    if random.random() < 0.5:
        return calls
    work = repeated(some, between(0.2, 3, random), random).relabelled(0, [""])
    work.keys["dst_low"] += random.integers(8, size=len(work))
    return Records.concat([calls, work])


def pings(some: Records, rate: float, answered_share: float, random: Random) -> Records:
    """A record for each echo."""
    calls = repeated(some, rate, random)
    is_answered = random.random(len(calls)) < answered_share
    empty(calls, 1, is_answered)
    calls.keys["ip_protocol"], calls.keys["src_port"], calls.keys["dst_port"] = ICMP, 8, 0
    features = calls.features
    features[schema.PROTOCOL] = schema.VOCABULARY["protocol_type"].index("icmp")
    features[schema.SERVICE] = SERVICES.index("eco_i")
    features[DURATION], features[FLAG] = 0, services.SF
    features[SRC_BYTES] = random.integers(8, 65)
    features[DST_BYTES] = features[SRC_BYTES] * is_answered
    return calls


def aim(calls: Records, ports: int | Array) -> None:
    """At other TCP ports, where the content features would find nothing."""
    calls.keys["dst_port"] = ports
    calls.features[schema.SERVICE] = [
        SERVICES.index(TCP_SERVICES.get(port, "private" if port < 1024 else "other"))
        for port in calls.keys["dst_port"].tolist()
    ]
    calls.features[_CONTENT] *= 0  # what is missing stays so


def empty(calls: Records, sent: ArrayLike, received: ArrayLike) -> None:
    """So many packets, and no data."""
    calls.features[_BYTES] = 0
    calls.features[_CONTENT] *= 0
    calls.features[schema.SRC_PACKETS], calls.features[schema.DST_PACKETS] = sent, received


def fail(calls: Records, chosen: Array, random: Random) -> None:
    """The chosen are refused, or get no answer."""
    is_refused = random.random(chosen.sum()) < random.beta(0.3, 0.3)
    features, tries = calls.features, random.integers(1, 4)
    features[FLAG, chosen] = np.where(is_refused, services.REJ, services.S0)
    features[schema.SRC_PACKETS, chosen] = tries
    features[schema.DST_PACKETS, chosen] = tries * is_refused
    features[_CONTENT, chosen] *= 0
    for row in (*_BYTES, DURATION):
        features[row, chosen] = 0
