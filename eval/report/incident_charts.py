"""Pictures of incidents: a channel's calls, and all incidents in time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from flowgauge.eval.metrics.dataset import Figures
from flowgauge.eval.metrics.histogram import Floats
from flowgauge.feature_extractor.base.errors import printable
from flowgauge.service.detector.intrusions.intrusion import Picture

COLOURS = {"high": "#c62839", "medium": "#d98a00", "low": "#8a93a3"}
_BINS = 25
_MOST_STEPS = 4
_LONG_STEPS_S = (1200, 1800, 3600, 7200, 14400, 43200, 86400)
_DECIMAL_STEPS = tuple(digit * 10.0**power for power in range(-3, 13) for digit in (1, 2, 5))
# Each unit has a name, a length, and the least value that it is used for.
_UNITS = (("s", 1, 0), ("min", 60, 1e3), ("h", 3600, 7200), ("days", 86400, 172800))


def duration(seconds: float) -> str:
    """To three figures, for a scale."""
    name, unit, _ = [known for known in _UNITS if abs(seconds) >= known[2]][-1]
    return f"{float(f'{seconds / unit:.3g}'):g} {name}"


def calls_over_time(axes: Any, starts: Sequence[float]) -> None:
    """Each call at the height of the gap before it, so that a beacon is a level band."""
    gaps, times = np.diff(starts), _as_dates(starts[1:])
    top = _scale_end(gaps)
    is_longer = gaps > top
    axes.plot(times[~is_longer], gaps[~is_longer], ".", color=COLOURS["high"], clip_on=False)
    axes.plot(times[is_longer], np.full(is_longer.sum(), top), "^", color="#333", clip_on=False)
    axes.set(ylim=(0, top), ylabel="Gap before the call")
    _round_ticks(axes.yaxis, top, duration)
    ends = times[[0, -1]]
    axes.set_xticks(ends, [text.replace("T", "\n") for text in np.datetime_as_string(ends, "s")])


def spread(axes: Any, values: Sequence[float], show: Callable[[float], str], colour: str) -> None:
    """A histogram from 0. Its last bar holds all that lie beyond it."""
    end = _scale_end(np.array(values))
    axes.hist(np.minimum(values, end), _BINS, range=(0, end), color=colour, rwidth=0.9)
    axes.set(xlim=(0, end), ylabel="Calls")
    axes.locator_params(axis="y", nbins=4, integer=True)
    _round_ticks(axes.xaxis, end, show)


def incidents_in_time(axes: Any, incidents: Sequence[Figures], labels: Sequence[str]) -> None:
    """A bar for each, from its first connection to its last."""
    for row, incident in enumerate(incidents):
        ends = _as_dates([incident["first_seen"], incident["last_seen"]])
        axes.plot(ends, [row, row], "s-", linewidth=5, color=COLOURS[incident["priority"]])
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5))
    axes.set(xlabel="UTC")


def hosts_and_peers(axes: Any, picture: Picture, first_seen: float, last_seen: float) -> None:
    """An intrusion's steps, as arrows between lanes."""
    for mark in picture.marks:
        ends = _as_dates(first_seen + np.array([mark.start, mark.end]) * (last_seen - first_seen))
        colour = COLOURS[mark.priority]
        for lane in mark.to_lanes or [mark.lane]:
            axes.plot(ends, [lane, lane], linewidth=6, color=colour, alpha=0.45)
            arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", (ends[0], lane), (ends[0], mark.lane), arrowprops=arrow)
        disc = {"boxstyle": "circle,pad=0.2", "color": colour}
        axes.text(ends[0], mark.lane, mark.step, color="white", ha="center", va="center", bbox=disc)
    axes.set_yticks(range(len(picture.lanes)), [printable(lane.label) for lane in picture.lanes])
    axes.set(ylim=(len(picture.lanes) - 0.5, -0.5), xlabel="UTC")


def _round_ticks(axis: Any, end: float, show: Callable[[float], str]) -> None:
    """Long times are round in minutes and hours, and all else in tens."""
    steps = _LONG_STEPS_S if show is duration and end > _LONG_STEPS_S[0] else _DECIMAL_STEPS
    step = next((step for step in steps if end / step <= _MOST_STEPS), end)
    ticks = np.arange(0, end, step)
    axis.set_ticks(ticks, list(map(show, ticks)))


def _scale_end(values: Floats) -> float:
    """Scales start at 0, so that a small jitter looks small. A few long pauses do not set them."""
    median, high = np.quantile(values, [0.5, 0.9], method="nearest")
    return float(max(2 * median, 1.2 * high)) or 1


def _as_dates(seconds: Sequence[float]) -> Any:
    return (np.array(seconds) * 1000).astype("datetime64[ms]")
