"""Indicator lists: the addresses, networks and domains among a list's entries."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from flowgauge.feature_extractor.text.source import Source
from flowgauge.service.context.feeds import Entry, entries_of
from flowgauge.service.context.spelling import closed_up, network_text, networks_of
from flowgauge.service.detector.home import NOT_HOSTS, PRIVATE, Networks

MOST_INDICATORS = 100_000  # in all lists together

_NAMED_PROBLEMS = 5
_SEEN_TYPES = re.compile(r"(?<![a-z])(ip|addr|subnet|cidr|network|domain|fqdn|host|url)")
_WORD = re.compile(r"""[^\s,;|"']+""")
_DEFANGED = re.compile(r"[\[({](?:\.|dot)[\])}]")
_SCHEME = re.compile(r"[a-z]+\[?:\]?//")
_HOST = re.compile(r"(?:\*?\.)?(?:\[([\da-f:.]+)\]|([^:/]+?)\.?)(?::\d+)?(/.*)?")
_DOMAIN = re.compile(r"(?=.{,253}$)(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]+")
_ADBLOCK_RULE = re.compile(r"\|\||@@|\S*#[@?$%]?#")
_ADBLOCK_HOST = re.compile(r"\|\|([^/^$*]+)\^?(?:\$(?:all|important|doc|document))?\s*")
_SINKHOLES = ("0.0.0.0", "127.0.0.1", "::", "::1")  # as the first column of a hosts file
_IN_EVERY_HOSTS_FILE = re.compile(
    r"localhost(\.localdomain)?|local|broadcasthost|ip6-\w+|0\.0\.0\.0"
)
# Blocklists for firewalls often have these, which would match all of a home network's traffic.
_UNROUTED = (*PRIVATE, "0.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16")


@dataclass
class IndicatorList:
    """What one file lists, and what in it was left out."""

    networks: set[str] = field(default_factory=set)  # and addresses
    domains: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.networks) + len(self.domains)


def read_indicators(path: Path) -> IndicatorList:
    """A line that cannot be used is named and left out, so that one does not cost a whole feed."""
    found, left_out = IndicatorList(), 0
    with Source(path) as source:
        for entry in entries_of(source):
            try:
                for word in _words(entry):
                    _add(found, word)
            except ValueError as error:
                if (left_out := left_out + 1) <= _NAMED_PROBLEMS:
                    found.problems.append(f"{entry.place} was left out: {error}")
            if len(found) > MOST_INDICATORS:
                raise source.error(f"it has over {MOST_INDICATORS:,} indicators")
        if source.damage:
            raise source.error(source.damage)
        if left_out and not found:
            raise source.error(f"it has no address, network or domain ({found.problems[0]})")
    if left_out > _NAMED_PROBLEMS:
        found.problems.append(f"{left_out - _NAMED_PROBLEMS:,} more lines were left out")
    return found


def _words(entry: Entry) -> list[str]:
    """Those that are indicators: the first, unless the entry's form says otherwise."""
    if entry.type and not _SEEN_TYPES.search(entry.type):
        raise ValueError(f"{entry.type:.40} cannot be seen in connections")
    text = _DEFANGED.sub(".", entry.text.strip())
    if _ADBLOCK_RULE.match(text):
        if not (rule := _ADBLOCK_HOST.fullmatch(text)):
            raise ValueError(f"{text!r:.60} is a rule that does not block a whole host")
        return [rule[1]]
    first, *others = _WORD.findall(closed_up(text.partition("#")[0])) or [""]
    if others and (first in _SINKHOLES or _IN_EVERY_HOSTS_FILE.fullmatch(others[0])):
        return [name for name in others if not _IN_EVERY_HOSTS_FILE.fullmatch(name)]
    if others and _is_address(first) and _is_address(others[0]):
        return _of_addresses([first, *others])
    return [first]


def _of_addresses(words: list[str]) -> list[str]:
    """DShield writes a block as its first address, its last, and its prefix length."""
    span = f"{words[0]}-{words[1]}"
    with contextlib.suppress(ValueError):
        if len(networks_of(span)) == 1 and not (words[2:] and _is_address(words[2])):
            return [span]
    return [word for word in words if _is_address(word)]


def _is_address(word: str) -> bool:
    try:
        return bool(network_text(word))
    except ValueError:
        return False


def _add(found: IndicatorList, word: str) -> None:
    scheme = _SCHEME.match(word)
    if not scheme and (networks := _networks(word)):
        found.networks.update(list(map(_routed, networks)))
        return
    parts = _HOST.fullmatch(word, scheme.end() if scheme else 0)
    host, path = (parts[1] or parts[2], parts[3] or "/") if parts else (word, "/")
    is_faulty_network = not scheme and re.fullmatch(r"/[\d.]+", path)
    if _is_address(host) and not is_faulty_network:
        found.networks.add(_routed(network_text(host)))
    elif path == "/" or is_faulty_network:
        found.domains.add(_domain(word if is_faulty_network else host))
    else:
        raise ValueError(f"{word!r:.60} is a URL, whose host may serve innocent pages too")


def _networks(word: str) -> list[str]:
    try:
        return networks_of(word)
    except ValueError:
        return []


def _domain(word: str) -> str:
    if not word.isascii() and "\ufffd" not in word:
        word = word.encode("idna").decode()
    if not _DOMAIN.fullmatch(word):
        raise ValueError(f"{word!r:.60} is not an address, a network or a domain")
    return word


def _routed(network: str) -> str:
    holds_a_block = "/" in network and any(block in Networks([network]) for block in _UNROUTED)
    if holds_a_block or network in NOT_HOSTS:
        raise ValueError(f"{network} would match ordinary local traffic")
    return network
