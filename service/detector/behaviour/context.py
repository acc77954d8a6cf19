"""What the user has told us about their own hosts, and about known bad peers."""

from dataclasses import dataclass, field
from typing import Literal

Role = Literal["scanner", "resolver", "proxy", "backup"]


@dataclass(frozen=True)
class Context:
    """Addresses and networks are text, as in `10.0.0.5` and `192.0.2.0/24`."""

    roles: dict[str, list[Role]] = field(default_factory=dict)  # by address or network
    bad_networks: dict[str, str] = field(default_factory=dict)  # each with the list that has it
    bad_domains: dict[str, str] = field(default_factory=dict)  # a domain covers its subdomains
