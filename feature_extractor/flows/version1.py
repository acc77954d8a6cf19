"""Reads the tracker's state of format version 1: the pages in use of one large struct.

Types and order are frozen. Each field is given under the name that it has today.
"""

from typing import Any

import numpy as np

from flowgauge.feature_extractor.base.compiled import NONE, Array
from flowgauge.feature_extractor.base.services import ICMP, ICMPV6
from flowgauge.feature_extractor.flows.stored import Stored, named_columns, save_fragments
from flowgauge.feature_extractor.windows.openings import Opening
from flowgauge.feature_extractor.windows.stage import WindowStage

_FLOWS, _HISTORY, _PAGE_WORDS = 600_000, 1 << 19, 512
_SKIP_REASONS = (
    "not IP", "not TCP, UDP or ICMP", "unsupported link type", "headers cut short",
    "malformed header", "too many nested headers", "duplicate", "fragment without its headers",
)  # fmt: skip


def _struct(*groups: tuple[Any, ...]) -> np.dtype[Any]:
    """From groups of names, a type and perhaps a length."""
    fields = [(name, *kind) for names, *kind in groups for name in names.split()]
    return np.dtype(fields, align=True)


_ENDPOINT = _struct(("high low port", "<i8"))
_SIDE = _struct(
    ("endpoint", _ENDPOINT),
    ("sent", _struct(("origin low whole high total unseen", "<i8"), ("known from_syn", "?"))),
    ("packets", "<i8"),
    ("fingerprint", "<i4"),
    ("tcp_state tcp_flags", "i1"),
)
_READER = _struct(("states", "<i8"), ("position", "<i4"), ("stash", "<i2"), ("telnet_mode", "i1"))
_SESSION = _struct(
    ("readers", _READER, (2,)),
    ("counts", "<i2", (13,)),
    ("account", "<i2"),
    ("lines_before_name dialect", "i1"),
    ("awaits_verdict mid_line saw_payload", "?"),
)
_FLOW = _struct(
    ("bucket next previous", "<i4"),
    ("sides", _SIDE, (2,)),
    ("id captured_ns start_ns last_ns deadline_ns next_interim_ns", "<i8"),
    ("label urgent wrong_fragments", "<i4"),
    ("protocol", "<i2"),
    ("has_interim_record has_changed", "?"),
    ("session", _SESSION),
    ("windows", _struct(("values", "<i4", (27,)))),
)
_TABLE = _struct(
    ("hash_key", "<i8", (10,)),
    ("used free", "<i8"),
    ("buckets", "<i4", (1 << 20,)),
    ("items", _FLOW, (_FLOWS + 1,)),
)
_TIMERS = _struct(
    ("count", "<i8"),
    ("place", "<i4", (_FLOWS + 1,)),
    ("heap", _struct(("time_ns number slot", "<i8")), (_FLOWS,)),
)
_TALLY = _struct(("high low", "<i8"), ("counts_and_links", "<i4", (9,)))
_ENTRY = _struct(("time_ns", "<i8"), ("tallies", "<i4", (12,)), ("outcome", "i1"))
_WINDOWS = _struct(
    ("added crowded_out", "<i8"),
    ("oldest", "<i8", (3,)),
    ("history", _ENTRY, (_HISTORY,)),
    ("hash_key", "<i8", (10,)),
    ("used free", "<i8"),
    ("buckets", "<i4", ((1 << 13) + (1 << 22),)),
    ("tallies", _TALLY, ((1 << 21) + (1 << 13),)),
)
_DATAGRAM = _struct(
    ("src dst", _ENDPOINT),
    ("protocol ip_id captured_ns first_seen_ns last_seen_ns length received piece_count", "<i8"),
    ("frames wrong label", "<i4"),
    ("released", "?"),
)
_FRAGMENTS = _struct(
    ("oldest added crowded_out", "<i8"),
    ("datagrams", _DATAGRAM, (512,)),
    ("pieces", _struct(("start end captured_end", "<i4")), (512 * 128,)),
    ("data", "u1", (512 * 65536,)),
)
_STASH = _struct(("end", "<i8"), ("next_free", "<i2"), ("data turn", "u1", (8192,)))
_LINK = _struct(
    ("clock", _struct(("now_ns offset_ns former_offset_ns steps_back", "<i8"), ("started", "?"))),
    ("packet", "<i8", (20,)),
    ("ended", "?"),
    ("flow_limit next_number next_id written evicted labelled_frames", "<i8"),
    ("skipped", "<i8", (len(_SKIP_REASONS),)),
    ("unsettled", "<i4", (_FLOWS,)),
    ("table", _TABLE),
    ("timers", _TIMERS),
    ("windows", _WINDOWS),
    ("fragments", _FRAGMENTS),
    ("stashes", _struct(("used free overflows", "<i8"), ("items", _STASH, (1025,)))),
)


def from_version1(stored: Stored) -> Stored:
    """An extractor's state as version 2 stored it."""
    links = np.zeros(1, _LINK)
    words = links.view("<i8")
    whole = len(words) - len(words) % _PAGE_WORDS
    words[:whole].reshape(-1, _PAGE_WORDS)[stored["numbers"]] = stored["pages"]
    words[whole:] = stored["rest"]
    link = links[0]
    components = {
        "link": _link(links),
        "flows": _flows(link),
        "fragments": save_fragments(link["fragments"]),
        "windows": _windows(link["windows"]),
    }
    return {
        **{name: stored[name] for name in ("batch_rows", "packets", "label_names")},
        "max_flows": int(link["flow_limit"]),
        "names": True,
        "shown_until_ns": 0,
        "components": {name: {"version": 2} | part for name, part in components.items()},
    }


def _link(links: Array) -> Stored:
    return {
        "clock": named_columns(links["clock"]),
        "totals": {"next_id": links["next_id"]},
        "skipped": dict(zip(_SKIP_REASONS, links["skipped"][0].tolist(), strict=True)),
        **{name: links[name].item() for name in ("ended", "next_number", "labelled_frames")},
    }


def _flows(link: np.void) -> Stored:
    timers = np.sort(link["timers"]["heap"][: link["timers"]["count"]], order="number")
    flows = link["table"]["items"][timers["slot"]]
    columns = named_columns(flows)
    del columns["sides.fingerprint"]
    columns["number"], columns["is_settled"] = flows["id"], flows["id"] < link["next_id"]
    columns["sides.last_ns"] = np.column_stack([flows["last_ns"]] * 2)
    numbers = flows["session"]["readers"]["stash"]
    waiting, directions = np.nonzero(numbers)
    stashed = link["stashes"]["items"][numbers[waiting, directions]]
    return {
        "rows": columns,
        "takes_packets": (flows["bucket"] != NONE) & ~np.isin(flows["protocol"], (ICMP, ICMPV6)),
        "named": np.empty(0, np.int64),
        "names": {"length": np.empty(0, np.int16)},
        "stashes": {"flow": waiting, "direction": directions}
        | {name: stashed[name] for name in ("end", "data", "turn")},
        "evicted": int(link["evicted"]),
        "stash_overflows": int(link["stashes"]["overflows"]),
    }


def _windows(windows: np.void) -> Stored:
    """Each connection is made again from the keys of the tallies that it counted in.

    A window that it had left gives a wrong key, but only for what that window alone looks at.
    """
    _, oldest_of_255, oldest_of_minute = windows["oldest"]
    numbers = np.arange(min(oldest_of_255, oldest_of_minute), windows["added"])
    entries = windows["history"][numbers % _HISTORY]
    keys = windows["tallies"][["high", "low"]][entries["tallies"]]
    in_minute = numbers >= oldest_of_minute
    host, port = (np.where(in_minute, keys[:, a], keys[:, b]) for a, b in ((9, 4), (11, 5)))
    openings = Opening.zeros(len(entries))
    src, dst = openings["src"], openings["dst"]
    openings["time_ns"], openings["outcome"] = entries["time_ns"], entries["outcome"]
    openings["protocol"] = port["low"] >> 16
    src["high"], src["low"], src["port"] = keys["high"][:, 8], keys["low"][:, 8], keys["low"][:, 7]
    dst["high"], dst["low"], dst["port"] = host["high"], host["low"], port["low"] & 0xFFFF
    icmp = np.isin(openings["protocol"], (ICMP, ICMPV6))  # whose ports are a type and a code
    src["port"][icmp], dst["port"][icmp] = np.divmod(dst["port"][icmp], 256)
    stage = WindowStage(history_rows=0)
    stage.answer(openings)
    return stage.state() | {"crowded_out": int(windows["crowded_out"])}
