"""The report on training and testing on different networks."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report import curves
from flowgauge.eval.report.details import details
from flowgauge.eval.report.page import UNDEFINED, Chart, Page, Panel, Section, Table, count, percent
from flowgauge.eval.report.summary import summary
from flowgauge.eval.report.within import model_settings
from flowgauge.eval.studies.transfer import LEAST_F1

_POOLED = "all together"
_MOST_DETAILED = 2  # test sets; more would bury the matrix


def cross(result: Figures) -> Page:
    """The page on models that are tested on other data than their own."""
    withheld = f" Left out of training: {', '.join(result['withheld'])}." * bool(result["withheld"])
    lead = (
        "Each model is trained on all of its training data and tested on the whole of another "
        f"data set, over the features that both have. Threshold {result['threshold']:g}, seed "
        f"{result['seed']}.{withheld}"
    )
    sections = [_transfer(result), _scenarios(result), *_labels(result), _context(result)]
    last_pairs = {pair["test"]: pair for pair in result["pairs"]}
    for pair in last_pairs.values() if len(last_pairs) <= _MOST_DETAILED else ():
        for section in (summary(pair), *details(pair)):
            blocks = [
                replace(b, brief=False) if isinstance(b, Table) else b for b in section.blocks
            ]
            text = f"Trained on {pair['train']}. {section.text}"
            sections.append(Section(f"{section.title}: {pair['test']}", text, blocks))
    sections.append(model_settings([result["pairs"][0] | {"model": result["model"]}]))
    title = f"Across networks: {result['model']} on {len(result['data_sets'])} data sets"
    return Page(title, lead, result["warnings"], sections)


def _teacher(pair: Figures) -> str:
    return _POOLED if pair["pooled"] else str(pair["train"])


def _by_pair(
    result: Figures,
    title: str,
    header: list[str],
    cells: Callable[[Figures], list[str]],
    note: str = "",
    brief: bool = True,
) -> Table:
    rows = [[_teacher(pair), pair["test"], *cells(pair)] for pair in result["pairs"]]
    return Table(title, ["Trained on", "Tested on", *header], rows, note, brief)


def _matrix(result: Figures, title: str, figure: str, own: Figures) -> Table:
    pairs = {(_teacher(pair), pair["test"]): pair for pair in result["pairs"]}
    tests = list(dict.fromkeys(test for _, test in pairs))
    names = [*(data["name"] for data in result["data_sets"]), _POOLED]
    teachers = [name for name in names if any(name == teacher for teacher, _ in pairs)]

    def cell(teacher: str, test: str) -> str:
        if not (pair := pairs.get((teacher, test))):
            return f"({percent(own[test])})" if teacher == test and test in own else ""
        fails = figure in pair and pair[figure] < LEAST_F1
        return percent(pair.get(figure)) + " ✗" * fails + " †" * ("related" in pair)

    return Table(
        title,
        ["Trained on \\ tested on", *tests],
        [[teacher, *(cell(teacher, test) for test in tests)] for teacher in teachers],
        f"✗ is under {LEAST_F1:.0%}, and does not transfer. † marks related data sets."
        + " In brackets, the score on a held-out fifth of the training set." * bool(own),
        brief=True,
        shades=[[pairs.get((a, b), {}).get(figure, 0) for b in tests] for a in teachers],
    )


def _verdict(pair: Figures) -> str:
    if not pair.get("transfers"):
        return "does not transfer" if "transfers" in pair else "no attack to test on"
    if "related" in pair:
        return "transfers, but they are related"
    is_trivial = pair["f1"] <= pair["baselines"]["alert_on_everything"]["f1"]
    return "no better than alerting on all" if is_trivial else "transfers"


def _transfer(result: Figures) -> Section:
    def cells(pair: Figures) -> list[str]:
        return [
            count(len(pair["shared_features"])),
            *(percent(pair.get(name)) for name in ("same_set_f1", "f1")),
            f"{100 * pair['drop']:.1f}" if "drop" in pair else UNDEFINED,
            percent(pair.get("fp_rate")),
            _verdict(pair),
        ]

    header = ["Features", "Same-set F1", "F1", "Drop, points", "FP rate", "Verdict"]
    note = "The same-set score is on a held-out fifth of the training data, with the same features."
    sizes = ("connections", "attacks", "activities", "features")
    rows = [[data["name"], *(count(data[name]) for name in sizes)] for data in result["data_sets"]]
    blocks = [
        _matrix(result, "F1 of the frozen model", "f1", result["own_f1"]),
        _by_pair(result, "The drop from the same-set score", header, cells, note),
        Table("Data sets", ["Name", *map(str.capitalize, sizes)], rows),
    ]
    text = f'The row "{_POOLED}" pools every training set but the one tested on.'
    return Section("Transfer", text * any(pair["pooled"] for pair in result["pairs"]), blocks)


def _caught(group: Figures | None) -> str:
    return f"{percent(group['tp_rate'])} of {group['attacks']:,}" if group else UNDEFINED


def _scenarios(result: Figures) -> Section:
    families = sorted({family for pair in result["pairs"] for family in pair["by_category"]})

    def known_and_new(pair: Figures) -> list[str]:
        groups = (pair.get("same_attacks"), pair.get("zero_day"))
        return [cell for g in groups for cell in (_caught(g), percent(g["f1"] if g else None))]

    def categories(pair: Figures) -> list[str]:
        groups = map(pair["by_category"].get, families)
        return [_caught(g) + " *" * bool(g and not g["in_training"]) for g in groups]

    header = ["Same attacks caught", "F1", "Zero-day attacks caught", "F1"]
    note = (
        "Each group is set against all normal connections. Attacks are matched by name, so an old "
        "one under another name counts as new, and one without a name as neither."
    )
    blocks = [
        _by_pair(result, "Same attacks, and zero-days", header, known_and_new, note),
        _by_pair(
            result,
            "Caught by category",
            families,
            categories,
            "* marks a category that no training label names.",
        ),
    ]
    if len(teachers := result["teachers"]) > 1:
        rows = [
            [t["name"], percent(t["mean_f1"]), f"{t['transfers']} of {t['tests']}"]
            for t in teachers
        ]
        header, note = ["Trained on", "Mean F1", "Transfers to"], "Related pairs are left out."
        blocks.append(Table("Which data set teaches best", header, rows, note, brief=True))
    return Section("Scenarios", "", blocks)


def _labels(result: Figures) -> Iterator[Section]:
    if not result["label_budget"]:
        return
    by_test: dict[str, Figures] = {}
    for pair in result["pairs"]:
        by_test.setdefault(pair["test"], {})[_teacher(pair)] = pair["label_curve"]
    teachers = list(dict.fromkeys(map(_teacher, result["pairs"])))
    panels = [
        Panel(f"On {test}", curves.label_curves, (c, teachers)) for test, c in by_test.items()
    ]
    blocks: list[Table | Chart] = [
        _matrix(
            result, f"F1 with {100 * result['label_budget']:g}% of the labels", "adapted_f1", {}
        ),
        Chart(
            "F1 against labels spent on the new network", panels, "A line for each training set."
        ),
    ]
    text = "The model may learn from a few labels of the test set, each after its own verdict."
    yield Section("With a few labels", text, blocks)


def _context(result: Figures) -> Section:
    def cells(pair: Figures) -> list[str]:
        real = pair["realistic"]
        return [
            percent(pair.get("f1")),
            *(percent(baseline.get("f1")) for baseline in pair["baselines"].values()),
            percent(pair["overlap"]["share"]),
            "{caught:,} of {total:,}".format(**pair["episodes"]),
            percent(real.get("precision")),
        ]

    def checks(pair: Figures) -> list[str]:
        each = pair["assumptions"].values()
        return [f"{percent(one['value'])} {'holds' if one['holds'] else 'fails'}" for one in each]

    rate = f"{100 * result['pairs'][0]['realistic']['attack_rate']:g}%"
    header = [
        "F1", "F1, alert on all", "F1, repeat label", "Rows in training", "Episodes caught",
        f"Precision at {rate}",
    ]  # fmt: skip
    note = (
        f"For the frozen model. The last column is its precision if {rate} were attacks. Without "
        "times, episodes go by row order, and mean little in a shuffled file."
    )
    assumed = ["Rows out of range", "Largest shift", "Calibration error"]
    blocks = [
        _by_pair(result, "Baselines, overlap and episodes", header, cells, note),
        _by_pair(result, "Assumptions", assumed, checks, brief=False),
    ]
    return Section("What the figures hide", "", blocks)
