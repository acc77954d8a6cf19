"""`flowgauge threshold`: preview, set and undo the thresholds of a running sensor."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click

from flowgauge.cli import losses, remote
from flowgauge.cli.remote import Remote, columns, figure, rate
from flowgauge.service.state.budget import parse_share
from flowgauge.service.state.wording import share, when

_HISTORY = 10
_PRICE = click.FloatRange(0, min_open=True)
_miss_price = click.option(
    "--miss-price", type=_PRICE, default=10, help="The cost of a missed attack."
)
_false_alarm_price = click.option(
    "--false-alarm-price", type=_PRICE, default=1, help="Of a false alarm."
)
_scope = click.option(
    "--findings",
    "scope",
    is_flag=True,
    callback=lambda _context, _option, given: "findings" if given else "connections",
    help="The threshold of behaviour findings, not that of connections.",
)


@click.group(short_help="Preview, set or undo a running sensor's threshold.")
def threshold() -> None:
    """Tune a running service. FLOWGAUGE_TOKEN holds the token, if one is needed."""


@threshold.command()
@_scope
@remote.connected
def show(service: Remote, scope: str) -> None:
    """The threshold in force, and its latest changes."""
    if service.has_no_sensor:
        name = "default_finding_threshold" if scope == "findings" else "default_threshold"
        default = service.sensors[name]
        service.show(
            {"threshold": default},
            lambda _: [f"There is no sensor yet. One would start at {default:g}."],
        )
        return
    history = service.get("/threshold/changes", scope=scope, limit=_HISTORY)["items"]
    service.show(service.get() | {"history": history}, partial(_with_history, scope))


@threshold.command()
@click.argument("value", type=parse_share, required=False)
@click.option(
    "--period", help="run, weekend, a duration like 1h, or FROM..TO.  [default: run; 7d if live]"
)
@click.option("--run", metavar="ID", help="An earlier run.")
@_scope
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
@click.option(
    "--false-incidents-a-day",
    type=_PRICE,
    metavar="N",
    help="With --findings, follow this rate of false incidents.",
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
@losses.yes
@_scope
@remote.lasting
@remote.reason
@remote.connected
def set_(
    service: Remote,
    value: float | None,
    fp_rate: float | None,
    incidents_an_hour: float | None,
    false_incidents_a_day: float | None,
    least_cost: bool,
    create: bool,
    yes: bool,
    scope: str,
    seconds: float | None,
    reason: str,
    **limits: float | None,
) -> None:
    """Set the threshold to VALUE, or set a policy that moves it."""
    targets = {"fp_rate": fp_rate, "incidents_an_hour": incidents_an_hour}
    targets["false_incidents_a_day"] = false_incidents_a_day
    goals = [goal for goal, target in targets.items() if target is not None]
    goals += ["least_cost"] if least_cost else []
    if len(goals) > 1 or (not goals and value is None):
        raise click.UsageError(
            "Give VALUE, or one of --fp-rate, --incidents-an-hour, --false-incidents-a-day "
            "and --least-cost."
        )
    given = {name: limit for name, limit in limits.items() if limit is not None}
    if not goals and given.keys() & {"floor", "ceiling", "step"}:
        raise click.UsageError("--floor, --ceiling and --step belong to a policy.")
    policy = {"goal": goals[0], "target": targets.get(goals[0]), **given} if goals else None
    if create or service.has_no_sensor:
        service.change("PUT", "")
    is_checked = value is not None and losses.can_be_checked(service)
    if is_checked and value > _of_scope(scope, service.get())["threshold"]:
        losses.warn_of_losses(service, yes, scope=scope, threshold=value)
    body = {"threshold": value, "policy": policy, "for_seconds": seconds, "reason": reason}
    service.show(service.change("PUT", "/threshold", scope=scope, **body), partial(_setting, scope))


@threshold.command()
@_scope
@remote.reason
@remote.connected
def undo(service: Remote, scope: str, reason: str) -> None:
    """Take back the change in force. Again, and the one before goes too."""
    status = service.change("POST", "/threshold/undo", scope=scope, reason=reason)
    service.show(status, partial(_setting, scope))


@threshold.command()
@_scope
@remote.reason
@remote.connected
def end_policy(service: Remote, scope: str, reason: str) -> None:
    """End the policy, and keep the threshold that it has reached."""
    status = service.change("POST", "/threshold/end-policy", scope=scope, reason=reason)
    service.show(status, partial(_setting, scope))


def _policy(policy: dict[str, Any]) -> str:
    goal = {
        "fp_rate": "a false-positive rate of {target:.2%}",
        "incidents_an_hour": "a budget of {target:g} an hour for incidents above low",
        "false_incidents_a_day": "a budget of {target:g} a day for false incidents above low",
        "least_cost": "least cost at {miss_price:g} a miss and {false_alarm_price:g} a false alarm",
    }[policy["goal"]]
    return (goal + ", between {floor:g} and {ceiling:g}").format(**policy)


def _of_scope(scope: str, status: dict[str, Any]) -> Any:
    return status["findings"] if scope == "findings" else status


def _setting(scope: str, status: dict[str, Any]) -> Iterator[str]:
    setting = _of_scope(scope, status)
    name = "findings threshold" if scope == "findings" else "threshold"
    until = f" until {when(setting['expires'])}" if setting["expires"] else ""
    yield f"The {name} of {status['sensor']} is {setting['threshold']:g}{until}."
    if setting["policy"]:
        yield f"It follows {_policy(setting['policy'])}."
    if setting["policy_holds"]:
        yield f"The policy is holding still: {setting['policy_holds']}."
    if setting["policy_note"]:
        yield f"On recent traffic, {setting['policy_note']}."


def _outcome(change: dict[str, Any]) -> Iterator[str]:
    """The policy and the lifetime that were in force after it."""
    action, policy = change["action"], change["policy"] and _policy(change["policy"])
    if action in ("undo", "expiry"):
        yield f"back to {f'following {policy}' if policy else 'a fixed threshold'}"
    elif action == "policy":
        yield f"follows {policy}"
    if change["expires"] and action != "step":
        yield f"until {when(change['expires'])}"


def _with_history(scope: str, status: dict[str, Any]) -> Iterator[str]:
    yield from _setting(scope, status)
    rows = [
        [
            when(c["time"]),
            c["who"],
            c["action"],
            f"{c['before']:g} -> {c['threshold']:g}",
            "; ".join(filter(None, [c["reason"], *_outcome(c)])),
        ]
        for c in status["history"]
    ]
    if rows:
        yield from ["", *columns([["When", "Who", "What", "Threshold", "Why"], *rows], wrap=True)]


def _count(name: str) -> Callable[[Any], str]:
    """Shows one cell of the confusion matrix, with its interval if it is an estimate."""

    def cell(outlook: dict[str, Any]) -> str:
        bounds = (outlook["rates"]["count_intervals"] or {}).get(name)
        return figure(outlook["rates"][name]) + (
            " ({:,} to {:,})".format(*bounds) if bounds else ""
        )

    return cell


_ROWS: dict[str, Callable[[Any], str]] = {
    "Threshold": lambda o: f"{o['threshold']:g}",
    "Alerts": lambda o: figure(o["alerts"]),
    "Incidents an hour, about": lambda o: figure(o["incidents_an_hour"], ",.1f"),
    "Attacks caught": _count("tp"),
    "Attacks missed": _count("fn"),
    "False alarms": _count("fp"),
    "TP rate": lambda o: rate(o["rates"], "tp"),
    "FP rate": lambda o: rate(o["rates"], "fp"),
    "Precision": lambda o: figure(o["rates"]["precision"], ".2%"),
    "Lift": lambda o: figure(o["rates"]["lift"], ".2f"),
    "Cost": lambda o: figure(o["cost"], ",.0f"),
}
_FINDING_ROWS: dict[str, Callable[[Any], str]] = {
    "Threshold": _ROWS["Threshold"],
    "Findings raised": _ROWS["Alerts"],
    "Of them, above low": lambda o: figure(o["incidents"]),
    "Above low, an hour": lambda o: figure(o["incidents_an_hour"], ",.2f"),
    "True incidents": _count("tp"),
    "True, not raised": _count("fn"),
    "False incidents": _count("fp"),
}
_HOST_ROWS: dict[str, Callable[[Any], str]] = {
    "Compromised hosts caught": lambda h: share(h["caught"], h["compromised"], h["tp_interval"]),
    "Clean hosts accused": lambda h: share(h["accused"], h["clean"], h["fp_interval"]),
    "Attacks caught": lambda h: share(h["attacks_caught"], h["attacks"], h["attack_tp_interval"]),
    "False incidents a day": lambda h: figure(h["false_incidents_a_day"], ",.1f"),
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
    scope = preview["scope"]
    yield f"Period {preview['period']}: {current['connections']:,} {scope}{span}."
    if scope == "connections":
        yield _BASIS[current["rates"]["basis"]].format(**current["rates"])
    cells = _FINDING_ROWS if scope == "findings" else _ROWS
    rows = [[name, cell(current), cell(proposed)] for name, cell in cells.items()]
    if scope == "findings":  # verdicts on them are counted only if there are any
        rows = [row for row in rows if "unknown" not in row]
    yield from ["", *columns([["", "In force", "Proposed"], *rows])]
    if hosts := preview["hosts"]:
        rows = [
            [n, cell(hosts["current"]), cell(hosts["proposed"])] for n, cell in _HOST_ROWS.items()
        ]
        yield from ["", *columns([[f"From {hosts['basis']}", "In force", "Proposed"], *rows])]
    added = [
        [f"{near['probability']:.3f}", near["priority"], near["summary"]]
        for near in preview["near_findings"]
        if proposed["threshold"] <= near["probability"] < current["threshold"]
    ]
    if added:
        yield from ["", *columns([["Probability", "Priority", "It would also raise"], *added])]
