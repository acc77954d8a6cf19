"""A table of cases: a row for each compromised host, and one for each clean input."""

import ipaddress
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flowgauge.eval.cases.truth import Compromise, Ends, Network
from flowgauge.feature_extractor.text.cells import Cells
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import column_name, find_layout, read_delimited
from flowgauge.service.detector.home import checked_networks

_COLUMNS = ("input", "home", "host", "peers", "publisher", "family", "minutes", "eve")
_SYNONYMS = {"peer": "peers"}
_SEPARATORS = re.compile(r"[\s,;]+")
_DOMAIN = re.compile(r"([\w-]+\.)+[a-z][\w-]*")


@dataclass(frozen=True)
class Case:
    """An input that is scored alone, and what is known to be in it."""

    name: str  # the input, as the table writes it
    path: Path
    home: tuple[str, ...] = ()
    compromises: tuple[Compromise, ...] = ()  # none if it is clean
    publisher: str = ""
    family: str = ""
    minutes: float | None = None
    eve: Path | None = None  # another detector's alerts on it

    def is_true(self, ends: Ends) -> bool:
        """Whether something reported with these ends is about one of its compromises."""
        return any(compromise.is_at(ends) for compromise in self.compromises)


def read_cases(path: Path, root: Path | None = None) -> list[Case]:
    """In the table's order. Its paths start from `root`, or else from its own folder."""
    cases: dict[Path, Case] = {}
    with Source(path) as source:
        if not (layout := find_layout(source, _recognise)):
            raise source.error("not a table of cases; it needs the columns `input` and `host`")
        for cells in read_delimited(source, layout, _COLUMNS):
            for row, case in enumerate(_rows(cells, root or path.parent)):
                if first := cases.get(case.path):
                    case = _joined(first, case, cells, row)
                cases[case.path] = case
        if not cases:
            raise source.error("it lists no case")
    return list(cases.values())


def _recognise(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    names = [_SYNONYMS.get(name, name) for name in map(column_name, cells)]
    return (names, True) if {"input", "host"} <= set(names) else None


def _rows(cells: Cells, root: Path) -> Iterator[Case]:
    texts = {name: cells.text(name).fill_null("").to_pylist() for name in _COLUMNS}
    homes, hosts, peers = (
        [values[at] for at in positions]
        for values, positions in (
            cells.distinct("home", lambda text: checked_networks(_words(text))),
            cells.distinct("host", lambda text: list(map(_network, _words(text)))),
            cells.distinct("peers", _peers),
        )
    )
    for row, minutes in enumerate(cells.numbers("minutes").tolist()):
        if not (name := texts["input"][row]):
            raise cells.error(row, "input", "is missing")
        if any(peers[row]) and not hosts[row]:
            raise cells.error(row, "host", "is missing, although the row has peers")
        yield Case(
            name=name,
            path=root / name,
            home=tuple(homes[row]),
            compromises=(Compromise(tuple(hosts[row]), *peers[row]),) if hosts[row] else (),
            publisher=texts["publisher"][row],
            family=texts["family"][row],
            minutes=None if math.isnan(minutes) else minutes,
            eve=root / texts["eve"][row] if texts["eve"][row] else None,
        )


def _joined(first: Case, later: Case, cells: Cells, row: int) -> Case:
    if bool(first.compromises) != bool(later.compromises):
        raise cells.error(row, "input", "is listed both as clean and as compromised")
    if later.home and set(later.home) != set(first.home):
        raise cells.error(row, "home", "differs from that of the input's first row")
    return replace(first, compromises=first.compromises + later.compromises)


def _words(text: str) -> list[str]:
    return list(filter(None, _SEPARATORS.split(text.lower())))


def _network(word: str) -> Network:
    return ipaddress.ip_network(word, strict=False)


def _peers(text: str) -> tuple[tuple[Network, ...], tuple[str, ...]]:
    words = [word.removesuffix(".") for word in _words(text)]
    domains = tuple(filter(_DOMAIN.fullmatch, words))
    return tuple(_network(word) for word in words if word not in domains), domains
