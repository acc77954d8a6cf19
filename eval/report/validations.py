"""Reports on sensitivity, traces, agreement and Turing tests."""

from datetime import UTC, datetime

from flowgauge.eval.metrics.dataset import NORMAL, Figures
from flowgauge.eval.report import curves
from flowgauge.eval.report.page import (
    Block,
    Chart,
    Page,
    Panel,
    Section,
    Table,
    between,
    count,
    decimal,
    p_value,
    percent,
    plain,
)

MOST_PACKETS = 100
_MOST_SHOWN = 12


def _connection(result: Figures) -> str:
    one = result["connection"]
    words = [f"Connection {one['id']}"]
    if "src_ip" in one:
        for word, end in (("from", "src"), ("to", "dst")):
            words.append(f"{word} {one.get(f'{end}_ip')} port {plain(one.get(f'{end}_port'))}")
    if "ts" in one:
        words.append(f"at {datetime.fromtimestamp(one['ts'], UTC):%Y-%m-%d %H:%M:%S} UTC")
    words.append(f"is labelled {one['label']}." if "label" in one else "has no label.")
    words.append("The model {model} gives it a probability of {probability:.4f}.".format(**result))
    return " ".join(words)


def sensitivity(result: Figures) -> Page:
    """The page on how a probability follows each input."""
    sweeps, threshold = result["sweeps"], result["threshold"]

    def cells(sweep: Figures) -> list[str]:
        points = list(zip(sweep["probabilities"], map(plain, sweep["values"]), strict=True))
        (low, at_low), (high, at_high) = (end(points, key=lambda p: p[0]) for end in (min, max))
        flips = "yes" if low < threshold <= high else "no"
        actual = plain(sweep.get("actual"))
        return [sweep["name"], actual, decimal(low), at_low, decimal(high), at_high, flips]

    header = ["Swept", "Actual", "Lowest", "at", "Highest", "at", "Changes the verdict"]
    rows, shown = list(map(cells, sweeps)), sweeps[:_MOST_SHOWN]
    panels = [Panel(sweep["name"], curves.sweep, (sweep, threshold)) for sweep in shown]
    note = "The dashed line is the threshold." + " Orange is the actual value." * (
        "actual" in sweeps[0]
    )
    blocks: list[Block] = [
        Chart("Probability as one thing changes", panels, note, 3 if len(panels) > 2 else 2),
        Table("Range of the probability", header, rows[:_MOST_SHOWN], brief=True),
    ]
    if rest := rows[_MOST_SHOWN:]:
        blocks.append(Table("Features that matter less", header, rest))
    text = "All else is held fixed, so some of these connections could not occur."
    sections = [Section("Sweeps", text, blocks)]
    return Page(
        f"Sensitivity: {result['input']}", _connection(result), result["warnings"], sections
    )


def trace(result: Figures) -> Page:
    """The page on one connection, from its packets to its score."""
    sections, features = [], result["contributions"]
    if packets := result.get("packets"):
        names = ["frame", "seconds", "direction", "bytes", "layers", "header"]
        rows = [[plain(packet[name]) for name in names] for packet in packets]
        table = Table(
            f"Packets, up to the first {MOST_PACKETS}",
            [*map(str.capitalize, names)],
            rows,
            brief=True,
        )
        sections.append(Section("Packets", "Dissected by scapy. Payload is left out.", [table]))
    header = ["Feature", "Value", "Adds to the logit", "Meaning"]
    rows = [
        [f["name"], plain(f.get("value")), f"{f['logit']:+.3f}", f["meaning"]] for f in features
    ]
    largest = {feature["name"]: feature["logit"] for feature in features[:_MOST_SHOWN]}
    bars = Panel("", curves.bars, (largest, "Added to the logit; orange is towards an attack"))
    text = "Each split on its paths through the trees is credited with the change that it made."
    if result["looks"] > 1:
        text += f" It was scored {result['looks']} times as it went on; this is the highest."
    blocks: list[Block] = [
        Chart("Largest contributions", [bars], columns=1),
        Table("Features that count most", header, rows[:_MOST_SHOWN], brief=True),
        Table("The other features", header, rows[_MOST_SHOWN:], "A missing value can count too."),
    ]
    steps = [
        ["Logit of an average connection", f"{result['base_logit']:+.3f}"],
        ["Added by the features", f"{result['logit'] - result['base_logit']:+.3f}"],
        ["Logit", f"{result['logit']:+.3f}"],
        ["Probability", decimal(result["probability"])],
        ["Threshold", plain(result["threshold"])],
        ["Verdict", NORMAL if result["activity"] == NORMAL else f"likely {result['activity']}"],
    ]
    sections += [
        Section("Features", text, blocks),
        Section(
            "Verdict", "", [Table("From logit to verdict", ["Step", "Value"], steps, brief=True)]
        ),
    ]
    return Page(f"Trace: {result['input']}", _connection(result), result["warnings"], sections)


def agreement(result: Figures) -> Page:
    """The page on how far another detector agrees."""
    lead = (
        f"The two agree on {percent(result['agreement'])} of the connections, and Cohen's kappa is "
        f"{decimal(result.get('kappa'))}. Of the other's {result['their_alerts']:,} alerts, "
        f"{result['unmatched_alerts']:,} match no connection."
    )
    counts = [
        ["We alert", count(result["both"]), count(result["only_ours"])],
        ["We do not", count(result["only_theirs"]), count(result["neither"])],
    ]
    blocks: list[Block] = [
        Table("Connections", ["", "It alerts", "It does not"], counts, brief=True)
    ]
    shares = {}
    for key, title, header in (
        ("by_signature", "Its alerts", ["Signature", "Connections", "We alert too"]),
        ("by_activity", "Our alerts", ["Activity", "Connections", "It alerts too"]),
    ):
        groups = result[key].items()
        if rows := [[name, count(g["connections"]), count(g["confirmed"])] for name, g in groups]:
            blocks.append(Table(title, header, rows, brief=True))
            largest = list(groups)[:_MOST_SHOWN]
            shares[title] = {
                name[:40]: 100 * g["confirmed"] / g["connections"] for name, g in largest
            }
    if panels := [Panel(t, curves.bars, (s, "Percent confirmed")) for t, s in shares.items()]:
        blocks.append(Chart("Alerts that the other side confirms", panels))
    sections = [Section("Agreement", "Kappa is 0 for what chance gives, and 1 for all.", blocks)]
    if truth := result.get("truth"):
        sections.append(_who_is_right(truth))
    title = f"Agreement: {result['model']} and {result['reference']} on {result['input']}"
    return Page(title, lead, result["warnings"], sections)


def _who_is_right(truth: Figures) -> Section:
    rows = [
        [
            side.capitalize(),
            *(percent(truth[side].get(name)) for name in ("tp_rate", "fp_rate", "precision", "f1")),
            f"{right:,} of {truth['disputed']:,}",
        ]
        for side, right in (
            ("ours", truth["ours_right"]),
            ("theirs", truth["disputed"] - truth["ours_right"]),
        )
    ]
    header = ["Alerts", "TP rate", "FP rate", "Precision", "F1", "Disputes won"]
    text = f"McNemar's exact test gives p {p_value(truth['p'])}." if "p" in truth else ""
    return Section("Against the labels", text, [Table("Error rates", header, rows, brief=True)])


def turing_sheet(result: Figures) -> Page:
    """The page on the cases that were put to an expert."""
    lead = (
        f"{result['sheet']} has {result['cases']} cases; the sides dispute {result['disputed']}. "
        "Ask the expert to write under `answer` whose each verdict is: flowgauge or reference. "
        f"Keep {result['key']} from them."
    )
    return Page(f"Turing test: {result['input']}", lead, result["warnings"], [])


def turing_marks(result: Figures) -> Page:
    """The page on the expert's answers."""
    outcome = {
        True: "The expert told our verdicts from those of {reference}.",
        False: "These answers do not tell our verdicts from those of {reference}.",
        None: "No answered case was in dispute with {reference}: nothing could be told apart.",
    }[result.get("told_apart")]
    lead = (outcome + " {unanswered} of {cases} cases had no answer.").format(**result)
    groups = {name.capitalize(): result[name] for name in ("disputed", "all") if name in result}
    rows = [
        [
            name,
            f"{g['right']} of {g['answers']}",
            percent(g["share"]),
            between(g["interval"]),
            p_value(g["p"]),
        ]
        for name, g in groups.items()
    ]
    means = {name: group | {"mean": group["share"]} for name, group in groups.items()}
    blocks: list[Block] = [
        Table("Answers", ["Cases", "Right", "Share", "95% interval", "p"], rows, brief=True),
        Chart("Share of right answers", [Panel("", curves.against_guessing, (means,))]),
    ]
    text = (
        "Guessing gets half right, and p is the exact binomial test of that. Only disputed cases "
        "can give a side away. Few answers prove little: read the interval."
    )
    sections = [Section("Answers", text, blocks)]
    return Page(f"Turing test: {result['input']}", lead, result["warnings"], sections)
