"""Words notifications, at whatever length a recipient takes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from flowgauge.service.detector.hosts import Host
from flowgauge.service.detector.intrusions.intrusion import Intrusion, Victim
from flowgauge.service.state.wording import counted

LISTED = 10  # items of a digest that get a line
_NAMED, _LONGEST_TEXT, _SHORTEST_LINE = 200, 400, 20
# Chat services read markup, mentions and commands in what Apprise passes on as plain text.
_UNSAFE = re.compile(
    r"(\[[\da-f]*:[\da-f]*:[\da-f:.]*\](?=:\d))|[^\w .,;:()/%±+'=-]|(?<![^\W_])_|_(?![^\W_])"
)
_DOT_IN_A_NAME = re.compile(r"\.(?=[^\W\d_])")
_PATH = re.compile(r"(?<![\w/])/[^\s;,)]+")
_PRIVATE = ("path", "account", "file")  # artifacts


class Item(NamedTuple):
    """One intrusion, or one host's other incidents. Its text is inert."""

    subject: str
    title: str  # of a message about it alone
    line: str
    page: str  # of the console
    detail: str = ""  # a second line, for a message about it alone


@dataclass(frozen=True)
class Notification:
    """Plain text, and `fields` for a recipient that takes JSON."""

    title: str
    lines: Sequence[str]
    subjects: Sequence[str] = ()  # of a digest: one for each line, and for those that have none
    link: str = ""
    fields: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def bodies(self) -> Iterator[str]:
        """Ever shorter. Lines give way before names do, and the link stays to the last."""
        for listed in range(len(self.lines), 0, -1):
            yield self._body(self.lines[:listed], _NAMED)
        for named in range(min(len(self.subjects), _NAMED) - 1, 0, -1):
            yield self._body(self.lines[:1], named)
        for length in range(len(self.lines[0]) - _SHORTEST_LINE, 0, -_SHORTEST_LINE):
            yield self._body([f"{self.lines[0][:length]}..."], 1)

    def _body(self, lines: Sequence[str], most_named: int) -> str:
        also, more = self.subjects[len(lines) : most_named], len(self.subjects[most_named:])
        rest = " and ".join(filter(None, [", ".join(also), f"{more:,} more" * bool(more)]))
        return "\n".join(filter(None, [*lines, rest and f"Also {rest}.", self.link]))


TEST = Notification("flowgauge: test", ["Notifications from flowgauge reach you here."])


def about(
    intrusions: Sequence[Item],
    hosts: Sequence[Item],
    incidents: int,
    console: str,
    fields: Mapping[str, Sequence[Any]],
) -> Notification:
    """One message for some intrusions, and for so many `incidents` on `hosts` that are in none."""
    first, *others = items = [*intrusions, *hosts]
    if not others:
        lines = [first.line, first.detail] if first.detail else [first.line]
        return Notification(
            f"flowgauge: {first.title}", lines, (), f"{console}/#/{first.page}", fields
        )
    counts = [counted(len(intrusions), "intrusion")] if intrusions else []
    counts += [f"{counted(incidents, 'incident')} on {counted(len(hosts), 'host')}"] * bool(hosts)
    return Notification(
        f"flowgauge: {' and '.join(counts)}, led by {first.subject}",
        [item.line for item in items[:LISTED]],
        [item.subject for item in items],
        f"{console}/#/{'intrusions' if intrusions else 'hosts'}",
        fields,
    )


def intrusion_item(intrusion: Intrusion, change: str, detail: str) -> Item:
    """`change` says what is new in one that was told before, as in `has reached 10.0.0.7`."""
    affected = [_called(host) for host in intrusion.hosts if host.state == "affected"]
    subject = " and ".join(affected) if len(affected) < 3 else _several(affected)
    title = f"intrusion on {subject}"
    if change:
        title = f"the intrusion on {affected[0]} {inert(change)}"
    return Item(
        subject,
        f"{intrusion.priority} priority, {title}",
        f"At {intrusion.sensor}, {intrusion.priority}: {inert(intrusion.summary)}",
        f"intrusions/{intrusion.id}?sensor={intrusion.sensor}",
        inert(detail),
    )


def host_item(host: Host, summary: str) -> Item:
    """`host` is ranked by the incidents to be told, and no others."""
    count, subject = sum(host.counts.values()), _called(host)
    is_one = count == 1 or not host.key
    page = f"incidents/{host.incidents[0]}" if is_one else f"hosts/{quote(host.key)}"
    incidents = "incident" if count == 1 else counted(count, "incident")
    return Item(
        subject,
        f"{host.priority} priority, {incidents} on {subject}",
        f"{subject} at {host.sensor}, {host.priority}: {inert(summary)}",
        f"{page}?sensor={host.sensor}",
    )


def impersonal(summary: str, artifacts: Mapping[str, Sequence[str]]) -> str:
    """Without paths, files and accounts, which a chat service has no business keeping."""
    for kind in _PRIVATE:
        for value in sorted(filter(None, artifacts.get(kind, [])), key=len, reverse=True):
            word = rf"(?<![^\W_]){re.escape(value)}(?![^\W_])"
            summary = re.sub(
                re.escape(value) if value[0] == "/" and value[1:] else word, "...", summary
            )
    return _PATH.sub("...", summary)


def inert(text: str) -> str:
    """Text that no service takes for markup, or for a link that it would fetch to preview."""
    safe = _UNSAFE.sub(lambda match: match[1] or "?", text[:_LONGEST_TEXT]).replace("://", ":??")
    return _DOT_IN_A_NAME.sub("[.]", safe)


def _called(host: Host | Victim) -> str:
    return f"{inert(host.name)} ({host.address})" if host.name else host.address or "no home host"


def _several(hosts: Sequence[str]) -> str:
    return f"{hosts[0]} and {len(hosts) - 1:,} more hosts"
