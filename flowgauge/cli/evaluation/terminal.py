"""The brief tables of a report, on the terminal."""

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report.outline import page_of
from flowgauge.eval.report.page import Table
from flowgauge.feature_extractor.base.errors import printable

_WIDEST = 200  # columns, when no terminal sets them


def print_result(result: Figures, to_stderr: bool) -> None:
    """The report's tables, as text."""
    console, page = Console(stderr=to_stderr), page_of(result)
    if not console.is_terminal:
        console.width = _WIDEST
    console.print(_text(page.title, "bold"), _text(page.lead), sep="\n")
    for table in page.brief_tables():
        console.print("", _text(table.title, "bold"), sep="\n")
        console.print(_laid_out(table), crop=False)
        if table.shades:
            console.print(_text(table.note))  # it explains the marks


def _text(text: str, style: str = "") -> Text:
    """Never Rich's markup, nor a terminal's control codes."""
    return Text(printable(text), style)


def _laid_out(table: Table) -> rich.table.Table:
    """On a narrow terminal it wraps between words, and never inside a number."""
    shown = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    numeric = table.numeric_columns()
    for at, cells in enumerate(zip(table.header, *table.rows, strict=True)):
        longest_word = max(map(len, " ".join(cells).split()), default=0)
        side: rich.console.JustifyMethod = "right" if at in numeric else "left"
        shown.add_column(_text(cells[0]), justify=side, min_width=longest_word)
    for row in table.rows:
        shown.add_row(*map(_text, row))
    return shown
