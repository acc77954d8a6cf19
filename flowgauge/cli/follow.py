"""`flowgauge follow`."""

import contextlib
import logging
import math
from pathlib import Path

import click

from flowgauge.cli import options, remote, sending


@click.command(short_help="Feed a live sensor from logs or captures that keep growing.")
@click.argument("paths", metavar="PATH...", nargs=-1, type=options.PATH)
@click.option("--url", envvar="FLOWGAUGE_URL", help="The service, such as http://127.0.0.1:8470.")
@click.option(
    "--kafka", metavar="BOOTSTRAP", help="Publish to this cluster, or read --topic in it."
)
@click.option(
    "--topic", "topics", multiple=True, metavar="NAME", help="Follow this topic. Repeatable."
)
@click.option("--sensor", type=remote.sensor_name, metavar="NAME", help="[default: live]")
@click.option(
    "--state",
    type=options.PATH,
    metavar="DIR",
    help="Where to keep the position.  [default: in the user's state folder]",
)
@click.option(
    "--since",
    type=options.past_moment,
    metavar="WHEN",
    help="At the first start, leave out what is older: 2h, a time, or now.",
)
@options.home
@options.config
def follow(
    paths: tuple[Path, ...],
    url: str | None,
    kafka: str | None,
    topics: tuple[str, ...],
    sensor: str | None,
    state: Path | None,
    since: float | None,
    home: list[str] | None,
    config: Path | None,
) -> None:
    """Send Zeek logs, Suricata EVE, flow exports or captures to a live sensor as they are written.

    PATH is a file, a folder, or - for standard input. It starts with what is there, resumes where
    it stopped, and counts each row once. FLOWGAUGE_TOKEN holds the token, if one is needed.
    """
    if bool(paths) == bool(topics):
        raise click.UsageError("Give PATH or --topic.")
    if topics and not kafka:
        raise click.UsageError("--topic needs --kafka, for the cluster that has the topic.")
    stop = sending.stop_on_signals()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")

    from flowgauge.feature_extractor.base.errors import printable
    from flowgauge.service.config import Config
    from flowgauge.service.ingest.follow import opening

    settings = Config.load(config, kafka={"bootstrap": kafka})
    sender = sending.sender(sensor, home)._replace(names=settings.names)
    since = -math.inf if since is None else since
    cluster = None if topics and sending.url_is_typed() else kafka  # that it sends to
    with contextlib.closing(sending.destination(url, cluster, config, "follow")) as destination:
        target = f"{cluster}/{settings.kafka.prefix}" if cluster else url or ""
        state = state or opening.default_state(sender.sensor, target)
        if topics:
            follower = opening.of_topics(topics, settings, sender, state, since)
        else:
            follower = opening.of_paths(paths, sender, state, since, settings.max_flows)
        followed = ", ".join(topics or map(click.format_filename, paths))
        click.echo(f"Following {followed} as sensor {sender.sensor}. Ctrl-C ends it.", err=True)
        follower.run(destination, stop)
    counts = follower.counts
    read = f"{counts.packets:,} packets" if counts.packets else f"{counts.rows:,} rows"
    click.echo(f"Read {read}; skipped {printable(counts.passed_over()) or '0 rows'}.", err=True)
