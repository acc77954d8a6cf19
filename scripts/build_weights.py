"""Fits the behaviour detector's weights, on the hunts and on the cases that are not set aside."""

from pathlib import Path

from flowgauge.eval.cases.fitting import fitted, lesson_of
from flowgauge.eval.cases.running import on_each
from flowgauge.eval.cases.table import read_cases
from scripts.data_folder import data_folder, is_set_aside

_FILE = Path(__file__).parents[1] / "service" / "data" / "weights.json"


def main() -> None:
    """Write the file."""
    data = data_folder()
    cases = [case for case in read_cases(data / "cases/cases.tsv") if not is_set_aside(case.name)]
    cases += read_cases(data / "hunts/truth.tsv", data)
    compromised = sum(bool(case.compromises) for case in cases)
    fitted_on = f"{compromised} intrusions and {len(cases) - compromised} clean inputs"
    _FILE.write_text(fitted(list(on_each(lesson_of, cases))).as_json(fitted_on), encoding="utf-8")


if __name__ == "__main__":
    main()
