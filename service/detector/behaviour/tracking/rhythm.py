"""Tests a channel's latest calls for a timer, and for like sizes.

The test is a likelihood ratio. On one side is a period with uniform jitter, which may miss calls.
On the other are calls at random, with the same median gap.
"""

import math

from flowgauge.feature_extractor.base.compiled import F64, inner
from flowgauge.service.detector.behaviour.tracking.rows import (
    CALLS_KEPT,
    TICKS_A_SECOND,
    Channel,
    Progress,
)

_JITTERS = (0.03, 0.1, 0.25, 0.4, 0.55)  # as shares of the period
_LEAST_JITTER_S = 0.15  # starts are kept to a tick
_PERIODS_A_GAP = (0.8, 0.15, 0.05)  # the chances of one, two and three
_STRAY_SHARE = 0.08  # of gaps that owe nothing to the timer
_BURST_SHARE = 0.2  # a gap this much shorter than the long ones lies within a burst
_FEWEST_GAPS, _FEWEST_BURSTS = 5, 8


@inner
def _sort(values: list[F64], count: int) -> None:
    for end in range(1, count):
        value, at = values[end], end
        while at and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value


@inner
def _order_gaps(progress: Progress, count: int, burst_s: float) -> int:
    """Sort the gaps from each burst to the next into `ordered`. Returns how many there are."""
    bursts, since_burst = 0, 0.0
    for at in range(count):
        since_burst += progress.gaps[at]
        if progress.gaps[at] >= burst_s:
            progress.ordered[bursts] = since_burst
            bursts, since_burst = bursts + 1, 0.0
    _sort(progress.ordered, bursts)
    return bursts


@inner
def _timer_density(gap: float, period: float, jitter: float) -> float:
    density = 0.0
    for missed in range(len(_PERIODS_A_GAP)):
        width = jitter * (1 + missed / 2)
        if abs(gap - (missed + 1) * period) <= width:
            density += _PERIODS_A_GAP[missed] / (2 * width)
    return density


@inner
def _evidence(gaps: list[F64], count: int, burst_s: float, period: float, jitter: float) -> float:
    # Merging bursts leaves no gap under `burst_s`, among random calls too.
    scale = max(gaps[count // 2] - burst_s, period / 4) / math.log(2)
    ratio = 1.0
    for at in range(count):
        timer = _timer_density(gaps[at], period, jitter)
        odds = timer * scale * math.exp((gaps[at] - burst_s) / scale) if timer else 0.0
        ratio *= _STRAY_SHARE + (1 - _STRAY_SHARE) * odds
    return math.log(ratio)


@inner
def _widest_miss(gaps: list[F64], count: int, period: float, jitter: float) -> float:
    widest = 0.0
    for at in range(count):
        if abs(gaps[at] - period) <= jitter:
            widest = max(widest, abs(gaps[at] - period))
    return widest


@inner
def _fit_timer(progress: Progress, count: int, burst_s: float) -> None:
    """Keep the period and jitter that explain the ordered gaps best, if better than before."""
    gaps, rhythm = progress.ordered, progress.rhythm
    # Missed calls push the median up, and wide jitter is best centred from its shortest gap.
    for period in (gaps[count // 2], gaps[count // 3], gaps[0] / 0.55):
        for share in _JITTERS:
            jitter = max(share * period, _LEAST_JITTER_S)
            evidence = _evidence(gaps, count, burst_s, period, jitter)
            if evidence > rhythm.evidence:
                rhythm.evidence, rhythm.period_s = evidence, period
                rhythm.jitter_s = _widest_miss(gaps, count, period, jitter)


@inner
def _compare_sizes(channel: Channel, count: int, progress: Progress) -> None:
    """Likeness falls from 1 to 0 as the upper quartile of the deviations reaches 80%."""
    values = progress.ordered
    for at in range(count):
        values[at] = channel.sizes[at]
    _sort(values, count)
    median = progress.rhythm.size = values[count // 2]
    for at in range(count):
        values[at] = abs(values[at] - median)
    _sort(values, count)
    progress.rhythm.size_likeness = max(1 - values[3 * count // 4] / (0.8 * median + 1), 0.0)


@inner
def measure_rhythm(channel: Channel, progress: Progress) -> None:
    """The result is in `progress.rhythm`."""
    rhythm, count = progress.rhythm, min(channel.calls, CALLS_KEPT) - 1
    rhythm.evidence = rhythm.period_s = rhythm.jitter_s = rhythm.size = rhythm.size_likeness = 0.0
    if count < _FEWEST_GAPS:
        return
    _compare_sizes(channel, count + 1, progress)
    for at in range(count):
        progress.gaps[at] = (channel.starts[at + 1] - channel.starts[at]) / TICKS_A_SECOND
    _fit_timer(progress, _order_gaps(progress, count, 0.0), 0.0)
    burst_s = _BURST_SHARE * progress.ordered[count * 4 // 5]
    bursts = _order_gaps(progress, count, burst_s)
    if _FEWEST_BURSTS <= bursts < count:
        _fit_timer(progress, bursts, burst_s)
