"""Refuses a new suppression rule that could never match, or that would hide far too much.

Rules that are in force are not checked again: they must load whatever has changed since.
"""

import difflib
import ipaddress
from collections.abc import Iterator

from fastapi import HTTPException

from flowgauge.feature_extractor.base.schema import NORMAL
from flowgauge.service.api.context import Service
from flowgauge.service.detector.behaviour.catalogue import PATTERNS
from flowgauge.service.detector.incidents.alerts import PLAIN_ACTIVITIES
from flowgauge.service.detector.suppressing import is_public_suffix
from flowgauge.service.sensor.models import opened
from flowgauge.service.state.documents.learning import ModelFile, Version
from flowgauge.service.state.suppression import Suppression
from flowgauge.service.store.store import Store

_MOST_MODELS = 5  # the latest; each takes a moment to open
_STORED_ACTIVITIES = """SELECT DISTINCT name.key
    FROM incidents, json_each(brief, '$.activities') AS name WHERE sensor = ?1
    UNION SELECT json_extract(brief, '$.activity') FROM incidents WHERE sensor = ?1
    UNION SELECT label FROM verdicts WHERE sensor = ?1"""


def check_rule(service: Service, sensor: str, rule: Suppression) -> None:
    """The answer is 400, with the cause."""
    if fault := _fault_of(service, sensor, rule):
        raise HTTPException(400, f"{fault} (the rule: {rule.describe()})")


def _fault_of(service: Service, sensor: str, rule: Suppression) -> str | None:
    if rule.domain and is_public_suffix(rule.domain):
        return (
            f"anyone can have a name under {rule.domain}, so the rule would hide an attacker's "
            f"too; give a domain like example.{rule.domain}"
        )
    if rule.domain and not service.config.names:
        return "a rule for a domain can never match, since the setting `names` is false"
    ends = [ipaddress.ip_network(end) for end in (rule.network, rule.peer) if end and end != "::/0"]
    if len({end.version for end in ends}) > 1:
        return "one end is IPv4 and the other IPv6, so the rule can never match"
    if not rule.activity:
        return None
    known: set[str] = set()
    for names in _activities(service, sensor):
        if rule.activity in (known := known | names - {NORMAL}):
            return None
    near = difflib.get_close_matches(rule.activity, known, 1)
    advice = f"did you mean {near[0]}?" if near else "an incident's `activity` shows its name"
    return f"nothing is called {rule.activity}, so the rule can never match; {advice}"


def _activities(service: Service, sensor: str) -> Iterator[set[str]]:
    """Every name that the sensor can give, the quickest to find first."""
    yield {*PATTERNS, "outbreak", *PLAIN_ACTIVITIES}
    yield {rule.activity for rule in service.rules().rules}
    yield set(service.worker.defaults.model.info.activities)
    yield {name for (name,) in service.store.rows(_STORED_ACTIVITIES, sensor) if name}
    yield from _of_kept_models(service.store, sensor)


def _of_kept_models(store: Store, sensor: str) -> Iterator[set[str]]:
    for version in store.latest(Version, sensor, _MOST_MODELS):
        if file := store.find(ModelFile, sensor, version.id):
            yield set(opened(file.content).info.activities)
