"""Both papers' experiments, through the commands that docs/papers.md gives."""

import json
import resource
import subprocess
import time
from typing import Any

from benchmarks.processes import FLOWGAUGE
from benchmarks.report import print_table, verdict
from flowgauge.eval.report.outline import page_of
from scripts.data_folder import data_folder

NSL_KDD, KYOTO = "nsl-kdd/KDDTrain+.txt.gz", "kyoto/201501_sampled.txt.xz"
NETWORKS = ["nsl-kdd/KDDTest+.txt.gz", KYOTO, "bnat/test_w1.csv.xz", "ctu-50", "iot-23"]
LEAST_ACCURACY, MOST_SECONDS = 0.978, 300
THEIR_BEST = {"binary": 0.9956, "activity": 0.9936}  # on NSL-KDD


def _evaluate(*arguments: str) -> Any:
    command = [*FLOWGAUGE, "evaluate", *arguments, "--json"]
    return json.loads(subprocess.check_output(command, cwd=data_folder() / "records"))


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cross_validation(model: str) -> list[str]:
    start, cpu = time.perf_counter(), _cpu_seconds()
    result = _evaluate("cv", "kdd99/corrected.gz", "--model", model)
    seconds, accuracy = time.perf_counter() - start, result["accuracy"]
    met = accuracy >= LEAST_ACCURACY and seconds < MOST_SECONDS
    return [
        model,
        f"{accuracy:.2%}",
        "{:.2%} to {:.2%}".format(*result["means"]["accuracy"]["interval"]),
        f"{result['overlap']['share']:.1%}",
        f"{seconds:.0f} ({_cpu_seconds() - cpu:.0f})",
        verdict(met) if model == "flowgauge" else "",
    ]


def _column(path: str, classes: str) -> dict[str, float]:
    result = _evaluate("holdout", path, "--model", "all", "--classes", classes)
    figure = "f1" if classes == "binary" else "weighted_f1"
    return {one["model"]: one[figure] for one in [result, *result["others"]]}


def main() -> None:
    print_table(
        ["Model", "Accuracy", "Interval", "Rows in training", "Seconds (CPU)", "Target"],
        map(_cross_validation, ["flowgauge", "bayes"]),
    )
    nsl_kdd = {classes: _column(NSL_KDD, classes) for classes in THEIR_BEST}
    columns = [*nsl_kdd.values(), _column(KYOTO, "binary")]
    rows = [[model, *(f"{column[model]:.2%}" for column in columns)] for model in columns[0]]
    beaten = [verdict(nsl_kdd[name]["flowgauge"] > best) for name, best in THEIR_BEST.items()]
    header = ["Model", "NSL-KDD", "NSL-KDD, multi-class", "Kyoto"]
    print_table(header, [*rows, ["Above their best", *beaten, ""]])
    for table in page_of(_evaluate("cross", *NETWORKS)).brief_tables():
        if table.shades:
            print(f"\n{table.title}")
            print_table(table.header, table.rows)


if __name__ == "__main__":
    main()
