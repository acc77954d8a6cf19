"""`flowgauge extract`."""

from dataclasses import asdict
from pathlib import Path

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
@options.labels
@options.as_json
def extract(
    inputs: tuple[Path, ...],
    output: Path,
    layout: str | None,
    labels: Path | None,
    label: str | None,
    label_offset: float | None,
    as_json: bool,
) -> None:
    """Turn captures, flow logs or KDD-style tables into connection records.

    INPUT may be compressed, a folder as Zeek, Suricata or tcpdump leaves it, or - for
    standard input.
    """
    from flowgauge.cli.progress import progress_bar
    from flowgauge.cli.summary import show
    from flowgauge.feature_extractor.base.allocator import reuse_freed_memory
    from flowgauge.feature_extractor.base.arrow import to_table
    from flowgauge.feature_extractor.base.records import Records
    from flowgauge.feature_extractor.base.writers import STANDARD_OUTPUT, table_writer
    from flowgauge.feature_extractor.reading import Reading

    options.check_outputs([output], [*inputs, labels])
    reuse_freed_memory()
    with progress_bar("Extracting") as on_progress:
        labeller = options.open_labeller(labels, label, label_offset)
        reading = Reading(inputs, labeller, on_progress, names=False)  # no column has one
        with table_writer(output, to_table(Records.blank(0)), layout) as write:
            for records in reading.read_ahead():
                write(to_table(records.finished()))
    show(asdict(reading.summary), as_json, to_stderr=output == STANDARD_OUTPUT)
