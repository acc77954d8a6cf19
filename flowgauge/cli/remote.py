"""What the commands that talk to a running service share."""

import functools
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from flowgauge.cli import options
from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.state.names import DEFAULT_ADDRESS, DEFAULT_SENSOR, SENSOR_PATTERN, is_drill

if TYPE_CHECKING:
    from flowgauge.service.ingest.client import Client

_NARROWEST_PROSE = 30  # characters

reason = click.option("--reason", default="", help="Why, for the audit record.")
limit = click.option("--limit", type=click.IntRange(1, 1000), default=20, help="The most to list.")
lasting = click.option(
    "--for", "seconds", type=options.duration, metavar="DURATION", help="Expire after, say, 2h."
)


def sensor_name(text: str) -> str:
    """Raises `ValueError` for one that the service would refuse."""
    if not re.fullmatch(SENSOR_PATTERN, text):
        raise ValueError(
            "a sensor's name is up to 64 letters, digits, dots, dashes and underscores"
        )
    return text


def client(url: str) -> "Client":
    """With the token from the environment."""
    # httpx does without its own command line if that cannot be imported, and starts twice as fast.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from flowgauge.service.ingest.client import Client

    return Client(url, os.environ.get("FLOWGAUGE_TOKEN"))


@dataclass
class Remote:
    """A running service, the sensor that was named if any, and how to print its answers."""

    client: "Client"
    named: str | None
    as_json: bool

    @functools.cached_property
    def sensors(self) -> Any:
        """The service's list of them, asked for once."""
        return self.client.get("/sensors")

    @property
    def has_no_sensor(self) -> bool:
        """Whether none was named and none exists."""
        return not self.named and not self.sensors["items"]

    @property
    def sensor(self) -> str:
        """The one named, or the only one besides drills, or the one that a replay would make."""
        if self.named:
            return self.named
        listed = self.sensors["items"]
        names = [s["sensor"] for s in [s for s in listed if not is_drill(s["run"])] or listed]
        if len(names) > 1:
            raise click.UsageError(f"Choose with --sensor: {', '.join(names)}.")
        return names[0] if names else DEFAULT_SENSOR

    def get(self, path: str = "", **parameters: Any) -> Any:
        """A route under the sensor's."""
        return self.client.get(f"/sensors/{self.sensor}{path}", **parameters)

    def change(self, method: str, path: str, **body: Any) -> Any:
        """Send a change to a route under the sensor's, and wait until it has applied."""
        return self.client.change(method, f"/sensors/{self.sensor}{path}", **body)

    def show(self, answer: Any, lines: Callable[[Any], Iterable[str]]) -> None:
        """Print the answer as JSON, or as the `lines` made of it."""
        for line in [json.dumps(answer)] if self.as_json else map(printable, lines(answer)):
            click.echo(line)


def connected(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command --url, --sensor and --json, as one `Remote`."""

    @click.option(
        "--url", envvar="FLOWGAUGE_URL", default=f"http://{DEFAULT_ADDRESS}", help="The service."
    )
    @click.option("--sensor", type=sensor_name, metavar="NAME", help="Which, if there are several.")
    @options.as_json
    @functools.wraps(command)
    def with_remote(url: str, sensor: str | None, as_json: bool, **rest: Any) -> None:
        command(Remote(client(url), sensor, as_json), **rest)

    return with_remote


def figure(value: float | None, style: str = ",") -> str:
    """A number that may be unknown."""
    return "unknown" if value is None else format(value, style)


def rate(rates: dict[str, Any], name: str) -> str:
    """With its interval."""
    if not (interval := rates[f"{name}_interval"]):
        return "unknown"
    return f"{rates[f'{name}_rate']:.2%} ({interval[0]:.2%} to {interval[1]:.2%})"


def columns(rows: Sequence[Sequence[object]], wrap: bool = False) -> Iterable[str]:
    """An aligned table. With `wrap`, the last column is prose, and is folded to a terminal."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    indent = sum(widths[:-1]) + 2 * len(widths[:-1])
    room = shutil.get_terminal_size().columns - indent if wrap and sys.stdout.isatty() else 0
    for *cells, last in rows:
        start = "".join(f"{cell!s:<{width}}  " for cell, width in zip(cells, widths, strict=False))
        if room >= _NARROWEST_PROSE:
            first, *others = textwrap.wrap(str(last), room) or [""]
            yield from [start + first, *(" " * indent + line for line in others)]
        else:
            yield f"{start}{last}".rstrip()
