"""The TOML file."""

import bisect
import ipaddress
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from flowgauge.feature_extractor.base.addresses import format_addresses
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.service.detector.behaviour.learner import ANY
from flowgauge.service.detector.behaviour.names import registered_domain
from flowgauge.service.detector.behaviour.weights import shipped_weights
from flowgauge.service.state.detections import ACTIVITY_PREFIX
from flowgauge.service.state.tuning import VERSION, FindingEntry, Tuning
from flowgauge.service.state.wording import counted

LARGEST_FILE = 64 << 20
_LAST = ("outline", "who", "when", "why")
_NAMED_HOSTS = 3


def read_tuning(path: Path) -> Tuning:
    """Raises `InputError`, naming the line."""
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise InputError(path, f"a tuning file has at most {LARGEST_FILE >> 20} MB")
        fields = tomllib.loads(text := content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from None
    except UnicodeDecodeError:
        raise InputError(path, "it is not text in UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        last = f"at line {len(text.splitlines())}, the last"
        raise InputError(
            path, f"it is not TOML: {error}".replace("at end of document", last)
        ) from None
    if isinstance(version := fields.get("version"), int) and version > VERSION:
        line = _line_of(text, ["version"])
        raise InputError(path, f"line {line}: it is of version {version}; upgrade flowgauge")
    try:
        tuning = Tuning.model_validate(fields)
    except ValidationError as error:
        # A misspelt key also leaves one missing, and says more.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place = [part for part in fault["loc"] if part != "[key]"]
        name = ".".join(part for part in place if isinstance(part, str))
        why = "no such key is known" if fault["type"] == "extra_forbidden" else fault["msg"]
        why = why.removeprefix("Value error, ")
        raise InputError(path, f"line {_line_of(text, place)}: `{name}`: {why}") from None
    for at, verdict in enumerate(tuning.verdict):
        if not verdict.finding or verdict.finding.inputs:  # only an export has those
            continue
        for key, why in _mismatches(verdict.finding):
            line = _line_of(text, ["verdict", at, "finding", key])
            raise InputError(path, f"line {line}: `verdict.finding.{key}`: {why}")
    return tuning


def _mismatches(finding: FindingEntry) -> Iterator[tuple[str, str]]:
    """The keys whose values no finding has, so that the verdict would do nothing."""
    patterns = shipped_weights().patterns
    if finding.pattern not in patterns and not finding.pattern.startswith(ACTIVITY_PREFIX):
        yield "pattern", f"it is a rule's activity, or one of {', '.join(sorted(patterns))}"
    if finding.host != ANY and _address(finding.host) != finding.host:
        yield "host", f"write {_address(finding.host) or 'an address'}"
    name = finding.peer.lower().rstrip(".")
    if name and (kept := _address(name) or registered_domain(name) or name) != finding.peer:
        yield "peer", f"a peer is an address or a registered domain; write {kept}"


def _address(text: str) -> str | None:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return None


def written(tuning: Tuning) -> str:
    """The same tuning always gives the same text."""
    parts = [_pairs({"version": tuning.version, "sensor": tuning.sensor})]
    parts += [_table(f"[threshold.{scope}]", one) for scope, one in tuning.threshold.items()]
    parts += [_table("[[suppress]]", rule) for rule in tuning.suppress]
    parts += [_table("[[verdict]]", v) + _kept(tuning.records_of(v.id)) for v in tuning.verdict]
    if tuning.connections:
        note = (
            "# What the verdicts above have kept, packed. A line whose verdict is gone is ignored."
        )
        parts += [f"{note}\n[connections]\n{_pairs(tuning.connections)}"]
    return "\n".join(parts)


def _table(header: str, entry: BaseModel) -> str:
    fields = entry.model_dump(exclude_defaults=True)
    in_order = sorted(
        fields.items(), key=lambda pair: (pair[0] in _LAST) and _LAST.index(pair[0]) + 1
    )
    return f"{header}\n{_pairs(dict(in_order))}"


def _pairs(fields: dict[str, Any]) -> str:
    return "".join(f"{pair}\n" for pair in _dotted(fields, ""))


def _dotted(fields: dict[str, Any], prefix: str) -> Iterator[str]:
    """A line a value, which diffs and merges best."""
    import tomlkit  # reading needs none

    for name, value in fields.items():
        key = prefix + tomlkit.key(name).as_string()
        if isinstance(value, dict):
            yield from _dotted(value, f"{key}.")
        elif value is not None:
            yield f"{key} = {tomlkit.item(value).as_string()}"


def _kept(records: Records) -> str:
    if not len(records):
        return ""
    ends = []
    for side in ("src", "dst"):
        addresses = format_addresses(records.keys[f"{side}_high"], records.keys[f"{side}_low"])
        hosts = addresses.unique().fill_null("no address").to_pylist()
        ends.append(", ".join(hosts) if len(hosts) <= _NAMED_HOSTS else f"{len(hosts)} hosts")
    return f"# It keeps {counted(len(records), 'connection')} from {ends[0]} to {ends[1]}.\n"


def _line_of(text: str, place: Sequence[str | int]) -> int:
    """The first line by which the text has a value, or else the table that lacks it."""
    lines = text.split("\n")

    def depth(count: int) -> int:
        while True:
            try:
                return _depth(tomllib.loads("\n".join(lines[:count]) + "\n"), place)
            except tomllib.TOMLDecodeError:  # cut within a value of several lines
                count += 1

    return max(bisect.bisect_left(range(len(lines) + 1), depth(len(lines)), key=depth), 1)


def _depth(value: Any, place: Sequence[str | int]) -> int:
    for depth, step in enumerate(place):
        try:
            value = value[step]
        except (LookupError, TypeError):
            return depth
    return len(place)
