"""A page as one HTML file, which loads nothing and runs no script."""

import io
import warnings
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from flowgauge.eval.report.page import Chart, IncidentCard, Page, Table

_WIDTH_INCHES = 10.5
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_STYLE: Any = {
    "axes.prop_cycle": cycler(
        color=[
            "#0b5fa5", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#7a4fb5",
            "#8c6d31",
        ]
    ),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "date.converter": "concise",
    "figure.constrained_layout.h_pad": 0.1,
    "font.size": 8.5,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "flowgauge",
    "text.parse_math": False,  # names come from users' files
    "timezone": "UTC",
}  # fmt: skip


def render(page: Page, command: str, maker: str) -> str:
    """The page's HTML. All text in it is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = _svg
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["incident"] = lambda block: isinstance(block, IncidentCard)
    return environment.get_template("page.html").render(page=page, command=command, maker=maker)


def _svg(chart: Chart) -> Markup:
    columns = min(chart.columns, len(chart.panels))
    rows, side = -(-len(chart.panels) // columns), _WIDTH_INCHES / chart.columns
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        height = chart.height_inches or min(0.45 * side + 1.3, 3.8)
        figure = Figure(figsize=(side * columns, height * rows), layout="constrained")
        for number, panel in enumerate(chart.panels, start=1):
            axes = figure.add_subplot(rows, columns, number, title=panel.title)
            panel.draw(axes, *panel.arguments)
        figure.savefig(text := io.StringIO(), format="svg", metadata=_NO_METADATA)
    return Markup("<svg" + text.getvalue().partition("<svg")[2])
