"""What public lists say of a name or an address. They come with MISP's warning lists."""

import functools
import json
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal

from flowgauge.service.detector.behaviour.context_index import ByNetwork

Standing = Literal["well_known", "dynamic_dns", "open_hosting", "unlisted"]

_POPULAR = ("cisco_top20k", "tranco10k")
_VENDORS_NETWORKS = ("apple", "akamai", "microsoft-office365-ip")  # not clouds, which anyone rents
# The large public resolvers, and the addresses at which clouds serve their own guests.
_INFRASTRUCTURE = frozenset(
    """8.8.8.8 8.8.4.4 1.1.1.1 1.0.0.1 9.9.9.9 149.112.112.112 208.67.222.222 208.67.220.220
    4.2.2.1 4.2.2.2 114.114.114.114 223.5.5.5 223.6.6.6 119.29.29.29 180.76.76.76 77.88.8.8
    2001:4860:4860::8888 2001:4860:4860::8844 2606:4700:4700::1111 2606:4700:4700::1001 2620:fe::fe
    169.254.169.254 169.254.169.123 169.254.170.2 fd00:ec2::254 168.63.129.16 100.100.100.200
    """.split()  # noqa: SIM905
)


@functools.cache
def _entries(*lists: str) -> frozenset[str]:
    """Read from the files, since the package's own loader takes seconds to read all its lists."""
    folder = "pymispwarninglists/data/misp-warninglists/lists"
    paths = (
        distribution("pymispwarninglists").locate_file(f"{folder}/{n}/list.json") for n in lists
    )
    return frozenset(
        entry for path in paths for entry in json.loads(Path(str(path)).read_bytes())["list"]
    )


def _is_under(name: str, domains: frozenset[str]) -> bool:
    labels = name.split(".")
    above = (".".join(labels[at:]) for at in range(len(labels) - 1))
    return any(domain in domains or f".{domain}" in domains for domain in above)


@functools.lru_cache(1 << 12)
def standing(name: str, domain: str) -> Standing:
    """A name that anyone can host under earns no trust from the domain above it."""
    label, _, parent = name.partition(".")
    if label != "www" and _is_under(parent, _entries("dynamic-dns")):
        return "dynamic_dns"
    if _is_under(name, _entries("lots-project")):
        return "open_hosting"
    return "well_known" if domain in _entries(*_POPULAR) else "unlisted"


def address_echoes() -> list[str]:
    """The names of services that tell a caller its public address."""
    return sorted(name.lstrip(".") for name in _entries("whats-my-ip", "findip-host"))


def is_infrastructure(address: str) -> bool:
    """A public resolver, or a cloud's metadata or agent service."""
    return address in _INFRASTRUCTURE


@functools.lru_cache(1 << 12)
def is_vendors(address: str) -> bool:
    """In the networks of a large vendor's own services."""
    return bool(_vendors().values_for(address))


def is_cdn(address: str) -> bool:
    """In a network that fronts anybody's sites."""
    return bool(_cdns().values_for(address))


@functools.cache
def _cdns() -> ByNetwork[bool]:
    return ByNetwork(dict.fromkeys(_entries("cloudflare", "fastly", "akamai"), True))


@functools.cache
def _vendors() -> ByNetwork[bool]:
    return ByNetwork(dict.fromkeys(_entries(*_VENDORS_NETWORKS), True))
