"""Harmless traffic that has the shape of an attack."""

import numpy as np

from flowgauge.feature_extractor.base import schema, services
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.base.schema import DST_BYTES, DURATION, FLAG, SRC_BYTES
from flowgauge.feature_extractor.base.services import TCP_SERVICES, UDP
from scripts.overlay import moved
from scripts.variations.series import (
    ENDINGS,
    LOGIN_PORTS,
    POLLING_RATES,
    SECONDS,
    UNLISTED_PORTS,
    Random,
    aim,
    between,
    client_ports,
    empty,
    fail,
    is_dialogue,
    perhaps_busy,
    pings,
    repeated,
)

_POLLED_PORTS = sorted({port for port in TCP_SERVICES if port < 1024} - {*LOGIN_PORTS, 110, 143})
_DOMAIN_PORTS = (88, 135, 389, 445)
_WITHOUT_HANDSHAKE = (services.OTH, services.RSTOS0, services.RSTRH)


def reset(scene: Records, random: Random) -> Records:
    """Windows ends Kerberos, LDAP and RPC with a reset."""
    scene, chosen = moved(scene, 0, site=1), is_dialogue(scene)
    scene.features[FLAG, chosen] = random.choice([services.RSTO, services.RSTR], chosen.sum())
    return scene


def troubled(scene: Records, random: Random) -> Records:
    """Some web servers cannot be reached, and some connections began before the capture."""
    scene, draws = moved(scene, 0, site=1), random.random(len(scene))
    is_web = is_dialogue(scene) & np.isin(scene.keys["dst_port"], (80, 443))
    is_cut = is_web & (draws > 0.8)
    scene.features[FLAG, is_cut] = random.choice(_WITHOUT_HANDSHAKE, is_cut.sum())
    for row in (SRC_BYTES, DST_BYTES):
        scene.features[row, is_cut] *= random.integers(2, size=is_cut.sum())
    scene.features[schema.SRC_PACKETS, is_cut] = random.integers(1, 5, is_cut.sum())
    scene.features[schema.DST_PACKETS, is_cut] = random.integers(0, 5, is_cut.sum())
    fail(scene, is_web & (draws < random.uniform(0, 0.6)), random)
    return scene


def polling(some: Records, random: Random) -> Records:
    """A client of a proxy, a database or a controller; or a health check, which says nothing."""
    if some.keys["dst_port"][0] in LOGIN_PORTS:
        return logging_in(some, random)
    calls = repeated(some, between(*POLLING_RATES, random), random)
    if random.random() < 0.6:
        aim(calls, random.choice(_POLLED_PORTS if random.random() < 0.5 else UNLISTED_PORTS))
    if calls.keys["dst_port"][0] != 80 and random.random() < 0.25:
        empty(calls, random.integers(2, 6, len(calls)), random.integers(1, 4, len(calls)))
    if random.random() < 0.4:
        calls.features[DURATION] = random.uniform(0, 60, len(calls))
    shares = random.dirichlet([0.3] * (len(ENDINGS) + 1))
    calls.features[FLAG] = random.choice([*ENDINGS, services.S1], len(calls), p=shares)
    return calls


def rounds(some: Records, random: Random) -> Records:
    """A domain logon, or passive FTP: several ports of one server, which all answer with data."""
    calls = repeated(some, between(0.05, 2, random), random, random.uniform(5, SECONDS))
    ports = np.append(_DOMAIN_PORTS, client_ports(int(between(1, 60, random)), random))
    aim(calls, random.choice(ports, len(calls)))
    calls.features[FLAG] = random.choice(ENDINGS, len(calls))
    return calls


def pinging(some: Records, random: Random) -> Records:
    """A traceroute to one host, or a monitor of a few that are mostly up."""
    is_monitor = random.random() < 0.5
    rate = between(0.2, 1.5, random) if is_monitor else between(*POLLING_RATES, random)
    calls = pings(some, rate, random.uniform(0.7 if is_monitor else 0, 1), random)
    calls.keys["dst_low"] += np.arange(len(calls)) % random.integers(2, 60) * is_monitor
    return perhaps_busy(calls, some, random)


def keeping_alive(some: Records, random: Random) -> Records:
    """A server's last words on connections that the sensor forgot look like calls to its client."""
    calls = repeated(some, between(0.1, 2, random), random)
    aim(calls, client_ports(len(calls), random))
    empty(calls, random.integers(2, 6, len(calls)), random.integers(2))
    calls.keys["src_port"] = some.keys["dst_port"][0]
    calls.features[SRC_BYTES] = random.choice([1, int(random.integers(2, 100))])  # 1: a keep-alive
    calls.features[DURATION] = random.uniform(0, 5, len(calls))
    shares = random.dirichlet([0.3] * len(_WITHOUT_HANDSHAKE))
    calls.features[FLAG] = random.choice(_WITHOUT_HANDSHAKE, len(calls), p=shares)
    return calls


def peering(some: Records, random: Random) -> Records:
    """A peer-to-peer client: many hosts, each at a port of its own, and many of them gone."""
    calls = repeated(some, between(0.1, 20, random), random)
    peers = random.integers(len(calls), size=len(calls))
    calls.keys["dst_low"] += peers
    aim(calls, random.integers(1024, 65536, len(calls))[peers])
    is_gone = random.random(len(calls))[peers] < random.uniform(0.3, 0.9)
    if random.random() < 0.5:
        fail(calls, is_gone, random)
        return calls
    empty(calls, random.integers(1, 4), ~is_gone)
    calls.keys["ip_protocol"], calls.keys["src_port"] = UDP, calls.keys["src_port"][0]
    calls.features[schema.PROTOCOL] = schema.VOCABULARY["protocol_type"].index("udp")
    calls.features[SRC_BYTES] = random.integers(16, 200, len(calls))
    calls.features[DST_BYTES] = random.integers(16, 400, len(calls)) * ~is_gone
    calls.features[DURATION] = 0
    return calls


def logging_in(some: Records, random: Random) -> Records:
    """A few times in as many minutes."""
    calls = repeated(some, 1 / 60, random, 5 * 60)
    aim(calls, random.choice(LOGIN_PORTS))
    return calls
