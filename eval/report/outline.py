"""Which page a result gets."""

import shlex
import sys
from importlib.metadata import version
from typing import BinaryIO

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report import across, cases, drill, validations, within
from flowgauge.eval.report.page import Page

_PAGES = {
    "cases": cases.cases,
    "drill": drill.drill,
    "holdout": within.holdout,
    "cv": within.cross_validation,
    "compare": within.cross_validation,
    "score": within.run,
    "cross": across.cross,
    "sensitivity": validations.sensitivity,
    "trace": validations.trace,
    "agreement": validations.agreement,
    "turing sheet": validations.turing_sheet,
    "turing mark": validations.turing_marks,
}


def page_of(result: Figures) -> Page:
    """By the result's `method`."""
    return _PAGES[result["method"]](result)


def write_page(file: BinaryIO, result: Figures, command: str = "") -> None:
    """The result as HTML. The page shows `command`, which by default is this process's."""
    from flowgauge.eval.report.html import render  # the terminal's tables need no Matplotlib

    command = command or shlex.join(["flowgauge", *sys.argv[1:]])
    html = render(page_of(result), command, f"flowgauge {version('flowgauge')}")
    file.write(html.encode(errors="replace"))
