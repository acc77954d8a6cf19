"""Synthetic busy links: real connections, copied to new addresses and times, with new windows."""

from collections.abc import Sequence

import numpy as np

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.records import WHOLE, Records
from flowgauge.feature_extractor.windows.stage import WindowStage

_LONGEST_PAUSE = 20.0  # seconds; longer ones are cut, so that months of set-ups become hours
_LOGGING_DELAY_S = 5


def scene(records: Records) -> Records:
    """The labelled connections of a recording, in order of start, from time 0."""
    records = records.finished()
    records = records[records.is_labelled]
    records = records[np.argsort(records.keys["ts"], kind="stable")]
    pauses = np.diff(records.keys["ts"], prepend=records.keys["ts"][:1])
    records.keys["ts"] = np.minimum(pauses, _LONGEST_PAUSE).cumsum()
    return records


def moved(records: Records, start: float, site: int) -> Records:
    """A copy at another time and site. Public servers and multicast groups stay shared."""
    records = records[np.arange(len(records))]
    keys = records.keys
    keys["ts"] += start - keys["ts"][0]
    first_octet = keys["dst_low"] >> 24 & 0xFF
    is_local = np.isin(keys["dst_low"], keys["src_low"]) | np.isin(first_octet, (10, 172, 192))
    keys["src_low"] ^= site << 8
    keys["dst_low"] ^= np.where(is_local | records.is_attack, site << 8, 0)
    return records


def background(
    scenes: Sequence[Records], rate: float, seconds: float, random: np.random.Generator
) -> list[Records]:
    """Excerpts of the scenes, each at a site of its own, at so many connections a second."""
    excerpts: list[Records] = []
    sizes = np.sqrt([len(scene) for scene in scenes])
    wanted, length = rate * seconds, min(seconds, 600)
    while wanted > 0:
        chosen = scenes[random.choice(len(scenes), p=sizes / sizes.sum())]
        times = chosen.keys["ts"]
        begin = random.uniform(min(0, times[-1] - length), max(0, times[-1] - length))
        excerpt = chosen[slice(*np.searchsorted(times, [begin, begin + length]))]
        if len(excerpt):
            start = random.uniform(0, seconds - length) + excerpt.keys["ts"][0] - begin
            excerpts.append(moved(excerpt, start, site=1 + len(excerpts) % 0xFFFF))
            wanted -= len(excerpt)
    return excerpts


def on_one_link(parts: Sequence[Records]) -> Records:
    """The parts as a sensor would have seen them together."""
    whole = Records.concat(parts)
    whole = whole[np.argsort(whole.keys["ts"], kind="stable")]
    WindowStage().fill(whole)
    keys = whole.keys
    keys["id"], keys["stage"] = np.arange(len(keys)), WHOLE
    keys["completed"] = keys["ts"] + whole.features[schema.DURATION] + _LOGGING_DELAY_S
    return whole[np.argsort(keys["completed"], kind="stable")]
