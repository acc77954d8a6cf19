"""How often the detector is right on the public cases, with no labels and no signatures."""

import json
import subprocess
from collections.abc import Mapping
from typing import Any

from benchmarks.processes import FLOWGAUGE
from benchmarks.report import print_table, verdict
from flowgauge.eval.cases.figures import totals
from flowgauge.eval.metrics.dataset import Figures
from scripts.data_folder import data_folder, is_set_aside

_LEAST_FOUND, _LEAST_HIGH, _MOST_MEDIUM = 0.75, 0.5, 21


def _summary(*arguments: object) -> Any:
    command = [*FLOWGAUGE, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _share(count: int, figures: Figures, name: str) -> str:
    if name + "_rate" not in figures:
        return ""
    low, high = figures[name + "_interval"]
    return f"{count}: {figures[name + '_rate']:.0%} ({low:.0%} to {high:.0%})"


def _print_totals(title: str, groups: Mapping[str, Figures]) -> None:
    header = title, "Intrusions", "Found", "At `high`", "Clean", "With a `high`", "False `medium`"
    rows = [
        (
            name,
            one["compromised"],
            _share(one["found"], one, "tp"),
            _share(one["found_high"], one, "high"),
            *(one[key] for key in ("clean", "clean_with_high", "false_medium")),
        )
        for name, one in groups.items()
    ]
    print_table(header, rows)


def _apart(result: Figures) -> dict[str, Figures]:
    rows = [{"priority": None} | row for row in result["cases"]]  # JSON leaves out what is unknown
    return {
        name: totals([row for row in rows if is_set_aside(row["input"]) == side])
        for name, side in (("Set aside", True), ("The others", False))
    }


def main() -> None:
    data = data_folder()
    cases = "evaluate", "cases", data / "cases/cases.tsv", "--no-signatures"
    _print_totals("Shipped weights", _apart(_summary(*cases)))

    left_out = _summary(*cases, "--leave-out", "--eve", data / "cases/suricata")
    _print_totals("Publisher left out", _apart(left_out) | {"All": left_out})
    _print_totals("Length", left_out["by_length"])
    _print_totals("Publisher", left_out["by_publisher"])
    both = left_out["comparison"]
    _print_totals("On packets", {"flowgauge": both["ours"], "Suricata": both["theirs"]})
    print_table(
        ("Probability", "Inputs", "Mean", "Intrusions among them"),
        (
            (f"{b['from']} to {b['to']}", b["inputs"], f"{b['probability']:.2f}",
             f"{b['attack_share']:.0%}")
            for b in left_out["calibration"]
        ),
    )  # fmt: skip
    is_quiet = not left_out["clean_with_high"] and left_out["false_medium"] <= _MOST_MEDIUM
    print(f"\nFound: {verdict(left_out['tp_rate'] >= _LEAST_FOUND)}")
    print(f"At high: {verdict(left_out['high_rate'] >= _LEAST_HIGH)}\nQuiet: {verdict(is_quiet)}")

    hunts = _summary("evaluate", "cases", data / "hunts/truth.tsv", "--root", data)
    _print_totals("Shipped weights", {"The hunts": hunts})


if __name__ == "__main__":
    main()
