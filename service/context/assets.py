"""The asset file: a table of addresses, with names and roles."""

import difflib
import re
from pathlib import Path
from typing import get_args

from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import column_name, find_layout, read_delimited
from flowgauge.service.context.spelling import network_text
from flowgauge.service.detector.behaviour.context import Role
from flowgauge.service.detector.identities import Asset

ROLES: tuple[Role, ...] = get_args(Role)
MOST_ASSETS = 100_000

_COLUMNS = ("address", "name", "roles", "sensor")
_ALIASES = {
    **dict.fromkeys(["ip", "ips", "ip_address", "ip_addresses", "addresses", "network"], "address"),
    **dict.fromkeys(["hostname", "host_name", "asset", "asset_name"], "name"),
    "role": "roles",
}
_ROLE_ALIASES = {"dns": "resolver", "dns resolver": "resolver", "vulnerability scanner": "scanner"}


def read_assets(path: Path) -> list[Asset]:
    """Raises `InputError`, naming the line, for a row that cannot be read."""
    with Source(path) as source:
        if not (layout := find_layout(source, _header)):
            raise source.error("it needs a header with `address`, and `name` or `role`")
        assets, rows = [], 0
        for cells in read_delimited(source, layout, _COLUMNS):
            columns = (cells.text(name).to_pylist() for name in _COLUMNS)
            for row, (addresses, name, roles, sensor) in enumerate(zip(*columns, strict=True)):
                try:
                    known = tuple(_role(word) for word in _listed(roles, r"[,;|]"))
                except ValueError as error:
                    raise cells.error(row, "roles", str(error)) from None
                try:
                    listed = list(map(network_text, _listed(addresses, r"[\s,;|]")))
                except ValueError:
                    raise cells.error(row, "address", "is not an address or a network") from None
                name = name and " ".join(name.split())[:100]
                assets += [
                    Asset(address, name, known, sensor and sensor.lower()) for address in listed
                ]
            rows += len(cells)
            if len(assets) > MOST_ASSETS:
                raise source.error(f"it lists over {MOST_ASSETS:,} addresses")
        if rows and not assets:
            raise source.error("its column `address` is empty")
    return assets


def _header(cells: list[str]) -> tuple[list[str], bool] | None:
    names = [_ALIASES.get(name, name) for name in map(column_name, cells)]
    return (names, True) if "address" in names and {"name", "roles"} & set(names) else None


def _listed(cell: str | None, separator: str) -> list[str]:
    return [word.strip() for word in re.split(separator, cell or "") if word.strip()]


def _role(text: str) -> str:
    """A role that the detector does not know is kept as a label, unless it looks misspelt."""
    label = " ".join(text.lower().replace("_", " ").replace("-", " ").split())[:40]
    short = label.removesuffix(" server")
    if (role := _ROLE_ALIASES.get(short, short)) in ROLES:
        return role
    if near := difflib.get_close_matches(short, ROLES, 1, 0.8):
        raise ValueError(f"is not a role; did you mean {near[0]}?")
    return label
