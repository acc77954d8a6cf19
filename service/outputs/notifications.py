"""Words notifications, and hands them to Apprise without letting a URL's secrets out."""

import contextlib
import hashlib
import logging
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote

from flowgauge.service.config import Recipient
from flowgauge.service.detector.hosts import Host

_LISTED_HOSTS, _NAMED_HOSTS, _LONGEST_TEXT = 10, 200, 400
# Chat services read markup, mentions and commands in what Apprise passes on as plain text.
_UNSAFE = re.compile(r"[^\w .,;:()/%±+'=-]|(?<![^\W_])_|_(?![^\W_])")
_DOT_IN_A_NAME = re.compile(r"\.(?=[^\W\d_])")

_sending = threading.Lock()  # Apprise says why it failed only through its one logger


class Notification(NamedTuple):
    """Plain text."""

    title: str
    body: str


TEST = Notification("flowgauge: test", "Notifications from flowgauge reach you here.")


@dataclass
class Deliveries:
    """How one recipient's notifications have gone since the process began."""

    sent: int = 0
    failed: int = 0
    waiting: int = 0  # incidents
    is_failing: bool = False


def recipient_id(recipient: Recipient) -> str:
    """The same on every worker, and after a restart."""
    return hashlib.sha256(recipient.url.get_secret_value().encode()).hexdigest()[:16]


def recipient_label(position: int, recipient: Recipient) -> str:
    """For logs and metrics: its place in the settings and its scheme, such as `1-slack`."""
    scheme = re.match(r"[a-z0-9]{1,20}(?=://)", recipient.url.get_secret_value().strip().lower())
    return f"{position + 1}-{scheme[0] if scheme else 'unknown'}"


def about(hosts: Sequence[Host], incidents: int, console: str) -> Notification:
    """One message for so many incidents. `hosts` are ranked by those incidents alone."""
    first = hosts[0]
    if len(hosts) == 1:
        count = "incident" if incidents == 1 else f"{incidents:,} incidents"
        title = f"flowgauge: {first.priority} priority, {count} on {_called(first)}"
        is_one = incidents == 1 or not first.key
        page = f"incidents/{first.incidents[0]}" if is_one else f"hosts/{quote(first.key)}"
        link = f"{console}/#/{page}?sensor={first.sensor}"
        return Notification(title, f"{_line(first)}\n{link}")
    lines = list(map(_line, hosts[:_LISTED_HOSTS]))
    if named := ", ".join(map(_called, hosts[_LISTED_HOSTS:_NAMED_HOSTS])):
        unnamed = len(hosts) - _NAMED_HOSTS
        lines.append(f"Also {named}{f' and {unnamed:,} more' * (unnamed > 0)}.")
    count = f"{incidents:,} incident{'s' * (incidents > 1)}"
    title = f"flowgauge: {count} on {len(hosts):,} hosts, led by {_called(first)}"
    return Notification(title, "\n".join([*lines, f"{console}/#/hosts"]))


def inert(text: str) -> str:
    """Text that no service takes for markup, or for a link that it would fetch to preview."""
    safe = _UNSAFE.sub("?", text[:_LONGEST_TEXT]).replace("://", ":??")
    return _DOT_IN_A_NAME.sub("[.]", safe)


def deliver(recipient: Recipient, notification: Notification | None) -> str | None:
    """Why it failed, if it did. Without a notification, it only reads the URL."""
    import apprise

    url = recipient.url.get_secret_value()
    asset = apprise.AppriseAsset(async_mode=False, interpret_emojis=False)
    with _sending, _complaints(url) as complaints:
        sender = apprise.Apprise(asset=asset)
        if not sender.add(url):
            return "Apprise cannot read its URL"
        if not notification or sender.notify(
            notification.body,
            notification.title,
            apprise.NotifyType.WARNING,
            apprise.NotifyFormat.TEXT,
        ):
            return None
        return complaints[-1] if complaints else "it was not accepted"


def _called(host: Host) -> str:
    return f"{inert(host.name)} ({host.address})" if host.name else host.address or "no home host"


def _line(host: Host) -> str:
    return f"{_called(host)} at {host.sensor}, {host.priority}: {inert(host.summary)}"


@contextlib.contextmanager
def _complaints(url: str) -> Iterator[list[str]]:
    """Apprise's warnings, less every word of the URL. None of its records reaches a handler."""
    secret, said = url.partition("://")[2], []
    words = sorted(set(re.findall(r"[^\W_]+", f"{secret} {unquote(secret)}")), key=len)[::-1]
    # A short word is hidden only where it stands alone, or little would be left.
    patterns = [word if len(word) > 3 else rf"(?<![^\W_]){word}(?![^\W_])" for word in words]

    def divert(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            said.append(re.sub("|".join(patterns), "*", record.getMessage(), flags=re.I)[:200])
        return False

    logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # it quotes whole URLs
    logging.getLogger("apprise").addFilter(divert)
    try:
        yield said
    finally:
        logging.getLogger("apprise").removeFilter(divert)
