"""Reports on one data set: hold-out, cross-validation, comparison, and a run of `score`."""

from collections.abc import Iterator, Sequence

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report import curves
from flowgauge.eval.report.details import details
from flowgauge.eval.report.host_rates import by_host
from flowgauge.eval.report.incidents import headline, incident_sections, title_of
from flowgauge.eval.report.intrusions import intrusion_sections
from flowgauge.eval.report.page import (
    SCORES,
    Block,
    Chart,
    Page,
    Panel,
    Section,
    Table,
    between,
    count,
    p_value,
    percent,
    plain,
    threshold_text,
)
from flowgauge.eval.report.summary import averaged, summary
from flowgauge.eval.studies.folds import LEVEL
from flowgauge.service.state.activities import in_words
from flowgauge.service.state.wording import counted

_SPREAD_NOTE = "The model alerts on those to the right of the threshold."
_SPLITS = {
    "random": "drawn at random from each activity",
    "time": "the latest",
    "row order": "the last rows, since the input has no times",
}
_SHORT = {"accuracy": "Accuracy", "informational_loss": "Loss, bits", "mean_cost": "Cost"}


def holdout(result: Figures) -> Page:
    """The page on a model that is trained on one part of the data and tested on another."""
    tuned = f", tuned on {result['validation']['connections']:,}" if "validation" in result else ""
    lead = (
        f"{_data(result)} Trained on {result['training']['connections']:,}{tuned} and tested on "
        f"{result['test']['connections']:,}, {_SPLITS[result['split']]}. Seed {result['seed']}."
    )
    sections = [*_models(result), *_tuning(result), *_of_first_model(result)]
    return Page(
        f"Hold-out: {_names(result)} on {result['input']}", lead, result["warnings"], sections
    )


def cross_validation(result: Figures) -> Page:
    """The page on one or more models, over folds."""
    again = f", repeated {result['repeats']} times; counts and charts are of the first time"
    lead = (
        f"{_data(result)} {result['folds']} stratified folds{again * (result['repeats'] > 1)}. "
        f"Seed {result['seed']}."
    )
    folds = [(f"{number}", fold) for number, fold in enumerate(result["fold_scores"], start=1)]
    each = Section("Folds", "", [_scores("Each fold", "Fold", folds, brief=False)])
    sections = [*_tests(result), *_models(result), *_of_first_model(result), each]
    title = f"Cross-validation: {_names(result)} on {result['input']}"
    return Page(title, lead, result["warnings"], sections)


def run(result: Figures) -> Page:
    """Hosts and incidents first, and then the error rates if there are labels."""
    incidents = result["all_incidents"]
    lead = f"{headline(result)} It read {counted(result['connections'], 'connection')}"
    if "tp" in result:
        lead += (
            f", {result['unlabelled_connections']:,} of them without a label. The model learned "
            f"from {counted(result['labels_learned'], 'label')}, "
            "each after its connection was scored"
        )
    spread = Panel("", curves.histogram, (result["histogram"], result["threshold"]))
    blocks: list[Block] = [Chart("Probabilities of all connections", [spread], _SPREAD_NOTE)]
    if rows := [[in_words(name), count(n)] for name, n in result["alerts_by_activity"].items()]:
        blocks.append(Table("Alerts by likely activity", ["Activity", "Alerts"], rows))
    text = (
        f"The model {result['model']} raised {counted(result['alerts'], 'alert')} on single "
        "connections. Findings, about what a host does over time, need none. "
        f"{percent(result.get('drift'))} of recent connections are unlike the training data."
    )
    if "tp" in result:
        sections = [summary(result), Section("Alerts", text, blocks), *details(result)]
    else:
        sections = [Section("Alerts", f"{text} Error rates are unknown without labels.", blocks)]
    sections[:0] = [by_host(result["by_host"])] if "by_host" in result else []
    sections[:0] = incident_sections(result, incidents)
    sections[:0] = intrusion_sections(result.get("all_intrusions", []))
    return Page(title_of(result), f"{lead}.", result["warnings"], sections)


def _data(result: Figures) -> str:
    return (
        "{connections:,} labelled connections, {attacks:,} of them attacks, with {features} "
        "features and {activities} activities."
    ).format(**result["data"])


def _all(result: Figures) -> list[Figures]:
    return [result, *result.get("others", [])]


def _names(result: Figures) -> str:
    names = [one["model"] for one in _all(result)]
    return ", ".join(names) if len(names) < 4 else f"{len(names)} models"


def _of_first_model(result: Figures) -> Iterator[Section]:
    first = summary(result)
    title = f"Summary of {result['model']}" if result.get("others") else first.title
    yield Section(title, first.text, first.blocks)
    yield from details(result)
    yield model_settings(_all(result))


def model_settings(results: Sequence[Figures]) -> Section:
    """What each model was run with."""
    rows, blocks = [], []
    for result in results:
        settings = dict(result["settings"])
        if parents := settings.pop("parents", None):
            note = (
                "The activity is a parent of every feature. These are the links that were learned."
            )
            children = {p: [c for c in parents if parents[c] == p] for p in parents.values()}
            links = [[parent, ", ".join(names)] for parent, names in children.items()]
            blocks.append(
                Table(f"Structure of {result['model']}", ["Parent", "Children"], links, note)
            )
        listed = ", ".join(f"{name}={plain(value)}" for name, value in settings.items())
        rows.append([result["model"], settings.get("estimator", listed)])
    return Section("Settings", "", [Table("Settings", ["Model", "Settings"], rows), *blocks])


def _scores(
    title: str, heading: str, named: Sequence[tuple[str, Figures]], brief: bool = True
) -> Table:
    header = [heading, *(_SHORT.get(name, words) for name, (words, _) in SCORES.items())]
    rows = [
        [name, *(style(one.get(key)) for key, (_, style) in SCORES.items())] for name, one in named
    ]
    return Table(title, header, rows, brief=brief)


def _models(result: Figures) -> Iterator[Section]:
    if result.get("others"):
        each = [(one["model"], averaged(one)) for one in _all(result)]
        lines = {
            n: one.get("mean_roc", one["ranking"]["points"]) for n, one in each if "ranking" in one
        }
        blocks: list[Block] = [_scores("Each model", "Model", each)]
        if lines:
            roc = Panel("", curves.log_rocs, (lines, result["normal"] / result.get("folds", 1)))
            blocks.append(Chart("ROC curves", [roc], columns=1))
        text = "All are trained and tested on the same rows."
        yield Section("Models", text, blocks)


def _tuning(result: Figures) -> Iterator[Section]:
    if "tuning" in result:
        goal = SCORES[result["tuning"]["goal"]][0]
        tried = (trial for one in _all(result) for trial in one["tuning"]["candidates"])
        named = [
            (f"{trial['model']} at {threshold_text(trial['threshold'])}", trial) for trial in tried
        ]
        text = f"Chosen by {goal} on the validation part, which the test does not include."
        yield Section("Tuning", text, [_scores("On the validation part", "Model", named)])


def _tests(result: Figures) -> Iterator[Section]:
    if "tests" not in result:
        return
    metric, signed = result["metric"], "{:+.5f}".format
    rows = [
        [
            *(test["a"], test["b"], signed(test["mean"]), between(test["interval"], signed)),
            *(p_value(test["p"]), p_value(test["adjusted_p"]), test.get("winner", "neither")),
        ]
        for test in result["tests"]
    ]
    header = ["A", "B", "A minus B", "95% interval", "p", "Holm's p", "Better"]
    means = {one["model"]: one["means"][metric] for one in _all(result)}
    text = (
        "Nadeau and Bengio's corrected t-test, paired by fold. A model is called better only if p "
        f"stays under {LEVEL} after Holm's correction for the number of pairs."
    )
    title = SCORES[metric][0]
    chart = Chart("Means over the folds", [Panel("", curves.intervals, (means, title))])
    table = Table(f"Paired tests of {title}", header, rows, brief=True)
    yield Section("Which is better", text, [table, chart])
