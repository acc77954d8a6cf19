"""Which page a result gets."""

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.report import across, validations, within
from flowgauge.eval.report.page import Page

_PAGES = {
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
