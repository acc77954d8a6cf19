"""Indicator lists: addresses, networks and domains, one a line, in a table or as Zeek intel."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import Layout, column_name, find_layout
from flowgauge.service.context.spelling import network_text
from flowgauge.service.detector.home import NOT_HOSTS, PRIVATE, Networks

MOST_INDICATORS = 100_000  # in all lists together

_MOST_LINES, _LONGEST_LINE, _NAMED_PROBLEMS = 1_000_000, 1 << 16, 5
_ZEEK_TYPES = ("intel::addr", "intel::subnet", "intel::domain")
# What the column of indicators may be called. Of several, the earlier here is read.
_TITLES = ("indicator", "ioc", "ioc_value", "ip", "ip_address", "address", "domain", "value")
_CELL = re.compile(r"""[^\s,;|"']+""")
_COMMENT = re.compile(r"""\s*"?(#|;|//|!|%)|[\s,;|"-]*$""")
_DEFANGED = re.compile(r"[\[({](?:\.|dot)[\])}]")
_HOST = re.compile(r"(?:[a-z]+\[?:\]?//)?(?:\*?\.)?([^:/]+?)\.?(?::\d+)?/?")
_DOMAIN = re.compile(r"(?=.{,253}$)(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]+")
_SINKHOLES = ("0.0.0.0", "127.0.0.1", "::", "::1")  # as the first column of a hosts file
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
        layout = find_layout(source, _header) or Layout([_TITLES[0]], "\t", skipped_lines=0)
        column = layout.names.index(next(title for title in _TITLES if title in layout.names))
        text = io.TextIOWrapper(source.stream, "utf-8-sig", "replace")
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            try:
                if number != layout.skipped_lines and not _COMMENT.match(line):
                    _add(found, line.lower(), layout.delimiter, column)
            except (ValueError, csv.Error) as error:
                if (left_out := left_out + 1) <= _NAMED_PROBLEMS:
                    found.problems.append(f"line {number} was left out: {error}")
            if len(found) > MOST_INDICATORS or number > _MOST_LINES:
                raise source.error(f"it has over {MOST_INDICATORS:,} indicators")
        if source.damage:
            raise source.error(source.damage)
        if left_out and not found:
            raise source.error(f"it has no address, network or domain ({found.problems[0]})")
    if left_out > _NAMED_PROBLEMS:
        found.problems.append(f"{left_out - _NAMED_PROBLEMS:,} more lines were left out")
    return found


def _header(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    if cells[:1] == ["#fields"]:
        return (cells[1:], True) if "indicator" in cells else None
    names = list(map(column_name, cells))
    # A comment or a row may have such a word too, as in `192.0.2.1,ip`.
    is_header = not _COMMENT.match("".join(cells)) and not re.search(r"[.:]\w", "".join(cells))
    return (names, True) if is_header and set(names) & set(_TITLES) else None


def _add(found: IndicatorList, line: str, delimiter: str, column: int) -> None:
    kind = next((cell for cell in _CELL.findall(line) if cell.startswith("intel::")), None)
    rest = " ".join(next(csv.reader([line], delimiter=delimiter))[column:]) if column else line
    word, *others = _CELL.findall(_DEFANGED.sub(".", rest)) or [""]
    if kind and kind not in _ZEEK_TYPES:
        raise ValueError(f"{kind:.40} cannot be seen in connections")
    if word in _SINKHOLES and others and not kind:
        word = others[0]
    word = word.partition("#")[0]
    host = match[1] if (match := _HOST.fullmatch(word)) else word
    try:
        network = network_text(host)
    except ValueError:
        found.domains.add(_domain(host))
    else:
        found.networks.add(_routed(network))


def _domain(word: str) -> str:
    if "/" in word and not word[0].isdigit():
        raise ValueError(f"{word!r:.60} is a URL, whose host may serve innocent pages too")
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
