from collections.abc import Callable, Iterator
from typing import Any

import click

from flowgauge.cli import remote
from flowgauge.cli.remote import Remote, columns, figure, rate, when
from flowgauge.service.state.budget import parse_share

_HISTORY = 10
_PRICE = click.FloatRange(0, min_open=True)
_miss_price = click.option(
    "--miss-price", type=_PRICE, default=10, help="The cost of a missed attack."
)
_false_alarm_price = click.option(
    "--false-alarm-price", type=_PRICE, default=1, help="Of a false alarm."
)


@click.group(short_help="Preview, set or undo a running sensor's threshold.")
def threshold() -> None:
    """Tune a running service. FLOWGAUGE_TOKEN holds the token, if one is needed."""


@threshold.command()
@remote.connected
def show(service: Remote) -> None:
    """The threshold in force, and its latest changes."""
    if service.has_no_sensor:
        default = {"threshold": service.sensors["default_threshold"]}
        service.show(
            default,
            lambda _: [
                "There is no sensor yet. One would start at {threshold:g}.".format(**default)
            ],
        )
        return
    history = service.get("/changes", subject="threshold", limit=_HISTORY)["items"]
    service.show(service.get() | {"history": history}, _with_history)


@threshold.command()
@click.argument("value", type=parse_share, required=False)
@click.option(
    "--period", help="run, weekend, a duration like 1h, or FROM..TO.  [default: run; 7d if live]"
)
@click.option("--run", metavar="ID", help="An earlier run.")
@_miss_price
@_false_alarm_price
@remote.connected
def preview(service: Remote, value: float | None, **choices: Any) -> None:
    """What VALUE would have done, beside the threshold in force. Changes nothing."""
    service.show(service.get("/preview", threshold=value, **choices), _preview)


@threshold.command("set")
@click.argument("value", type=parse_share, required=False)
@click.option(
    "--fp-rate", type=parse_share, metavar="SHARE", help="Follow this false-positive rate."
)
@click.option(
    "--incidents-an-hour", type=_PRICE, metavar="N", help="Follow this rate of incidents."
)
@click.option("--least-cost", is_flag=True, help="Follow the cheapest threshold at the two prices.")
@_miss_price
@_false_alarm_price
@click.option("--floor", type=parse_share, metavar="P", help="A policy's lowest.  [default: 0.1]")
@click.option(
    "--ceiling", type=parse_share, metavar="P", help="A policy's highest.  [default: 0.9]"
)
@click.option(
    "--step", type=parse_share, metavar="P", help="Its most in a minute.  [default: 0.05]"
)
@click.option("--create", is_flag=True, help="Make the sensor if it has had no traffic yet.")
@remote.lasting
@remote.reason
@remote.connected
def set_(
    service: Remote,
    value: float | None,
    fp_rate: float | None,
    incidents_an_hour: float | None,
    least_cost: bool,
    create: bool,
    seconds: float | None,
    reason: str,
    **limits: float | None,
) -> None:
    """Set the threshold to VALUE, or set a policy that moves it."""
    targets = {"fp_rate": fp_rate, "incidents_an_hour": incidents_an_hour}
    goals = [goal for goal, target in targets.items() if target is not None]
    goals += ["least_cost"] if least_cost else []
    if len(goals) > 1 or (not goals and value is None):
        raise click.UsageError(
            "Give VALUE, or one of --fp-rate, --incidents-an-hour and --least-cost."
        )
    given = {name: limit for name, limit in limits.items() if limit is not None}
    if not goals and given.keys() & {"floor", "ceiling", "step"}:
        raise click.UsageError("--floor, --ceiling and --step belong to a policy.")
    policy = {"goal": goals[0], "target": targets.get(goals[0]), **given} if goals else None
    if create or service.has_no_sensor:
        service.change("PUT", "")
    body = {"threshold": value, "policy": policy, "for_seconds": seconds, "reason": reason}
    service.show(service.change("PUT", "/threshold", **body), _setting)


@threshold.command()
@remote.reason
@remote.connected
def undo(service: Remote, reason: str) -> None:
    """Take back the change in force. Again, and the one before goes too."""
    service.show(service.change("POST", "/threshold/undo", reason=reason), _setting)


def _policy(policy: dict[str, Any]) -> str:
    goal = {
        "fp_rate": "a false-positive rate of {target:.2%}",
        "incidents_an_hour": "{target:g} incidents an hour",
        "least_cost": "least cost at {miss_price:g} a miss and {false_alarm_price:g} a false alarm",
    }[policy["goal"]]
    return (goal + ", between {floor:g} and {ceiling:g}").format(**policy)


def _setting(status: dict[str, Any]) -> Iterator[str]:
    until = f" until {when(status['expires'])}" if status["expires"] else ""
    yield f"The threshold of {status['sensor']} is {status['threshold']:g}{until}."
    if status["policy"]:
        yield f"It follows {_policy(status['policy'])}."
    if status["policy_holds"]:
        yield f"The policy is holding still: {status['policy_holds']}."


def _with_history(status: dict[str, Any]) -> Iterator[str]:
    yield from _setting(status)
    rows = [
        [
            when(c["time"]),
            c["who"],
            c["action"],
            f"{c['before']:g} -> {c['threshold']:g}",
            c["reason"],
        ]
        for c in status["history"]
    ]
    if rows:
        yield from ["", *columns([["When", "Who", "What", "Threshold", "Why"], *rows])]


_ROWS: dict[str, Callable[[Any], str]] = {
    "Threshold": lambda o: f"{o['threshold']:g}",
    "Alerts": lambda o: figure(o["alerts"]),
    "Incidents an hour, about": lambda o: figure(o["incidents_an_hour"], ",.1f"),
    "Attacks caught": lambda o: figure(o["rates"]["tp"]),
    "Attacks missed": lambda o: figure(o["rates"]["fn"]),
    "False alarms": lambda o: figure(o["rates"]["fp"]),
    "TP rate": lambda o: rate(o["rates"], "tp"),
    "FP rate": lambda o: rate(o["rates"], "fp"),
    "Precision": lambda o: figure(o["rates"]["precision"], ".2%"),
    "Lift": lambda o: figure(o["rates"]["lift"], ".2f"),
    "Cost": lambda o: figure(o["cost"], ",.0f"),
}
_BASIS = {
    "labels": "Counted from {attack_labels:,.0f} attack and {normal_labels:,.0f} normal labels.",
    "verdicts": "Estimated from random verdicts worth {attack_labels:.0f} attacks and "
    "{normal_labels:.0f} normal connections; a class needs 10.",
    "none": "Error rates need labels: replay with --labels, or answer the review queue.",
}


def _preview(preview: dict[str, Any]) -> Iterator[str]:
    current, proposed = preview["current"], preview["proposed"]
    span = f" in {current['hours']:,.2f} hours" if current["hours"] else ""
    yield f"Period {preview['period']}: {current['connections']:,} connections{span}."
    yield _BASIS[current["rates"]["basis"]].format(**current["rates"])
    rows = [[name, cell(current), cell(proposed)] for name, cell in _ROWS.items()]
    yield from ["", *columns([["", "In force", "Proposed"], *rows])]
