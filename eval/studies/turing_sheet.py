"""The files of a Turing test: a blinded sheet for the expert, and a key for the examiner."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pydantic

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.studies.turing import draw_cases, mark_answers
from flowgauge.feature_extractor.base.arrow import to_table
from flowgauge.feature_extractor.base.compiled import Array
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.feature_extractor.base.records import Records
from flowgauge.feature_extractor.text.source import Source
from flowgauge.feature_extractor.text.tables import column_name, find_layout, read_delimited

_COLUMNS = ("case", "answer")
_MEANS_OURS = {
    **dict.fromkeys(["flowgauge", "model", "f"], True),
    **dict.fromkeys(["reference", "ref", "r"], False),
}
_HIDDEN_COLUMNS = ("id", "community_id", "label")  # the truth, or a way to look it up


class SheetCase(pydantic.BaseModel):
    """What the key knows about one row of the sheet."""

    connection: int
    shows_ours: bool
    disputed: bool


class Key(pydantic.BaseModel):
    """Whose verdict each case of a sheet shows."""

    input: str
    reference: str
    cases: dict[str, SheetCase]

    @classmethod
    def load(cls, path: Path) -> "Key":
        """From its JSON file."""
        with Source(path) as source:
            try:
                return cls.model_validate_json(source.stream.read())
            except pydantic.ValidationError as error:
                raise source.error("not the key of a Turing test") from error


def make_sheet(
    records: Records, ours: Array, theirs: Array, count: int, seed: int
) -> tuple[pa.Table, dict[str, SheetCase]]:
    """Verdicts are only `attack` or `normal`: each side's own names would give it away."""
    rows, shows_ours = draw_cases(ours, theirs, count, np.random.default_rng(seed))
    # Named after the whole draw, so that another sheet's key fits no case.
    numbers = np.random.default_rng([seed, *(2 * rows + shows_ours)]).choice(
        10**8, len(rows), False
    )
    names = [f"c{number:08}" for number in numbers]
    front = {
        "case": names,
        "answer": pa.nulls(len(rows), pa.string()),
        "verdict": np.where(np.where(shows_ours, ours[rows], theirs[rows]), "attack", "normal"),
    }
    table = to_table(records[rows]).drop_columns(list(_HIDDEN_COLUMNS))
    known = {n: table[n] for n in table.column_names if table[n].null_count < len(rows)}
    cases = {
        name: SheetCase(
            connection=records.keys["id"][r], shows_ours=shown, disputed=ours[r] != theirs[r]
        )
        for name, r, shown in zip(names, rows, shows_ours, strict=True)
    }
    return pa.table(front | known), cases


def mark_sheet(path: Path, key: Key) -> Figures:
    """How often the answers on a filled-in sheet were right."""
    answers = {name: ours for name, ours in _answers(path, key).items() if ours is not None}
    if not answers:
        raise InputError(path, "no case has an answer; write flowgauge or reference under `answer`")
    is_right = np.array([ours == key.cases[name].shows_ours for name, ours in answers.items()])
    is_disputed = np.array([key.cases[name].disputed for name in answers])
    return mark_answers(is_right, is_disputed) | {
        "input": key.input,
        "reference": key.reference,
        "cases": len(key.cases),
        "unanswered": len(key.cases) - len(answers),
    }


def _answers(path: Path, key: Key) -> dict[str, bool | None]:
    answers: dict[str, bool | None] = {}
    with Source(path) as source:
        if not (layout := find_layout(source, _recognise)):
            raise source.error("not a UTF-8 CSV with the columns `case` and `answer`")
        for cells in read_delimited(source, layout, _COLUMNS):
            names, guesses = cells.mapped("case", str.lower), cells.mapped("answer", _guess)
            for row, (name, guess) in enumerate(zip(names.tolist(), guesses.tolist(), strict=True)):
                if name in answers or name not in key.cases:
                    cause = "is there twice" if name in answers else "is not in this key"
                    raise cells.error(row, "case", cause)
                answers[name] = guess
    return answers


def _recognise(cells: list[str]) -> tuple[Sequence[str], bool] | None:
    names = [column_name(cell) for cell in cells]
    return (
        (names, True) if {*_COLUMNS, "verdict"} <= set(names) or tuple(names) == _COLUMNS else None
    )


def _guess(text: str) -> bool | None:
    if text and text.lower() not in _MEANS_OURS:
        raise ValueError("write flowgauge or reference, or leave it empty")
    return _MEANS_OURS.get(text.lower())
