"""Training on one network and testing on another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from flowgauge.cli import options
from flowgauge.cli.evaluation import shared
from flowgauge.cli.evaluation.output import Output, output
from flowgauge.cli.evaluation.shared import Input, Judging
from flowgauge.eval.models.spec import Spec
from flowgauge.service.state.budget import parse_share


@click.command(short_help="Train on some data sets and test on others.")
@click.argument("both", metavar="[INPUT]...", nargs=-1, type=options.PATH)
@click.option("--train", type=options.PATH, multiple=True, help="A data set only to train on.")
@click.option("--test", type=options.PATH, multiple=True, help="A data set only to test on.")
@click.option(
    "--labels",
    type=(options.PATH, options.PATH),
    multiple=True,
    metavar="INPUT FILE",
    help="The label file of one data set.",
)
@shared.model_name
@click.option(
    "--withhold",
    multiple=True,
    metavar="NAME",
    help="Leave an attack or a family out of training, to make it a zero-day.",
)
@click.option(
    "--label-budget",
    type=parse_share,
    default="0.01",
    metavar="SHARE",
    help="The share of the test set's labels that the model may learn from, in a second run.",
)
@shared.judging
@output
def cross(
    both: Sequence[Path],
    train: Sequence[Path],
    test: Sequence[Path],
    labels: Sequence[tuple[Path, Path]],
    model: Spec,
    withhold: Sequence[str],
    label_budget: float,
    judging: Judging,
    output: Output,
) -> None:
    """Train on each data set, and on all together, and test on the others.

    A data set is a file or a folder. Each INPUT is used for both training and testing. Every
    pair uses only the features that its two sides share.
    """
    if not (len(set(both)) > 1 or (both and (train or test)) or (train and test)):
        raise click.UsageError("Give two or more INPUTs, or --train and --test.")
    trained, tested = dict.fromkeys([*both, *train]), dict.fromkeys([*both, *test])
    label_files = dict(labels)
    sources = {path: Input([path], label_files.get(path)) for path in trained | tested}
    if unknown := label_files.keys() - sources.keys():
        raise click.UsageError(f"--labels names {unknown.pop()}, which is not among the data sets.")
    from flowgauge.eval.models.catalogue import method_for
    from flowgauge.eval.studies import cross as study
    from flowgauge.eval.studies.transfer import Transfer
    from flowgauge.service.detector.classifier.families import family_of

    with output.of("cross", list(sources.values()), [judging.costs]) as result:
        method, networks = method_for(model, judging.seed), {}
        name_counts = Counter(source.name for source in sources.values())
        for path, source in sources.items():
            name = source.name if name_counts[source.name] == 1 else str(path)
            data = judging.prepared(replace(source.dataset(), name=name))
            networks[path] = study.Network(data, source.origins)
        # A data set is not tested on itself. A copy is, so --train and --test may be one file.
        tests = [networks[path] if path in both else replace(networks[path]) for path in tested]
        withheld = {name.lower() for name in withhold}
        transfer = Transfer(
            method, judging.criteria, family_of, label_budget, judging.seed, withheld
        )
        result |= study.cross(transfer, [networks[path] for path in trained], tests)
