"""Hands a notification to Apprise: to each target once, and without letting a URL's secrets out."""

import contextlib
import hashlib
import logging
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from flowgauge.service.config import Recipient
from flowgauge.service.outputs.notifications import Notification

_ANSWER_S = 60  # Apprise gives up after 4, and a slow endpoint would get the message again
_TITLE_MARKUP = 16  # characters, where a service puts the title in the body
_SHORTEST = 250  # characters; a refusal of less is not about its size
_MAY_BE_TOO_LONG = re.compile(r"error=(400|413|422)\b")

_complaints: ContextVar[list[str]] = ContextVar("complaints")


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


def fault_in(recipient: Recipient) -> str | None:
    """Why nothing can be sent to it, as far as its URL tells."""
    with _listening():
        is_read = len(_sender(recipient.url.get_secret_value()))
    return None if is_read else "Apprise cannot read its URL"


class Delivery:
    """One notification to one recipient, whose URL may have several channels or addresses."""

    def __init__(self, recipient: Recipient, notification: Notification) -> None:
        self._recipient, self._notification = recipient, notification
        self._reached: set[tuple[int, str]] = set()

    @property
    def has_reached_some(self) -> bool:
        return bool(self._reached)

    def attempt(self) -> str | None:
        """Sends it to the targets that do not have it yet. Returns why any of them failed."""
        if fault := fault_in(self._recipient):
            return fault
        url = self._recipient.url.get_secret_value()
        with _listening():
            failures = [self._send(*numbered) for numbered in enumerate(_sender(url))]
        failure = next(filter(None, failures), None)
        return failure and _without_secrets(failure, url)

    def _send(self, position: int, service: Any) -> str | None:
        """An endpoint may take less than Apprise knows, so a refused message is halved."""
        # Apprise's services ask these two about each target, but it forgets between calls.
        service.is_delivered = lambda key, **_: (position, repr(key)) in self._reached
        service.mark_delivered = lambda key, **_: self._reached.add((position, repr(key)))
        notification, room = self._notification, service.body_maxlen
        takes_fields = type(service).__name__ == "NotifyJSON"
        fields = dict(notification.fields) if takes_fields else {}
        own_fields = getattr(service, "payload_extras", {})
        while True:
            body, length = _fitted(notification, service, room)
            if takes_fields:
                service.payload_extras = fields | own_fields
            failure = _notify(service, notification.title, body)
            is_too_long = failure and _MAY_BE_TOO_LONG.search(failure) and not self._reached
            if not is_too_long or (room <= _SHORTEST and not any(fields.values())):
                return failure
            fields = {name: items[: len(items) // 2] for name, items in fields.items()}
            room = max(min(length, room) // 2, _SHORTEST)


def _sender(url: str) -> Any:
    import apprise

    asset = apprise.AppriseAsset(async_mode=False, interpret_emojis=False, service_timeout=0)
    sender = apprise.Apprise(url, asset=asset)
    for service in sender:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE  # if even the shortest is too long
        if not re.search("[?&]rto=", url):
            service.socket_read_timeout = _ANSWER_S
    return sender


def _fitted(notification: Notification, service: Any, room: int) -> tuple[str, int]:
    """The longest body that fits, and its length as the service will send it."""
    from apprise import NotifyFormat
    from apprise.conversion import convert_between

    form = service.resolve_format(NotifyFormat.TEXT)
    has_title = service.title_maxlen <= 0 or service.overflow_amalgamate_title
    for body in notification.bodies():
        text = f"{notification.title}\n{body}" if has_title else body
        sent = convert_between(NotifyFormat.TEXT, form, text)  # type: ignore[no-untyped-call]
        length = len(sent) + _TITLE_MARKUP
        if length <= room and not 0 < service.body_max_line_count <= text.count("\n"):
            break
    return body, length


def _notify(service: Any, title: str, body: str) -> str | None:
    import apprise

    with _listening() as complaints:
        sender = apprise.Apprise(service)
        if sender.notify(body, title, apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT):
            return None
    return complaints[-1] if complaints else "it was not accepted"


@contextlib.contextmanager
def _listening() -> Iterator[list[str]]:
    """For this thread's warnings from Apprise. None of its records reaches a handler."""
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # it quotes whole URLs
    logging.getLogger("apprise").addFilter(_divert)
    said: list[str] = []
    token = _complaints.set(said)
    try:
        yield said
    finally:
        _complaints.reset(token)


def _divert(record: logging.LogRecord) -> bool:
    if record.levelno >= logging.WARNING:
        _complaints.get([]).append(record.getMessage())
    return False


def _without_secrets(complaint: str, url: str) -> str:
    secret = url.partition("://")[2]
    words = sorted(set(re.findall(r"[^\W_]+", f"{secret} {unquote(secret)}")), key=len)[::-1]
    # A short word is hidden only where it stands alone, or little would be left.
    patterns = [word if len(word) > 3 else rf"(?<![^\W_]){word}(?![^\W_])" for word in words]
    return re.sub("|".join(patterns), "*", complaint, flags=re.I)[:200]
