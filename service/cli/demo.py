from pathlib import Path
from typing import TYPE_CHECKING

import click

from service.cli import options

if TYPE_CHECKING:
    from service.pipeline import Scored

CAPTURE = Path(__file__).parent.parent / "data" / "demo.pcap.xz"
LABELS = CAPTURE.with_name("demo-labels.csv")
_PARTS = 10


@click.command(short_help="Score a bundled synthetic capture.")
@options.as_json
def demo(as_json: bool) -> None:
    """Score a small synthetic capture twice: with the starter model frozen, and learning."""
    from feature_extractor.labels.files import open_labels
    from feature_extractor.reading import Reading
    from feature_extractor.records import Records
    from service.budget import Budget
    from service.cli.progress import progress_bar
    from service.cli.summary import show
    from service.file_run import score_summary
    from service.learner.model import Model
    from service.pipeline import Pipeline, Settings

    with progress_bar("Scoring") as on_progress:
        reading = Reading([CAPTURE], open_labels(LABELS), on_progress)
        records, model = Records.concat(list(reading)), Model.load()
        frozen, learning = Pipeline(model, Settings(budget=Budget(0))), Pipeline(model, Settings())
        before, after = (run.process(records).connections for run in (frozen, learning))
        learning.finish()
        summary = score_summary(reading, learning) | {"frozen": frozen.evaluator.run.figures()}
    if not as_json:
        _tell_the_story(before, after)
    show(summary, as_json)


def _tell_the_story(frozen: "Scored", learning: "Scored") -> None:
    import numpy as np

    click.echo(
        "A synthetic office network is scanned, flooded and has its passwords guessed. Half-way,\n"
        "a new monitoring server starts polling it. The learner may ask for 1% of the labels.\n"
    )
    click.secho(f"{'':<22}{'false alarms':^20}{'attacks missed':^20}", bold=True)
    click.secho(
        f"{'minutes':>7}{'attacks':>8}{'labels':>7}" + f"{'frozen':>9}{'learning':>10} " * 2,
        bold=True,
    )
    is_attack, times = learning.records.is_attack, learning.records.keys["completed"]
    for part in np.array_split(np.arange(len(times)), _PARTS):
        attacks = is_attack[part]
        alerts = [run.scores["alert"][part] for run in (frozen, learning)]
        false, missed = (
            [(a & ~attacks).sum() for a in alerts],
            [(~a & attacks).sum() for a in alerts],
        )
        first, last = (times[part[[0, -1]]] - times[0]) // 60
        click.echo(
            f"{f'{first:.0f}-{last:.0f}':>7}{attacks.sum():>8}{learning.scores['asked'][part].sum():>7}"
            f"{false[0]:>9}{false[1]:>10} {missed[0]:>9}{missed[1]:>10}"
        )
    click.echo()
