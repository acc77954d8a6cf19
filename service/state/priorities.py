"""How urgent an incident is, and which way it points."""

from typing import Literal

Priority = Literal["low", "medium", "high"]
Direction = Literal["inbound", "outbound", "internal", "external", "unknown"]

PRIORITIES: tuple[Priority, ...] = ("low", "medium", "high")  # a position is a rank
