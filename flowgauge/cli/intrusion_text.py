"""An intrusion for a terminal, from its JSON."""

import shutil
import textwrap
from collections.abc import Iterator
from typing import Any

from flowgauge.service.state.activities import in_words
from flowgauge.service.state.wording import when

Fields = dict[str, Any]

_WIDEST, _NARROWEST = 100, 30  # of prose
_PICTURE_WIDTH = 70
_BLOCKED = ("address", "domain")
_SHOWN = 8  # steps, and values of a kind, in a summary


def called(host: Fields) -> str:
    """Its name, if it has one, and its address."""
    return f"{host['name']} ({host['address']})" if host["name"] else str(host["address"])


def wrapped(text: str, indent: int = 0) -> list[str]:
    """Lines that fit after so many columns. No name or address is broken."""
    width = max(min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST) - indent, _NARROWEST)
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def summary_lines(intrusion: Fields, indent: int, how: str) -> Iterator[tuple[str, str]]:
    """Headings and text, for the summary of a run. `how` says where the rest is to be had."""
    first, *rest = wrapped(intrusion["story"], indent)
    yield from [("Intrusion", first), *(("", line) for line in rest)]
    hosts = {host["key"]: host.get("name") or host["address"] for host in intrusion["hosts"]}
    for step in intrusion["steps"][:_SHOWN]:
        ends = step.get("peer") or ", ".join(hosts.get(key, key) for key in step["reached"])
        what = f"{hosts.get(step['host'], step['host'])}: {in_words(step['activity'])}"
        technique = f" [{step['technique']}]" if step.get("technique") else ""
        yield (
            f"  {when(step.get('first_seen'))[11:]}",
            f"{what}{', ' * bool(ends)}{ends}{technique}",
        )
    if (more := len(intrusion["steps"]) - _SHOWN) > 0:
        yield "", f"and {more:,} more steps; {how} them all"
    for heading, is_blocked in (("  Block", True), ("  Look for", False)):
        found = intrusion["observables"]
        if values := [one["value"] for one in found if (one["kind"] in _BLOCKED) == is_blocked]:
            rest_of_them = f" and {len(values) - _SHOWN:,} more" * (len(values) > _SHOWN)
            yield heading, ", ".join(values[:_SHOWN]) + rest_of_them


def picture_lines(picture: Fields) -> Iterator[str]:
    """A step is its number on the lanes of both its ends, and a line for as long as it lasted."""
    rows = [["."] * _PICTURE_WIDTH for _ in picture["lanes"]]
    cells = [
        (mark, *(round(mark[end] * (_PICTURE_WIDTH - 2)) for end in ("start", "end")))
        for mark in picture["marks"]
    ]
    for mark, start, end in cells:
        for lane in mark["to_lanes"] or [mark["lane"]]:
            rows[lane][start : end + 1] = "=" * (end + 1 - start)
    free = [0] * len(rows)  # numbers that touched would read as one
    for mark, start, _ in cells:
        number, lanes = str(mark["step"]), (mark["lane"], *mark["to_lanes"])
        at = max(start, *(free[lane] for lane in lanes))
        for lane in lanes if at + len(number) <= _PICTURE_WIDTH else ():
            rows[lane][at : at + len(number)] = number
            free[lane] = at + len(number) + 1
    width = max(len(lane["label"]) for lane in picture["lanes"])
    for lane, row in zip(picture["lanes"], rows, strict=True):
        yield f"{lane['label']:<{width}}  {''.join(row)}"
