"""How a kind of synthetic attack is declared."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from flowgauge.eval.drill.script import Script

LEVELS = ("loud", "moderate", "faint")
MINUTE, HOUR = 60, 3600


class Level(NamedTuple):
    """One way to carry it out."""

    description: str
    write: Callable[[Script], None]


class Kind(NamedTuple):
    """Its levels go from loud to faint. With two, there is no moderate one."""

    name: str
    levels: list[Level]
    needs: tuple[str, ...] = ()  # what a feed must show for it to be seen well
    activities: tuple[str, ...] = ()  # of incidents that catch it although they name no peer


def levels(write: Callable[..., None], *ways: tuple[Any, ...]) -> list[Level]:
    """Each way is a description, and then the arguments that follow the script."""
    return [Level(text, partial(_written, write, arguments)) for text, *arguments in ways]


def _written(write: Callable[..., None], arguments: list[Any], script: Script) -> None:
    write(script, *arguments)
