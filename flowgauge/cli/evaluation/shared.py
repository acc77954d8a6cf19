"""Options that the evaluating commands share, bundled by what they are for."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from flowgauge.cli import options
from flowgauge.eval.models.spec import BUILT_IN, OURS, Spec
from flowgauge.service.state.budget import parse_share

if TYPE_CHECKING:
    from flowgauge.eval.metrics.dataset import Dataset
    from flowgauge.eval.studies.assessment import Criteria
    from flowgauge.feature_extractor.base.records import Records

Command = Callable[..., None]
Decorator = Callable[[Any], Any]

MODEL_NAMES = (
    f"{', '.join(BUILT_IN)}, or a classifier like sklearn.svm.LinearSVC or "
    "river.forest.AMFClassifier. Settings follow a colon: forest:max_depth=8,n_estimators=50."
)


def proper_share(text: str) -> float:
    """One that is neither none nor all."""
    if (share := parse_share(text)) in (0, 1):
        raise ValueError("give a share above 0 and below 1")
    return share


def share_option(name: str, default: str | None, help: str) -> Decorator:
    """An option that takes a `proper_share`."""
    return click.option(name, type=proper_share, default=default, metavar="SHARE", help=help)


report = click.option(
    "--report", type=options.PATH, metavar="OUT.html", help="Write a report with charts."
)
costs = click.option(
    "--costs", type=options.PATH, metavar="FILE", help="A cost matrix.  [default: KDD Cup 99's]"
)
attack_rate = share_option("--attack-rate", "0.001", "The share of attacks on a real link.")
threshold = click.option(
    "--threshold",
    type=parse_share,
    default="0.5",
    metavar="PROBABILITY",
    help="Alert at this probability or above.",
)
seed = click.option(
    "--seed", type=options.SEED, default=0, help="The same seed gives the same run."
)
model_name = click.option(
    "--model", type=Spec.parse, default=OURS, metavar="NAME", help=MODEL_NAMES
)
model_file = click.option(
    "--model", type=options.PATH, help="A model file.  [default: the starter model]"
)


def was_given(option: str) -> bool:
    """Whether the user set this option."""
    return click.get_current_context().get_parameter_source(option) != ParameterSource.DEFAULT


def name_of(paths: Iterable[Path]) -> str:
    """What a report calls these inputs."""
    return ", ".join(path.name or str(path) for path in paths)


def bundle(argument: str, kind: type, *declarations: Decorator) -> Decorator:
    """Declares some options, and hands them to the command as one dataclass."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**given: Any) -> None:
            own = {member.name: given.pop(member.name) for member in fields(kind) if member.init}
            command(**given, **{argument: kind(**own)})

        return functools.reduce(lambda inner, add: add(inner), reversed(declarations), bundled)

    return decorate


@dataclass
class Input:
    """Files with their labels, and the warnings from reading them."""

    inputs: Sequence[Path]
    labels: Path | None = None
    label: str | None = None
    label_offset: float | None = None
    warnings: list[str] = field(default_factory=list, init=False)
    origins: set[str] = field(default_factory=set, init=False)
    packets: int = field(default=0, init=False)

    @property
    def name(self) -> str:
        """What a report calls it."""
        return name_of(self.inputs)

    def records(self) -> "Records":
        """All of them in memory, with the interim records of long connections."""
        from flowgauge.feature_extractor.base.errors import InputError
        from flowgauge.feature_extractor.base.records import Records
        from flowgauge.feature_extractor.reading import Reading
        from flowgauge.service.files.provenance import Provenance

        labeller = options.open_labeller(self.labels, self.label, self.label_offset)
        reading, provenance = Reading(self.inputs, labeller), Provenance()
        records = Records.concat(list(provenance.watching(reading)))
        if not len(records):
            raise InputError(self.name, "it has no connections")
        self.warnings += reading.summary.warnings
        self.origins, self.packets = provenance.origins(), reading.summary.packets
        return records

    def dataset(self) -> "Dataset":
        """Its finished connections that have a label."""
        from flowgauge.eval.models.datasets import labelled_dataset

        records = self.records().finished()
        data = labelled_dataset(self.name, records)
        if left_out := len(records) - len(data):
            self.warnings.append(
                f"{self.name}: {left_out:,} connections without a label are left out"
            )
        return data


@dataclass
class Judging:
    """The options that every evaluation shares."""

    classes: str
    threshold: float
    costs: Path | None
    attack_rate: float
    seed: int

    @functools.cached_property
    def criteria(self) -> "Criteria":
        """How errors are weighed."""
        from flowgauge.eval.studies.cost_file import terms_of

        return terms_of(self.threshold, self.costs, self.attack_rate)

    def prepared(self, data: "Dataset") -> "Dataset":
        """Under the chosen names, each of which has a cost: better to know before training."""
        from flowgauge.eval.models.datasets import RENAMINGS

        data = data.renamed(RENAMINGS[self.classes])
        self.criteria.costs.positions(data.labels)
        return data


source = bundle("source", Input, options.inputs, options.labels)
judging = bundle(
    "judging",
    Judging,
    click.option(
        "--classes",
        type=click.Choice(["activity", "family", "binary"]),
        default="activity",
        help="What models learn to name: each attack, its family, or only attack and normal.",
    ),
    threshold,
    costs,
    attack_rate,
    seed,
)
