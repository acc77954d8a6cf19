"""Attacks that are close to something in `harmless`."""

import numpy as np

from flowgauge.feature_extractor.base import services
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import (
    DST_BYTES,
    DST_PACKETS,
    DURATION,
    FLAG,
    SRC_BYTES,
    SRC_PACKETS,
)
from flowgauge.feature_extractor.base.services import TCP_SERVICES
from scripts.public_data import GUESSING, SCAN, SWEEP
from scripts.variations.series import (
    ENDINGS,
    LOGIN_PORTS,
    POLLING_RATES,
    UNLISTED_PORTS,
    Random,
    aim,
    between,
    empty,
    fail,
    perhaps_busy,
    pings,
    repeated,
)

_FIRST_TRIES = 4


def guessing(some: Records, random: Random) -> Records:
    """What is polling at any other port is guessing at a login's, whichever tool does it."""
    calls = repeated(some, between(0.2, POLLING_RATES[1], random), random)
    aim(calls, random.choice(LOGIN_PORTS))
    calls.features[FLAG] = random.choice(ENDINGS)
    if random.random() < 0.3:  # the server has had enough, and hangs up on the client's greeting
        empty(calls, random.integers(3, 6), random.integers(2, 5))
        calls.features[SRC_BYTES], calls.features[DURATION] = random.integers(15, 50), 0
    return _labelled(calls, GUESSING)


def elsewhere(guesses: Records, random: Random) -> Records:
    """Real guessing, at SSH on another port."""
    guesses = repeated(guesses, between(0.15, 3, random), random)
    guesses.features[DURATION] *= between(0.1, 1, random)  # servers differ in how long they stall
    guesses.features[[SRC_BYTES, DST_BYTES]] *= random.uniform(0.8, 1.5, (2, 1))
    guesses.features[[SRC_PACKETS, DST_PACKETS]] *= random.uniform(0.6, 1.1)
    aim(guesses, random.choice(UNLISTED_PORTS))
    return _labelled(guesses, GUESSING)


def scanning(some: Records, random: Random) -> Records:
    """A small scan: many ports of one host, or one port of many."""
    probes = repeated(some, between(0.3, 30, random), random, random.uniform(20, 60))
    is_across_hosts = random.random() < 0.3
    ports = random.choice([*TCP_SERVICES, *UNLISTED_PORTS * 20], len(probes))
    aim(probes, ports[0] if is_across_hosts else ports)
    probes.keys["dst_low"] += np.arange(len(probes)) * is_across_hosts
    empty(probes, random.integers(3, 6), random.integers(1, 4))
    has_banner = random.random(len(probes)) < 0.4
    probes.features[DST_BYTES] = has_banner * random.integers(10, 100, len(probes))
    probes.features[FLAG] = np.where(has_banner, services.RSTO, random.choice(ENDINGS[:2]))
    probes.features[DURATION] = between(0.01, 10, random)
    fail(
        probes,
        random.random(len(probes)) < random.uniform(0.6 if is_across_hosts else 0.1, 1),
        random,
    )
    return perhaps_busy(_labelled(probes, SCAN), some, random)


def probing(some: Records, random: Random) -> Records:
    """The Internet's background: strangers who each try a closed port of one host."""
    probes = repeated(some, between(0.05, 1, random), random, seconds=300)
    probes.keys["src_low"] += np.arange(len(probes))
    is_known = random.random(len(probes)) < 0.2
    known = random.choice([*LOGIN_PORTS, *UNLISTED_PORTS], len(probes))
    aim(probes, np.where(is_known, known, random.integers(1024, 65536, len(probes))))
    fail(probes, np.ones(len(probes), bool), random)
    return _labelled(probes, SCAN)


def sweeping(some: Records, random: Random) -> Records:
    """Pings to a range in which most addresses are unused."""
    calls = pings(some, between(0.3, 50, random), random.uniform(0, 0.4), random)
    calls.keys["dst_low"] += np.arange(len(calls))
    return _labelled(calls, SWEEP)


def flooding(some: Records, random: Random) -> Records:
    """Whole connections, far faster than a poller makes them."""
    calls = repeated(some, between(100, 400, random), random, seconds=30)
    calls.features[FLAG] = random.choice(ENDINGS)
    return _labelled(calls, "flood")


def holding_open(some: Records, random: Random) -> Records:
    """Many requests to a web server that are never finished, and so never answered."""
    calls = repeated(some, between(2, 50, random), random, seconds=30)
    aim(calls, 80)
    empty(calls, random.integers(4, 20), random.integers(3, 20))
    calls.features[SRC_BYTES] = random.integers(100, 600)
    calls.features[DURATION] = between(30, 300, random)
    calls.features[FLAG] = random.choice([*ENDINGS, services.S1])
    return _labelled(calls, "slowloris")


def _labelled(calls: Records, attack: str) -> Records:
    """The first tries look like any others, so they get no label."""
    return calls.relabelled(np.arange(len(calls)) >= _FIRST_TRIES, ["", attack])
