"""The asset file: a table of addresses, with names and roles."""

import difflib
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

from flowgauge.feature_extractor.base.errors import printable
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import column_name, find_layout, read_delimited
from flowgauge.service.context.spelling import closed_up, network_text, networks_of
from flowgauge.service.detector.behaviour.context import Role
from flowgauge.service.detector.identities import Asset

ROLES: tuple[Role, ...] = get_args(Role)
MOST_ASSETS = 100_000

# Titles, without their underscores. Every column of addresses is read, and networks only if there
# is none. A row's name is from the first of these columns that has one.
_ADDRESSES = re.compile(r"(primary|client)?(ip(v?[46])?(s|address|addresses)?|address|addresses)")
_NETWORKS = re.compile(r"network|prefix|subnet")
_NAMES = ("name", "hostname", "asset", "assetname", "computername", "dnsname", "dnshostname")
_ROLES = ("roles", "role", "devicerole")
_LEASE_STATE, _NO_LEASE = "addressstate", ("declined", "expired", "offered")  # Windows's words
_NOTHING = ("-", "\u2014", "n/a", "none")
_ROLE_ALIASES = {"dns": "resolver", "dns resolver": "resolver", "vulnerability scanner": "scanner"}


def read_assets(path: Path) -> list[Asset]:
    """Raises `InputError`, naming the line, for a row that cannot be read."""
    with Source(path) as source:
        if not (layout := find_layout(source, _header)):
            raise source.error("it needs a header with `address`, and `name` or `role`")
        addresses = _address_columns(layout.names)
        wanted = [*addresses, *_NAMES, *_ROLES, "sensor", _LEASE_STATE]
        assets, rows = [], 0
        for cells in read_delimited(source, layout, wanted):
            columns = (cells.text(name).to_pylist() for name in wanted)
            for number, values in enumerate(zip(*columns, strict=True)):
                row = {name: value for name, value in zip(wanted, values, strict=True) if value}
                if row.get(_LEASE_STATE, "").lower() not in _NO_LEASE:
                    assets += _of_row(row, addresses, functools.partial(cells.error, number))
            rows += len(cells)
            if len(assets) > MOST_ASSETS:
                raise source.error(f"it lists over {MOST_ASSETS:,} addresses")
        if rows and not assets:
            raise source.error(f"its column `{addresses[0]}` is empty")
    return assets


def _of_row(
    row: dict[str, str], address_columns: list[str], error: Callable[[str, str], Exception]
) -> list[Asset]:
    name = next((_tidied(row[title]) for title in _NAMES if title in row), None)
    roles, addresses = [], []
    for title in _ROLES:
        try:
            roles += [_role(word) for word in _listed(row.get(title), r"[,;|]")]
        except ValueError as fault:
            raise error(title, str(fault)) from None
    for title in address_columns:
        try:
            for word in _listed(closed_up(row.get(title, "")), r"[\s,;|]"):
                addresses += _covered_by(word, is_named=bool(name))
        except ValueError:
            raise error(title, "is not an address or a network") from None
    sensor = row.get("sensor", "").lower() or None
    return [Asset(address, name, tuple(roles), sensor) for address in dict.fromkeys(addresses)]


def _tidied(name: str) -> str:
    """A DHCP client chooses its own name, and may put a terminal's codes in it."""
    return printable(" ".join(name.replace("\0", " ").split()))[:100]


def _covered_by(word: str, is_named: bool) -> list[str]:
    """Inventories write an interface with its subnet's length: 10.0.1.200/24 is one address."""
    address, has_length, _ = word.partition("/")
    if not has_length:
        return networks_of(word)
    own, network = network_text(address), network_text(word)
    is_link = is_named and network.endswith("/127" if ":" in network else "/31")
    return [network if network.partition("/")[0] == own and not is_link else own]


def _header(cells: list[str]) -> tuple[list[str], bool] | None:
    names = [column_name(cell).replace("_", "") for cell in cells]
    return (names, True) if _address_columns(names) and {*_NAMES, *_ROLES} & set(names) else None


def _address_columns(names: Sequence[str]) -> list[str]:
    return list(filter(_ADDRESSES.fullmatch, names)) or list(filter(_NETWORKS.fullmatch, names))


def _listed(cell: str | None, separator: str) -> list[str]:
    words = (word.strip() for word in re.split(separator, cell or ""))
    return [word for word in words if word and word.lower() not in _NOTHING]


def _role(text: str) -> str:
    """A role that the detector does not know is kept as a label, unless it looks misspelt."""
    label = " ".join(text.lower().replace("_", " ").replace("-", " ").split())[:40]
    short = label.removesuffix(" server")
    if (role := _ROLE_ALIASES.get(short, short)) in ROLES:
        return role
    if near := difflib.get_close_matches(short, ROLES, 1, 0.8):
        raise ValueError(f"is not a role; did you mean {near[0]}?")
    return label
