"""`flowgauge replay`."""

import contextlib
import io
import json
import math
import os
import stat
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowgauge.cli import options, remote, sending
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.state.budget import Budget

if TYPE_CHECKING:
    from flowgauge.feature_extractor.labels.labeller import Labeller
    from flowgauge.feature_extractor.labels.rules import Rules
    from flowgauge.service.config import Config
    from flowgauge.service.ingest.destination import Destination
    from flowgauge.service.ingest.sender import Sender

_TOP = 10
_BRIEFLY = ("id", "priority", "summary", "activity", "src", "dst", "port")


def _speed(text: str) -> float:
    speed = math.inf if text.lower() == "max" else float(text.lower().removesuffix("x"))
    if not speed > 0:
        raise ValueError("give a multiple of the recorded speed, or max")
    return speed


@click.command(short_help="Feed captures, logs, tables or an interface to a service.")
@click.argument("inputs", metavar="INPUT...", nargs=-1, type=options.PATH)
@click.option("--url", envvar="FLOWGAUGE_URL", help="The service, such as http://127.0.0.1:8470.")
@click.option("--kafka", metavar="BOOTSTRAP", help="Publish to this cluster instead.")
@click.option(
    "--sensor", type=remote.sensor_name, metavar="NAME", help="[default: replay, or live]"
)
@click.option("--speed", type=_speed, default="max", metavar="N|max", help="1 is as recorded.")
@options.home
@options.labels
@options.learning
@click.option("--review", is_flag=True, help="Ask the review queue, not the labels, for answers.")
@click.option("--packets", is_flag=True, help="Send packets, payload and all, instead of records.")
@click.option("--interface", metavar="NAME", help="Forward this interface until stopped.")
@click.option("--filter", metavar="BPF", help="Forward only these packets.")
@options.config
@options.as_json
def replay(
    inputs: tuple[Path, ...],
    url: str | None,
    kafka: str | None,
    sensor: str | None,
    speed: float,
    home: list[str] | None,
    labels: Path | None,
    label: str | None,
    label_offset: float | None,
    label_budget: Budget,
    label_delay: int,
    seed: int,
    review: bool,
    packets: bool,
    interface: str | None,
    filter: str | None,
    config: Path | None,
    as_json: bool,
) -> None:
    """Send the input as a new run, which starts from the sensor's promoted model.

    With --url it waits for the result. FLOWGAUGE_TOKEN holds the token, if one is needed.
    """
    if bool(inputs) == bool(interface):
        raise click.UsageError("Give INPUT or --interface.")
    if interface and (labels or label or packets):
        raise click.UsageError("An interface is forwarded as records, without labels.")
    if filter and not interface:
        raise click.UsageError("--filter needs --interface.")
    from flowgauge.cli.progress import progress_bar
    from flowgauge.cli.summary import show
    from flowgauge.feature_extractor.base.allocator import reuse_freed_memory
    from flowgauge.feature_extractor.reading import Reading
    from flowgauge.feature_extractor.sources.pacing import Pacer
    from flowgauge.service.config import Config
    from flowgauge.service.ingest.replay import Replay
    from flowgauge.service.state.messages.traffic import Begin
    from flowgauge.service.state.names import DEFAULT_SENSOR

    reuse_freed_memory()
    labeller = options.open_labeller(labels, label, label_offset)
    settings = Config.load(config)
    with contextlib.closing(
        sending.destination(url, kafka, config, "interface" if interface else "replay")
    ) as destination:
        if interface:
            _forward(interface, filter, sending.sender(sensor, home), destination, settings)
            return
        begin = Begin(
            sensor=sensor or DEFAULT_SENSOR,
            who=os.environ.get("USER", ""),
            name=", ".join(click.format_filename(path.name) for path in inputs)[:200],
            budget=label_budget,
            label_delay=label_delay,
            seed=seed,
            answers=not review,
            packets=packets,
            home=home or [],
            rules=_as_rules(labeller) if packets else None,
        )
        pacer = None if speed == math.inf else Pacer(speed)
        # A stop is the usual end of a stream. A recording is interrupted by it.
        stop = sending.stop_on_signals() if _is_one_pipe(inputs) and not pacer else None
        if stop:
            destination.retries.end_with(stop)
        with progress_bar("Replaying") as on_progress:
            reading = Reading(
                inputs, labeller, on_progress, pacer, settings.names, live=True, stop=stop
            )
            run = Replay(destination.send, begin)
            (run.send_packets if packets else run.send_records)(reading)
    summary = asdict(reading.summary) | {"sensor": begin.sensor, "run": begin.id}
    if url and run.receipt:
        summary |= _most_urgent(url, begin.sensor, begin.id)
    show(_with_result(summary, run.receipt, packets), as_json)


def _is_one_pipe(inputs: tuple[Path, ...]) -> bool:
    if len(inputs) > 1:
        return False
    return not stat.S_ISREG(os.fstat(0).st_mode) if str(inputs[0]) == "-" else inputs[0].is_fifo()


def _forward(
    name: str, wanted: str | None, sender: "Sender", destination: "Destination", settings: "Config"
) -> None:
    from flowgauge.feature_extractor.sources.live import Interface
    from flowgauge.service.ingest.live import filter_without, forward

    with contextlib.closing(Interface(name, filter_without(destination.peers(), wanted))) as link:
        stop = sending.stop_on_signals()
        click.echo(f"Forwarding {name} as sensor {sender.sensor}. Ctrl-C ends it.", err=True)
        forward(link, sender, destination, settings, stop)


def _as_rules(labeller: "Labeller") -> "Rules | None":
    from flowgauge.feature_extractor.labels.labeller import OneLabel
    from flowgauge.feature_extractor.labels.rules import Rules
    from flowgauge.feature_extractor.labels.sessions import Sessions

    if isinstance(labeller, Sessions):
        raise click.UsageError("A session list is matched to records here, so leave out --packets.")
    if isinstance(labeller, OneLabel):
        return Rules.for_all(labeller.name)
    return labeller if isinstance(labeller, Rules) else None


def _most_urgent(url: str, sensor: str, run: str) -> dict[str, Any]:
    """Of the run. Nothing if the token may send traffic but not read."""
    from flowgauge.eval.metrics.dataset import defined

    query = {"sensor": sensor, "run": run, "order": "urgent", "limit": _TOP}
    with contextlib.suppress(InputError), contextlib.closing(remote.client(url)) as client:
        incidents = client.get("/incidents", **query)["items"]
        own = [
            one["id"]
            for one in client.get("/intrusions", sensor=sensor)["items"]
            if any(incident.startswith(f"{run}-") for incident in one["incidents"])
        ]
        told = io.BytesIO()
        if own:  # in one request, since each joins all the sensor's incidents anew
            client.download("/intrusions/export", told, format="json", sensor=sensor, id=own[:_TOP])
        return {
            "top_incidents": [{name: one[name] for name in _BRIEFLY} for one in incidents],
            "intrusions": len(own),
            "top_intrusions": defined(list(map(json.loads, told.getvalue().splitlines()))),
        }
    return {}


def _with_result(summary: dict[str, Any], receipt: Any, extracted_there: bool) -> dict[str, Any]:
    """Adds the service's report of the run, under the names that `score` uses."""
    from flowgauge.eval.metrics.dataset import defined

    if not (run := receipt and receipt["run"]):
        return summary
    names = "connections threshold alerts alerts_by_activity suppressed incidents lost drift"
    names += " labels_asked labels_learned refits_adopted refits_refused"
    names += " incidents_by_priority findings suppressed_findings home home_assumed"
    result = {name: run[name] for name in names.split()} | (figures := run["figures"] or {})
    result["by_host"] = defined(run["by_host"])
    if extracted_there:
        labelled = figures.get("attacks", 0) + figures.get("normal", 0)
        result |= {"skipped_packets": run["counts"]["skipped"], "events": run["counts"]["events"]}
        result |= {"unlabelled_connections": run["connections"] - labelled}
    warnings = [*summary["warnings"], *run["warnings"], run["warning"]]
    result["warnings"] = list(dict.fromkeys(filter(None, warnings)))
    return summary | result
