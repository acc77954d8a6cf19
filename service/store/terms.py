"""The search language of hosts, incidents and channels.

It reads what people paste from logs and reports. What it does not understand it refuses by name,
since a search that quietly finds nothing reads as an all-clear.
"""

import contextlib
import ipaddress
import re
import socket
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BeforeValidator, Field

from flowgauge.feature_extractor.base.addresses import address_range
from flowgauge.feature_extractor.base.errors import InputError, printable
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6, TCP, UDP
from flowgauge.service.store.periods import parse_duration, parse_moment

MOST_TERMS = 8
PROTOCOLS = {"tcp": (TCP,), "udp": (UDP,), "icmp": (ICMP, ICMPV6)}
# These words also find the service's ports.
SERVICE_PORTS = {
    "ftp": (21,), "ssh": (22,), "telnet": (23,), "smtp": (25, 465, 587), "dns": (53,),
    "http": (80,), "kerberos": (88,), "ntp": (123,), "rpc": (135,), "smb": (139, 445),
    "snmp": (161,), "ldap": (389, 636), "https": (443,), "rdp": (3389,), "vnc": (5900,),
    "winrm": (5985, 5986),
}  # fmt: skip

_DEFANGED = re.compile(r" ?[\[({](\.|dot|:|://)[\])}] ?|\\(\.)")
_IPV4_PREFIX = bytes(10) + b"\xff\xff"
_IPV4 = r"\d+\.\d+\.\d+\.\d+"
# In this order, they leave nothing but terms with spaces between them.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        "[\u2010-\u2015]": "-",
        r"\b[a-z][a-z0-9+]*://(?:[^\s/@]*@)?([^\s/?#]+)\S*": r"\1",  # a URL's host
        r"\\\\([^\s\\]+)\S*": r"\1",  # a share's
        "<?[-=]+>|[\u2190-\u2194]|\\band\\b(?<!\\Sand)(?!\\S)|&&": " ",
        "[\"'`\u2018\u2019\u201c\u201d<>(){}]": " ",
        rf"({_IPV4}) +(?:-|to) +({_IPV4})": r"\1-\2",
        r"(?<!\S)(?:host|ip|net) +(?=\d+\.)": "",
        r"(?<!\S)port[ :=]+(\d+)": r":\1",
        r"(?<![^\s:])(\d+)/(tcp|udp)\b": r"\1 \2",
        r"(?<!\S)(tcp|udp)[/:](\d+)": r"\1 :\2",
    }.items()
]
_SEPARATOR = re.compile(r"[,;|]")
_WITH_PORT = re.compile(rf"(?:\[([^]]+)\]|([^:]+\.[^:]+)|):(\d+)|({_IPV4})\.(\d+)")
_WITH_PATH = re.compile(rf"({_IPV4}(?=/(?!\d+$|{_IPV4}$))|[^/]+\.[^/]*[a-z:][^/]*)/.*")
_WILDCARD = re.compile(r"((?:\d+\.){1,3})[*x](?:\.[*x])*")
_LIKE_AN_ADDRESS = re.compile(r"[*x]?\.?\d+\.[\d.*x/-]*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:./-]*")
_HARDWARE = re.compile(r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}")
_NOT_UNDERSTOOD = {
    re.compile(
        r"or|not|[-!]\w.*"
    ): "is not understood: all terms must match, and none can be negated",
    re.compile(r"\d{1,5}-\d{1,5}"): "is a range of ports; search for one at a time",
    re.compile(r".*[*?].*"): "has a wildcard inside; give a domain, or a part of the name",
    re.compile(r".*[:=/\\@\[\]].*"): "is not an address, a network, a port, a URL or a name",
}

Span = tuple[bytes, bytes]  # the first and last address


def _seconds(given: object) -> object:
    if not isinstance(given, str) or re.fullmatch(r"-?[\d.]+", given):
        return given
    try:
        return time.time() - parse_duration(given)
    except ValueError:
        return parse_moment(given)


# Seconds since 1970, a date and time, or a duration like `24h` before the present.
Moment = Annotated[float, BeforeValidator(_seconds), Field(allow_inf_nan=False)]


@dataclass
class Terms:
    """All must match."""

    ranges: list[Span] = field(default_factory=list)
    ports: list[int] = field(default_factory=list)
    protocols: list[str] = field(default_factory=list)  # keys of `PROTOCOLS`
    words: list[str] = field(default_factory=list)
    hardware: list[str] = field(default_factory=list)  # addresses, which only hosts have

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def each(self) -> Iterator["Terms"]:
        """One term at a time."""
        for kind, values in vars(self).items():
            yield from (Terms(**{kind: [value]}) for value in values)


def read_terms(search: str, has_hardware: bool = False) -> Terms:
    """Raises `InputError`, which names the term."""
    text = refanged(unicodedata.normalize("NFKC", search).lower())
    text = "".join(character for character in text if unicodedata.category(character) != "Cf")
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    terms, peers = Terms(), 0
    for item in _SEPARATOR.split(text):
        before = _count_peers(terms)
        for word in item.split():
            _add(terms, word)
        peers += _count_peers(terms) > before
    if peers > 1:
        raise refusal(search, "is a list, and all terms must match; search for one at a time")
    if terms.hardware and not has_hardware:
        raise refusal(terms.hardware[0], "is a hardware address; search for it among the hosts")
    if search.strip() and not terms:
        raise refusal(search, "has nothing to search for")
    if len(list(terms.each())) > MOST_TERMS:
        raise InputError("search", f"give at most {MOST_TERMS} terms")
    return terms


def check_period(since: float | None, until: float | None, may_be_instant: bool = False) -> None:
    """Raises `InputError` if nothing can lie in it."""
    if since is None or until is None:
        return
    if since > until or (since == until and not may_be_instant):
        raise InputError("period", "its start is not before its end")


def refusal(term: str, cause: str) -> InputError:
    """The error that names a term."""
    return InputError("search", f"{printable(term.strip())} {cause}")


def refanged(text: str) -> str:
    """With plain dots for `[.]` and its like."""
    return _DEFANGED.sub(lambda match: (match[1] or match[2]).replace("dot", "."), text)


def address_bytes(text: str) -> bytes:
    """As the store has one address. Far quicker than `ipaddress`, which counts when ranking."""
    return socket.inet_pton(socket.AF_INET6, text if ":" in text else f"::ffff:{text}")


def address_text(packed: bytes) -> str:
    """The usual spelling of 16 stored bytes."""
    is_ipv4 = packed.startswith(_IPV4_PREFIX)
    return socket.inet_ntoa(packed[12:]) if is_ipv4 else str(ipaddress.IPv6Address(packed))


def _count_peers(terms: Terms) -> int:
    return len(terms.ranges) + sum("." in word for word in terms.words)


def _add(terms: Terms, pasted: str) -> None:
    word = re.sub(r"(?<=[^:]):$|[.!?]+$", "", pasted)  # the end of a sentence
    if with_path := _WITH_PATH.fullmatch(word):
        word = with_path[1]
    if with_port := _WITH_PORT.fullmatch(word):
        word = with_port[1] or with_port[2] or with_port[4] or ""
        terms.ports.append(_port(with_port[3] or with_port[5]))
    if not (word := word.strip("[]")) or word == "-":
        return
    if word.isdecimal() and len(word) <= 5:
        terms.ports.append(_port(word))
    elif word in PROTOCOLS:
        terms.protocols.append(word)
    elif _HARDWARE.fullmatch(word):
        terms.hardware.append(word.replace("-", ":"))
    elif span := _span(word):
        terms.ranges.append(span)
    elif _LIKE_AN_ADDRESS.fullmatch(word):
        cause = "is not a whole address; write a network as 10.0.1.0/24, 10.0.1.* or 10.0.1.4-9"
        raise refusal(word, cause)
    elif name := _name(word):
        terms.words.append(name)


def _port(digits: str) -> int:
    if int(digits) > 0xFFFF:
        raise refusal(digits, "is not a port; they end at 65535")
    return int(digits)


def _span(word: str) -> Span | None:
    """Of an address, a network, `10.0.1.*`, `10.0.1.4-10.0.1.6` or `10.0.1.4-6`."""
    if wildcard := _WILDCARD.fullmatch(word):
        given = wildcard[1].count(".")
        word = f"{wildcard[1]}{'.'.join('0' * (4 - given))}/{8 * given}"
    start, dash, end = word.partition("%")[0].partition("-")  # without an IPv6 zone
    if end.isdecimal() and "." in start:
        end = f"{start.rpartition('.')[0]}.{end}"
    try:
        first, last = address_range(start)[0], address_range(end if dash else start)[1]
    except ValueError:
        return None
    if first and last and first > last:
        raise refusal(word, "ends before it starts")
    return (first, last) if first and last else None


def _name(word: str) -> str:
    name = word.strip("*").strip(".")
    for pattern, cause in _NOT_UNDERSTOOD.items():
        if pattern.fullmatch(name):
            raise refusal(word, cause)
    with contextlib.suppress(UnicodeError):  # DNS has other alphabets in punycode
        return name.encode("idna").decode() if "." in name else name
    return name
