"""`flowgauge extract`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from flowgauge.cli import options


@click.command(short_help="Write connection records.")
@options.inputs
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="-",
    help="A .csv, .jsonl or .parquet file; - is standard output.",
)
@click.option(
    "--format",
    "layout",
    type=click.Choice(["csv", "jsonl", "parquet", "kdd"]),
    help="Instead of the suffix's. kdd is the original layout: 41 features and the label.",
)
@click.option(
    "--events",
    type=options.PATH,
    help="Also write what the protocols said, an event a row: a .csv, .jsonl or .parquet file.",
)
@options.labels
@options.as_json
def extract(
    inputs: tuple[Path, ...],
    output: Path,
    layout: str | None,
    events: Path | None,
    labels: Path | None,
    label: str | None,
    label_offset: float | None,
    as_json: bool,
) -> None:
    """Turn captures, flow logs or KDD-style tables into connection records.

    INPUT may be compressed, a folder as Zeek, Suricata or tcpdump leaves it, or - for
    standard input.
    """
    from flowgauge.cli.precompile import compiling_beside, parsers
    from flowgauge.cli.progress import progress_bar
    from flowgauge.cli.summary import show
    from flowgauge.feature_extractor.base.allocator import reuse_freed_memory
    from flowgauge.feature_extractor.base.arrow import to_table
    from flowgauge.feature_extractor.base.compiler import load_without_scipy
    from flowgauge.feature_extractor.base.records import Records
    from flowgauge.feature_extractor.base.writers import STANDARD_OUTPUT, table_writer
    from flowgauge.feature_extractor.reading import Reading

    options.check_outputs([output, events], [*inputs, labels])
    reuse_freed_memory()
    with progress_bar("Extracting") as on_progress, compiling_beside(parsers):
        labeller = options.open_labeller(labels, label, label_offset)
        reading = Reading(inputs, labeller, on_progress, names=bool(events))  # no record has one
        load_without_scipy()
        with (
            table_writer(output, to_table(Records.blank(0)), layout) as write,
            _event_writer(events) as write_events,
        ):
            for records in reading.read_ahead():
                write(to_table(records.finished()))
                write_events(records.events)
    show(asdict(reading.summary), as_json, to_stderr=STANDARD_OUTPUT in (output, events))


@contextmanager
def _event_writer(path: Path | None) -> Iterator[Callable[[Any], object]]:
    from flowgauge.feature_extractor.base.event_table import event_table
    from flowgauge.feature_extractor.base.writers import layout_of, table_writer

    if path is None:
        yield lambda events: None
        return
    is_text = layout_of(path) != "parquet"
    with table_writer(path, event_table(None, is_text)) as write:
        yield lambda events: events and write(event_table(events, is_text))
