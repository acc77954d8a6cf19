"""The report on a drill."""

from collections.abc import Iterator, Sequence
from typing import Any

from flowgauge.eval.drill.attacks.kind import LEVELS
from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report.page import UNDEFINED, Chart, Page, Panel, Section, Table, count
from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.state.wording import counted, share, span

_RULE = (
    "Attacks were laid over the traffic as data only, on real home hosts at times when those were "
    "active. One is caught if it raised an incident of medium or high priority. Its rank is its "
    "host's place among the real hosts, by risk."
)


def drill(result: Figures) -> Page:
    """What was caught, and then what that costs."""
    sections = [
        Section("What was caught", _RULE, [*_caught(result)]),
        Section("What it costs", "", [*_costs(result)]),
        Section("Each attack", "", [_attacks(result["attacks"], not result["synthetic"])]),
    ]
    return Page(
        f"A drill on {result['input']}", " ".join(_lead(result)), result["warnings"], sections
    )


def _lead(result: Figures) -> Iterator[str]:
    which = "synthetic attacks" if result["synthetic"] else "recorded intrusions"
    yield f"Caught {result['caught']:,} of {result['planted']:,} {which},"
    yield f"{result['caught_high']:,} of them at high."
    if "median_seconds_to_detect" in result:
        yield f"The median time to detection was {span(result['median_seconds_to_detect'])}."
    if stand_ins := result["on_stand_ins"]:
        yield f"There were too few hosts, so {stand_ins:,} were laid on stand-ins; see --rounds."
    if "run" in result:
        yield f"Sensor {result['sensor']} was sent it as run {result['run']}."


def _caught(result: Figures) -> Iterator[Table]:
    if result["synthetic"]:
        cells = {(row["kind"], row["level"]): _outcome(row) for row in result["attacks"]}
        rows = [
            [kind, *(cells.get((kind, level), "") for level in LEVELS)]
            for kind in result["by_kind"]
        ]
        totals = (result["by_level"].get(level) for level in LEVELS)
        rows.append(["all", *(share(t["caught"], t["planted"]) if t else "" for t in totals)])
        header = ["Kind", *(level.title() for level in LEVELS)]
        yield Table(
            "Priority, rank and time to detection", header, rows, brief=True, prose=[1, 2, 3]
        )
    if result["lacking"]:
        rows = [[lack["advice"]] for lack in result["lacking"]]
        yield Table("What the feed lacks", ["Not in this input"], rows, brief=True)
    if beyond := result["beyond_the_feed"]:
        title = "What the recordings show and this input does not; check that your sensor would"
        rows = [[one["source"], count(one["caught"])] for one in beyond]
        yield Table(title, ["Events", "Caught intrusions with them"], rows, brief=True)
    obstacles = [row["obstacle"] for row in result["attacks"] if "obstacle" in row]
    if obstacles:
        rows = [[printable(why), count(obstacles.count(why))] for why in dict.fromkeys(obstacles)]
        yield Table("Not planted", ["Why", "Attacks"], rows, brief=True)


def _outcome(row: Figures) -> str:
    if "obstacle" in row:
        return "not planted"
    if not row["caught"]:
        return "missed" + " (low)" * ("priority" in row)
    rank = f", #{row['rank']}" if "rank" in row else ""
    return f"{row['priority']}{rank}, {span(row['seconds_to_detect'])}"


def _costs(result: Figures) -> Iterator[Table | Chart]:
    own = result["untouched"]
    raised = ", ".join(f"{n:,} {name}" for name, n in own["incidents_by_priority"].items())
    extent = f"{counted(own['hosts'], 'host')} in {span(own['hours'] * 3600)}"
    title = f"The untouched traffic, of {extent}, raised {raised}"
    rows = [[one["priority"], printable(one["summary"])] for one in own["top_incidents"]]
    note = "These are real, and may be true."
    yield Table(
        title,
        ["Priority", "What"],
        rows or [[UNDEFINED, "Nothing above low"]],
        note,
        True,
        prose=[1],
    )
    points = result["by_threshold"]
    rows = [
        [
            f"{point['threshold']:g}",
            share(point["caught"], result["planted"]),
            count(point["untouched_incidents"]),
            f"{point['untouched_a_day']:,.1f}" if "untouched_a_day" in point else UNDEFINED,
        ]
        for point in points
    ]
    header = ["Finding threshold", "Caught", "Untouched incidents above low", "A day"]
    yield Table(
        "What a higher threshold would leave", header, rows, "Estimated from this one drill.", True
    )
    yield Chart(
        "Catches against incidents",
        [Panel("", _trade_off, (points,))],
        "Each point is a finding threshold.",
    )


def _trade_off(axes: Any, points: Sequence[Figures]) -> None:
    spots = {(p["untouched_incidents"], p["caught"]): p["threshold"] for p in reversed(points)}
    axes.plot(*zip(*spots, strict=True), "o-", clip_on=False)
    for spot, threshold in spots.items():
        axes.annotate(f"{threshold:g}", spot, (6, -9), textcoords="offset points")
    axes.set(xlabel="Incidents above low in the untouched traffic", ylabel="Attacks caught")
    axes.set(xlim=(0, 1.1 * max(x for x, _ in spots) + 1), ylim=(0, None))
    axes.locator_params(integer=True)


def _attacks(attacks: Sequence[Figures], brief: bool) -> Table:
    rows = [
        [
            printable(row["kind"]),
            printable(row["description"]),
            row.get("stand_in") or row.get("host", ""),
            _outcome(row),
            printable(row.get("summary", "")),
        ]
        for row in attacks
    ]
    header = ["Kind", "What was planted", "On", "Outcome", "What was said"]
    return Table("Attacks", header, rows, brief=brief, prose=[1, 2, 3, 4])
