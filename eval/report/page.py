"""What a report is made of, and how its figures are written."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

UNDEFINED = "\N{EN DASH}"
_NUMERIC = re.compile(rf"[\d<>(+\-{UNDEFINED}]|$")


@dataclass(frozen=True)
class Table:
    """Rows of text under a header."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    brief: bool = False  # whether the terminal shows it too
    shades: Sequence[Sequence[float]] = ()  # from 0 to 1, for each cell but the row's first
    prose: Sequence[int] = ()  # columns that are text, though they may begin with a digit

    def numeric_columns(self) -> set[int]:
        """Those that are aligned to the right."""
        columns = set(range(1, len(self.header))) - set(self.prose)
        return {at for at in columns if all(_NUMERIC.match(row[at]) for row in self.rows)}


@dataclass(frozen=True)
class Panel:
    """`draw` is given Matplotlib's axes, and then the arguments."""

    title: str
    draw: Callable[..., None]
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Chart:
    """Panels side by side, as one picture."""

    title: str
    panels: Sequence[Panel]
    note: str = ""
    columns: int = 2
    height_inches: float | None = None  # of a row of panels; by default it follows their width


@dataclass(frozen=True)
class IncidentCard:
    """One incident in full."""

    title: str
    priority: str
    summary: str
    facts: Mapping[str, str]
    evidence: Sequence[str]
    harmless: Sequence[str]  # the evidence against it
    charts: Sequence[Chart]
    caption: str  # of the charts


Block = Table | Chart | IncidentCard


@dataclass(frozen=True)
class Section:
    """A numbered part of a page."""

    title: str
    text: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A whole report."""

    title: str
    lead: str
    warnings: Sequence[str]
    sections: Sequence[Section]

    def brief_tables(self) -> Iterator[Table]:
        """Those that the terminal shows too."""
        blocks = (block for section in self.sections for block in section.blocks)
        return (block for block in blocks if isinstance(block, Table) and block.brief)


def percent(share: float | None) -> str:
    """Never rounded to all or nothing."""
    if share is None:
        return UNDEFINED
    return "<0.01%" if 0 < share < 1e-4 else ">99.99%" if 0.9999 < share < 1 else f"{share:.2%}"


def cut_percent(share: float | None, places: int = 2) -> str:
    """Cut off, not rounded, as Abouzakhar and Manson print theirs."""
    if share is None:
        return UNDEFINED
    return f"{int(round(share * 10 ** (places + 2), 6)) / 10**places:.{places}f}%"


def decimal(value: float | None) -> str:
    """To four places."""
    return UNDEFINED if value is None else f"{value:.4f}"


def count(value: int | None) -> str:
    """With thousands set apart."""
    return UNDEFINED if value is None else f"{value:,}"


def plain(value: object) -> str:
    """A float to six figures, and anything else as it is."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return UNDEFINED if value is None else str(value)


def between(bounds: Iterable[float] | None, style: Callable[[float], str] = percent) -> str:
    """An interval, or nothing."""
    return " to ".join(map(style, bounds)) if bounds else ""


def threshold_text(threshold: float | None) -> str:
    """Short, unless that would make it read as 1."""
    if threshold is None:
        return UNDEFINED
    return repr(threshold) if 0.999 < threshold < 1 else f"{threshold:.4g}"


def p_value(p: float) -> str:
    """Never rounded to 0."""
    return "<0.0001" if p < 1e-4 else f"{p:.4f}"


SCORES: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "f1": ("F1", percent),
    "tp_rate": ("TP rate", percent),
    "fp_rate": ("FP rate", percent),
    "precision": ("Precision", percent),
    "accuracy": ("Accuracy over activities", percent),
    "weighted_f1": ("Weighted F1", percent),
    "macro_f1": ("Macro F1", percent),
    "auc": ("ROC area", decimal),
    "informational_loss": ("Informational loss", decimal),
    "mean_cost": ("Mean cost", decimal),
}
