"""An intrusion as Markdown, for a ticket."""

import re
from collections.abc import Iterable, Iterator, Sequence

from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.detector.intrusions.intrusion import (
    IntrusionInFull,
    IntrusionStep,
    Observable,
)
from flowgauge.service.state.wording import when

# A word that could be markup, a mention or a link is set as code, less the punctuation around it.
_WORD = re.compile(r"(\(?)(\S+?)([,;.)]*)(?!\S)")
_RISKY = re.compile(r"[\\`*_\[\]<>|#&!~@$]|\.[^\W\d]|:/")


def markdown(intrusion: IntrusionInFull) -> str:
    """Text from the network stays text in it."""
    return "\n".join(_lines(intrusion)) + "\n"


def _lines(intrusion: IntrusionInFull) -> Iterator[str]:
    first, where = intrusion.hosts[0], f" at {_text(intrusion.sensor)}" * bool(intrusion.sensor)
    yield f"# Intrusion {_text(intrusion.id)}{where}: {_text(first.called)}"
    yield from ["", f"Priority: {intrusion.priority}. Status: {intrusion.status}."]
    yield from ["", _text(intrusion.story)]
    called = {host.key: host.called for host in intrusion.hosts}
    hosts = (
        [
            _text(host.called),
            host.state,
            when(host.since),
            _text(called.get(host.reached_from or "", "")),
            ", ".join(_code(user.value) for user in host.users),
        ]
        for host in intrusion.hosts
    )
    yield from _table("Hosts", ["Host", "State", "Since", "Reached from", "Users"], hosts)
    yield from ["", "## Steps", ""]
    for number, step in enumerate(intrusion.steps, 1):
        yield from _step(f"{number}. ", step)
    header = ["Kind", "Value", "First seen", "Who else talked to it"]
    yield from _table("To block and to look for", header, map(_row, intrusion.observables))
    yield from _table("Left out, since others use it", header, map(_row, intrusion.left_out))
    if intrusion.related:
        yield from ["", "## Also on these hosts", ""]
        yield from (f"- {when(s.first_seen)}: {_text(s.summary)}" for s in intrusion.related)


def _step(marker: str, step: IntrusionStep) -> Iterator[str]:
    indent = " " * len(marker)
    yield f"{marker}{when(step.first_seen)}, {step.priority}: {_text(step.summary)}"
    if step.technique:
        yield f"{indent}- ATT&CK {_text(f'{step.technique} {step.technique_name}')}"
    yield from (f"{indent}- Evidence: {_text(text)}" for text in step.evidence)
    for kind, values in step.artifacts.items():
        yield f"{indent}- {kind.replace('_', ' ').capitalize()}: {', '.join(map(_code, values))}"
    yield f"{indent}- Incident {_text(step.incident)}"


def _row(one: Observable) -> list[str]:
    return [one.kind, _code(one.value), when(one.first_seen), _text(one.who_else)]


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    if rows := list(rows):
        yield from ["", f"## {title}", ""]
        for row in (header, ["---"] * len(header), *rows):
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"


def _text(text: str) -> str:
    def word(match: re.Match[str]) -> str:
        before, inner, after = match.groups()
        return f"{before}{_code(inner)}{after}" if _RISKY.search(inner) else match[0]

    return _WORD.sub(word, printable(text))


def _code(text: str) -> str:
    return "`" + printable(text).replace("`", "'") + "`"
