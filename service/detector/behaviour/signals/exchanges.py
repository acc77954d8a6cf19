"""What the turns inside one connection look like, which shows through encryption."""

from collections.abc import Callable, Iterator

import numpy as np

from flowgauge.feature_extractor.base.compiled import Array, inner, kernel
from flowgauge.service.detector.behaviour.marks import MOST_COUNTED, Events, Mark
from flowgauge.service.detector.behaviour.pattern import Signal, between
from flowgauge.service.detector.behaviour.subjects import Subject

PRIORS = {"timer_inside": 1.0, "server_commands": 2.0}
SIGNS = ("server_commands",)

_TIMER, _COMMANDS = 1, 2
_PAUSE_S = 0.9  # longer than a round trip
_FEWEST_CALLS, _MOST_VARIATION = 6, 0.35  # of their gaps: the deviation over the mean
_LARGEST_KEEP_ALIVE = 100  # bytes
_FEWEST_TURNS = 4
_FEWEST_COMMANDS, _LONGEST_COMMAND = 2, 1000  # bytes


@inner
def _calls_on_timer(times: Array, sizes: Array, start: int, end: int) -> bool:
    """The client breaks each pause, after about as long, and with more than a keep-alive."""
    count, total, squares, last = 0, 0.0, 0.0, -1.0
    for at in range(start + 1, end):
        if sizes[at] > _LARGEST_KEEP_ALIVE and times[at] - times[at - 1] >= _PAUSE_S:
            if last >= 0:
                gap = times[at] - last
                count, total, squares = count + 1, total + gap, squares + gap * gap
            last = times[at]
    return count >= _FEWEST_CALLS - 1 and squares * count <= (1 + _MOST_VARIATION**2) * total**2


@inner
def _obeys_server(times: Array, sizes: Array, start: int, end: int) -> bool:
    """The server breaks most pauses with a few words, and gets answers of differing length."""
    commands = pauses = asked = answered = longest = 0
    shortest = 1 << 30
    for at in range(start + 1, end - 1):
        if times[at] - times[at - 1] >= _PAUSE_S:
            pauses += 1
            is_prompt = sizes[at + 1] > 0 and times[at + 1] - times[at] < _PAUSE_S
            if -_LONGEST_COMMAND <= sizes[at] < 0 and is_prompt:
                commands, asked, answered = (
                    commands + 1,
                    asked - sizes[at],
                    answered + sizes[at + 1],
                )
                shortest, longest = min(shortest, sizes[at + 1]), max(longest, sizes[at + 1])
    is_led = commands >= _FEWEST_COMMANDS and 2 * commands > pauses
    return is_led and answered > asked and longest > 1.5 * shortest


@kernel
def _find_shapes(times: Array, sizes: Array, ends: Array, shapes: Array) -> None:
    for row in range(len(shapes)):
        start, end = ends[row - 1] if row else 0, ends[row]
        shapes[row] = _TIMER * _calls_on_timer(times, sizes, start, end)
        shapes[row] |= _COMMANDS * _obeys_server(times, sizes, start, end)


def _having(shape: int) -> Callable[[Events], Array]:
    def holds(events: Events) -> Array:
        times, sizes = events["turn_times"], events["turn_bytes"]
        counts = times.value_lengths().fill_null(0)
        shapes = np.zeros(len(times), np.int64)
        if counts.equals(sizes.value_lengths().fill_null(0)):
            flat_times, flat_sizes = (np.array(of.flatten().fill_null(0)) for of in (times, sizes))
            _find_shapes(flat_times, flat_sizes, np.cumsum(counts, dtype=np.int64), shapes)
        return np.asarray(shapes & shape != 0)

    return holds


MARKS = (
    Mark(
        "exchange",
        ["exchange"],
        lambda events: events.numbers("turns") >= _FEWEST_TURNS,
        is_trait=True,
    ),
    Mark("timer_inside", ["exchange"], _having(_TIMER)),
    Mark("server_commands", ["exchange"], _having(_COMMANDS)),
)


def exchange_signals(subject: Subject) -> Iterator[Signal]:
    """A beacon or a shell inside one connection. In a long one, any shape turns up by chance."""
    marks, exchanges = subject.marks, max(subject.marks["exchange"], 1)
    if exchanges == MOST_COUNTED:
        return  # the shapes' share is no longer known
    if marks["timer_inside"] and not subject.channel.requests:
        timer = between(marks["timer_inside"] / exchanges, 0.15, 0.5)
        yield Signal("timer_inside", timer, "it calls on a timer inside one connection")
    if marks["server_commands"] and subject.direction != "inbound":
        commands = between(marks["server_commands"] / exchanges, 0.15, 0.5)
        yield Signal("server_commands", commands, "the server asks, and the client answers")
